#pragma once

#include <string>
#include <vector>

#include "harness/case/case.hpp"

namespace assay {

class OpSet;

/// A line of a case file that holds a case.
struct CaseLine {
  int number = 0;
  std::string label;  ///< Empty if the line has none.
  Case test_case;
};

/// As `read_case_file`, with each case's line number and label.
std::vector<CaseLine> read_case_lines(const std::string& path, const OpSet& ops);

}  // namespace assay
