#include <gmock/gmock.h>

#include <fstream>

#include "tests/parsers/parser_target.hpp"

namespace assay {
namespace {

// inputs.txt has the seeds of scripts/fuzz-parsers, and what that has found. \n stands for a line
// break.
TEST(Parsers, TakeOrRefuseEveryStoredInput) {
  std::ifstream inputs(ASSAY_PARSER_INPUTS);
  int count = 0;
  for (std::string line; std::getline(inputs, line); ++count) {
    for (std::size_t at = 0; (at = line.find("\\n", at)) != std::string::npos;)
      line.replace(at, 2, "\n");
    EXPECT_NO_THROW(try_parser(line)) << line;
  }
  EXPECT_GT(count, 10);
}

}  // namespace
}  // namespace assay
