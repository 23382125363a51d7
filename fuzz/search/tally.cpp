#include "fuzz/search/tally.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace assay::fuzz {
namespace {

/// Each list runs from plain to demanding, and a case counts as its most demanding operand.
constexpr std::array kLayouts{"contiguous", "permuted", "gapped", "broadcast"};
constexpr std::array kSizes{"small", "empty", "medium", "large"};

std::uint8_t layout_of(const Operand& operand) {
  if (operand.view().is_contiguous()) return operand.reversed != 0 ? 1 : 0;
  if (may_overlap(operand)) return 3;
  return operand.span() == operand.numel() ? 1 : 2;
}

std::uint8_t size_of_operand(const Operand& operand, bool is_input) {
  if (operand.span() > std::int64_t{1} << 31) return 3;
  if (operand.numel() > 4096) return 2;
  return is_input && operand.numel() == 0 ? 1 : 0;
}

/// A note for an entry that may be meant for a failure of this run, but matches no kernel's SPEC.
std::optional<std::string> misnamed_kernel_note(const KnownFailure& entry,
                                                const std::vector<KernelTally>& tallies) {
  const auto is_named = [&](const KernelTally& tally) { return entry.names_kernel(tally.kernel); };
  const auto failing = std::ranges::find_if(tallies, [&](const KernelTally& tally) {
    return tally.failed > 0 && std::ranges::count(entry.ops, tally.op) > 0;
  });
  if (entry.is_shipped || failing == tallies.end() || std::ranges::any_of(tallies, is_named)) {
    return std::nullopt;
  }
  return fmt::format("the known failure at {} is for the kernel '{}', and so not for '{}'",
                     entry.source, entry.kernel, failing->kernel);
}

}  // namespace

CoverageKey coverage_key_of(const Case& test_case) {
  CoverageKey features{.dtype = test_case.dtype()};
  const std::string mode = test_case.expect_error ? "invalid" : test_case.op->mode(test_case);
  mode.copy(features.mode.data(), features.mode.size() - 1);
  for (std::size_t i = 0; i < test_case.operand_count(); ++i) {
    const Operand& operand = test_case.operand(i);
    features.layout = std::max(features.layout, layout_of(operand));
    features.size = std::max(features.size, size_of_operand(operand, i < test_case.inputs.size()));
    features.misaligned = features.misaligned || operand.byte_offset != 0;
  }
  return features;
}

Tally::Tally(const SearchConfig& config) : config_(config), known_(config.rules.known.size()) {
  for (const CaseStream& stream : config.streams) {
    if (stream.source != CaseStream::Source::Generated) continue;
    for (const int kernel : stream.kernels) kernels_.try_emplace({stream.generator.op, kernel});
  }
}

bool Tally::has_judged(const Op* op, int kernel) const {
  const auto found = kernels_.find({op, kernel});
  return found != kernels_.end() && found->second.judged > 0;
}

bool Tally::add(const Record& record, CaseStream::Source source) {
  const Summary& summary = record.summary;
  if (record.kernel < 0) {
    ++too_large_[record.op];
    return false;
  }
  if (summary.status == Status::Skipped || summary.status == Status::Malformed) return false;
  if (summary.status != Status::Declined) {
    for (const std::uint32_t entry : summary.covering) ++known_.at(entry).tried;
    if (summary.known >= 0) ++known_.at(summary.known).matched;
  }
  // Examples only show whether their entries still hold, and are no part of the search.
  if (source == CaseStream::Source::KnownExample) return false;

  KernelTally& tally = kernels_[{record.op, record.kernel}];
  if (summary.status == Status::Declined) {
    ++tally.declined;
    return false;
  }
  ++tally.judged;
  tally.elements += summary.elements;
  tally.unproven_elements += summary.unproven_elements;
  tally.sampled_elements += summary.sampled_elements;
  const bool proves_nothing = summary.elements > 0 && summary.unproven_elements == summary.elements;
  tally.unproven_cases += summary.status == Status::Passed && proves_nothing ? 1 : 0;
  tally.rows_alone += summary.has_row_alone ? 1 : 0;
  tally.warned += summary.has_warning ? 1 : 0;
  if (summary.status == Status::Failed) {
    ++(summary.known >= 0 ? tally.known : tally.failed);
  } else {
    tally.worst_error_share = std::max(tally.worst_error_share, summary.worst_error_share);
  }
  return true;
}

void Tally::add_case(const Record& record) {
  ++cases_;
  ++coverage_[{record.op, record.features}];
}

void Tally::write(FuzzResult& result) const {
  result.cases = cases_;
  for (const auto& [key, counts] : kernels_) {
    KernelTally& tally = result.tallies.emplace_back(counts);
    tally.op = key.first->name;
    tally.kernel = config_.kernels.at(key.second).spec;
  }
  for (const auto& [key, cases] : coverage_) {
    const CoverageKey& features = key.second;
    result.coverage.push_back({key.first->name, std::string(name_of(features.dtype)),
                               features.mode.data(), kLayouts.at(features.layout),
                               features.misaligned ? "misaligned" : "aligned",
                               kSizes.at(features.size), cases});
  }
  for (std::size_t i = 0; i < known_.size(); ++i) {
    const KnownFailure& entry = config_.rules.known[i];
    if (auto note = misnamed_kernel_note(entry, result.tallies)) result.notes.push_back(*note);
    if (known_[i].tried == 0) continue;
    result.known.push_back({entry.source, entry.kernel, entry.summary(), entry.reason,
                            known_[i].tried, known_[i].matched, known_[i].matched == 0});
  }
  for (const auto& [op, count] : too_large_) {
    result.notes.push_back(
        fmt::format("{}: skipped {} of its cases, which do not fit in the memory budget of {:.1f} "
                    "GiB (--memory)",
                    op->name, count, static_cast<double>(config_.memory_budget) / (1 << 30)));
  }
}

}  // namespace assay::fuzz
