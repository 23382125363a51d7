#include "tests/parsers/parser_target.hpp"

#include "harness/case/case_text.hpp"
#include "harness/limits/case_filter.hpp"
#include "ops/declared/sizes.hpp"
#include "tests/built_in.hpp"

namespace assay {
namespace {

void try_case(std::string_view text) {
  const std::string printed = to_string(parse_case(text, built_in().ops));
  try {
    if (to_string(parse_case(printed, built_in().ops)) == printed) return;
  } catch (const UsageError& error) {
    throw std::logic_error("a printed case does not parse: " + printed + ": " + error.what());
  }
  throw std::logic_error("a printed case parses as another: " + printed);
}

void try_signature(std::string_view text) {
  const std::size_t end = std::min(text.find('\n'), text.size());
  const std::string where(text.substr(std::min(end + 1, text.size())));
  ops::declared::smallest_sizes(
      ops::declared::parse_signature("op", std::string(text.substr(0, end)), where));
}

void try_where(std::string_view text) {
  static const Case sample = parse_case("softmax self=f32[2,3] dim=1", built_in().ops);
  const Where where{std::string(text)};
  where.check_for({sample.op});
  if (const CaseFilter* filter = where.filter_for(*sample.op)) filter->judge_layout(sample);
}

}  // namespace

void try_parser(std::string_view input) {
  try {
    if (input.starts_with('c')) try_case(input.substr(1));
    if (input.starts_with('s')) try_signature(input.substr(1));
    if (input.starts_with('w')) try_where(input.substr(1));
  } catch (const UsageError&) {  // NOLINT(bugprone-empty-catch)
    // A clear refusal is what bad input should get.
  }
}

}  // namespace assay

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's name.
extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
  assay::try_parser({data, size});
  return 0;
}
