#pragma once

#include <string>
#include <vector>

#include "reports/document.hpp"

namespace assay::reports {

Section fuzz_section(const FuzzResult& fuzz);
Section bench_section(const BenchResult& bench);
Section gate_section(const GateResult& gate);
Section grade_section(const GradeResult& grade);
Section history_section(const std::vector<Night>& nights);

Facts grade_highlights(const GradeResult& grade);

/// The coverage map of a fuzz section.
HeatMap coverage_map(const std::vector<CoverageCell>& coverage);

/// Each op has modes of its own, so they cannot be columns of the map.
Table mode_table(const std::vector<CoverageCell>& coverage);

inline void add_notes(Section& section, const std::vector<std::string>& notes) {
  for (const std::string& note : notes) {
    section.blocks.emplace_back(Text{"Note: " + note, Tone::Warning});
  }
}

}  // namespace assay::reports
