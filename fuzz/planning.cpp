#include "fuzz/planning.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <limits>
#include <set>

#include "fuzz/corpus.hpp"
#include "fuzz/search/discovery.hpp"
#include "fuzz/search/ledger.hpp"
#include "harness/memory/system_memory.hpp"
#include "harness/usage_error.hpp"

namespace assay::fuzz {
namespace {

std::int64_t default_memory_budget() {
  return std::min(std::int64_t{16} << 30, available_memory_bytes() / 8 * 7);
}

std::set<const OpDefinition*> selected_ops(const std::vector<std::string>& names) {
  std::set<const OpDefinition*> ops;
  for (const std::string& name : names) ops.insert(&find_op(name));
  for (const OpDefinition& op : all_ops()) {
    if (names.empty()) ops.insert(&op);
  }
  return ops;
}

FuzzOptions with_backward_ops(FuzzOptions options) {
  for (const OpDefinition& op : all_ops()) {
    const OpDefinition* const forward = forward_of(op);
    if (forward != nullptr && std::ranges::count(options.ops, forward->name) > 0) {
      options.ops.push_back(op.name);
    }
  }
  return options;
}

bool is_selected(const FuzzOptions& options, const Case& spec) {
  return (options.ops.empty() || std::ranges::count(options.ops, spec.op->name) > 0) &&
         (options.dtypes.empty() || std::ranges::count(options.dtypes, spec.dtype()) > 0);
}

/// Adds one case as a stream of its own, for those kernels with its op that `wanted` accepts.
template <class Wanted>
void add_stored(Plan& plan, Stream::Source source, const Case& spec, Wanted wanted) {
  Stream stream{.source = source, .recipe = {.op = spec.op}, .stored = {spec}, .end = 1};
  for (int k = 0; k < std::ssize(plan.kernels); ++k) {
    if (plan.kernels[k].ops.contains(spec.op->name) && wanted(plan.kernels[k]))
      stream.kernels.push_back(k);
  }
  if (!stream.kernels.empty()) plan.streams.push_back(std::move(stream));
}

void add_stored_cases(Plan& plan, const FuzzOptions& options) {
  const std::vector<Case> corpus =
      options.corpus.empty() ? std::vector<Case>() : load_corpus(options.corpus);
  for (std::size_t i = options.shard - 1; i < corpus.size(); i += options.shards) {
    if (!is_selected(options, corpus[i])) continue;
    add_stored(plan, Stream::Source::Corpus, corpus[i], [](const KernelClaims&) { return true; });
  }
  for (const KnownFailure& entry : plan.rules.known) {
    if (!entry.example || !is_selected(options, *entry.example)) continue;
    add_stored(plan, Stream::Source::KnownExample, *entry.example, [&](const KernelClaims& kernel) {
      return entry.concerns(kernel.spec, *entry.example);
    });
  }
}

/// Kernels that claim the same share a stream, and so the oracle's work.
void add_generated_cases(Plan& plan, const FuzzOptions& options, const OpDefinition& op) {
  const auto first_stream = std::ssize(plan.streams);
  for (int k = 0; k < std::ssize(plan.kernels); ++k) {
    const auto claim = plan.kernels[k].ops.find(op.name);
    if (claim == plan.kernels[k].ops.end()) continue;
    const Support& support = claim->second;
    const std::vector<DType> dtypes = usable_dtypes(op, options.dtypes, support);
    if (dtypes.empty()) continue;
    auto stream =
        std::find_if(plan.streams.begin() + first_stream, plan.streams.end(),
                     [&](const Stream& other) { return other.recipe.support == support; });
    if (stream == plan.streams.end()) {
      stream = plan.streams.insert(
          stream, {.recipe = {&op, options.seed, options.tier, dtypes, support, options.invalid},
                   .first = static_cast<std::uint64_t>(options.shard - 1),
                   .step = static_cast<std::uint64_t>(options.shards),
                   .end = options.cases_per_op.value_or(std::numeric_limits<std::int64_t>::max())});
    }
    stream->kernels.push_back(k);
  }
}

/// A kernel that was named and would get no case must not pass for checked.
void check_every_spec_is_used(const Plan& plan) {
  for (const std::string& spec : plan.specs) {
    std::set<std::string> offered;
    bool is_used = false;
    for (int k = 0; k < std::ssize(plan.kernels); ++k) {
      const std::string& name = plan.kernels[k].spec;
      if (name != spec && !name.starts_with(spec.ends_with(":all") ? "cpu:" : spec + ":")) continue;
      for (const auto& [op, support] : plan.kernels[k].ops) offered.insert(op);
      is_used = is_used || std::ranges::any_of(plan.streams, [&](const Stream& stream) {
                  return std::ranges::count(stream.kernels, k) > 0;
                });
    }
    if (is_used) continue;
    throw UsageError(fmt::format(
        "{} takes none of the chosen ops in the chosen dtypes. Change --op or --dtype{}", spec,
        offered.size() == all_ops().size()
            ? "; `assay list` shows each op's dtypes."
            : fmt::format("; it has {}.", fmt::join(offered, ", "))));
  }
}

}  // namespace

Plan plan_judging(const JudgingOptions& options) {
  Plan plan{.specs = options.kernels,
            .kernel_options = options.kernel_options,
            .rules = {options.allowances, load_known_failures(options.known_files)},
            .timeout = options.timeout,
            .memory_budget = options.memory_budget.value_or(default_memory_budget())};
  if (plan.specs.empty()) plan.specs = own_kernel_specs();
  plan.hosts = start_kernel_hosts(plan.specs, plan.kernel_options);
  plan.kernels = discover_kernels(plan);
  if (plan.kernels.size() > Ledger::kCapacity) {
    throw UsageError(fmt::format("one run takes at most {} kernels", Ledger::kCapacity));
  }
  return plan;
}

Plan plan_fuzzing(const FuzzOptions& given) {
  const FuzzOptions options = given.judging.kernel_options.grad ? with_backward_ops(given) : given;
  const std::set<const OpDefinition*> ops = selected_ops(options.ops);
  JudgingOptions judging = options.judging;
  // The reference takes minutes over 2^31 elements.
  if (options.tier == Tier::Large && judging.kernels.empty()) judging.kernels = {"cpu"};
  Plan plan = plan_judging(judging);
  plan.rules.invalid = options.invalid;
  plan.rations_simulator = judging.kernels.empty() && !options.cases_per_op;
  add_stored_cases(plan, options);
  for (const OpDefinition* op : ops) add_generated_cases(plan, options, *op);
  check_every_spec_is_used(plan);
  return plan;
}

}  // namespace assay::fuzz
