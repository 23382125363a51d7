#include "fuzz/configure.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <limits>
#include <set>

#include "fuzz/corpus.hpp"
#include "fuzz/search/discovery.hpp"
#include "fuzz/search/shared_results.hpp"
#include "system/memory_limits.hpp"
#include "system/usage_error.hpp"

namespace assay::fuzz {
namespace {

std::int64_t default_memory_budget() {
  return std::min(std::int64_t{16} << 30, available_memory_bytes() / 8 * 7);
}

/// Half of a limit is left for libraries, for threads and for the oracle.
std::int64_t mappable_bytes() {
  return mapping_limit_bytes().value_or(std::numeric_limits<std::int64_t>::max()) / 2;
}

/// With --grad, an op's gradients are selected along with it.
FuzzOptions with_gradient_ops(FuzzOptions options) {
  for (const Op* op : options.judging.registry->ops.all()) {
    if (op->gradient_of && std::ranges::count(options.ops, op->gradient_of->forward->name) > 0) {
      options.ops.push_back(op->name);
    }
  }
  return options;
}

bool is_selected(const FuzzOptions& options, const Op& op) {
  return options.ops.empty() || std::ranges::count(options.ops, op.name) > 0;
}

bool is_selected(const FuzzOptions& options, const Case& test_case) {
  return is_selected(options, *test_case.op) &&
         (options.dtypes.empty() || std::ranges::count(options.dtypes, test_case.dtype()) > 0);
}

/// Adds one case as a stream of its own, for those kernels with its op that `wanted` accepts.
template <class Wanted>
void add_stored(SearchConfig& config, CaseStream::Source source, const Case& test_case,
                Wanted wanted) {
  CaseStream stream{
      .source = source, .generator = {.op = test_case.op}, .stored = {test_case}, .end = 1};
  for (int k = 0; k < std::ssize(config.kernels); ++k) {
    if (config.kernels[k].ops.contains(test_case.op->name) && wanted(config.kernels[k]))
      stream.kernels.push_back(k);
  }
  if (!stream.kernels.empty()) config.streams.push_back(std::move(stream));
}

void add_stored_cases(SearchConfig& config, const FuzzOptions& options) {
  const std::vector<Case> corpus = options.corpus.empty()
                                       ? std::vector<Case>()
                                       : load_corpus(options.corpus, config.registry->ops);
  for (std::size_t i = options.shard - 1; i < corpus.size(); i += options.shards) {
    if (!is_selected(options, corpus[i])) continue;
    add_stored(config, CaseStream::Source::Corpus, corpus[i],
               [](const KernelClaims&) { return true; });
  }
  for (const KnownFailure& entry : config.rules.known) {
    if (!entry.example || !is_selected(options, *entry.example)) continue;
    add_stored(
        config, CaseStream::Source::KnownExample, *entry.example,
        [&](const KernelClaims& kernel) { return entry.concerns(kernel.spec, *entry.example); });
  }
}

bool has_shared_shapes(const Op& op) {
  for (std::size_t output = 0; output < op.outputs.size(); ++output) {
    const auto is_shared = [&](const Parameter& input) {
      return input.is_tensor() && op.may_lie_on(output, input.name);
    };
    if (std::ranges::any_of(op.parameters, is_shared)) return true;
  }
  return false;
}

/// Kernels with equal Support share a stream, so the oracle runs once for all of them.
void add_generated_cases(SearchConfig& config, const FuzzOptions& options, const Op& op) {
  const auto first_stream = std::ssize(config.streams);
  for (int k = 0; k < std::ssize(config.kernels); ++k) {
    const auto claim = config.kernels[k].ops.find(op.name);
    if (claim == config.kernels[k].ops.end()) continue;
    const Support& support = claim->second;
    const std::vector<DType> dtypes = usable_dtypes(op, options.dtypes, support);
    if (dtypes.empty()) continue;
    if (support.claims.in_place && !has_shared_shapes(op)) {
      config.notes.push_back(
          fmt::format("{}: no output has the shape of an input, so {} was not run in place",
                      op.name, config.kernels[k].spec));
    }
    auto stream =
        std::find_if(config.streams.begin() + first_stream, config.streams.end(),
                     [&](const CaseStream& other) { return other.generator.support == support; });
    if (stream == config.streams.end()) {
      stream = config.streams.insert(
          stream, {.generator = {&op, options.seed, options.tier, dtypes, support, options.invalid},
                   .first = static_cast<std::uint64_t>(options.shard - 1),
                   .step = static_cast<std::uint64_t>(options.shards),
                   .end = options.cases_per_op.value_or(std::numeric_limits<std::int64_t>::max())});
    }
    stream->kernels.push_back(k);
    // assay's own kernels are quick enough to get many such cases at the usual rate.
    if (config.registry->backends.find(config.kernels[k].spec).takes_path)
      stream->generator.overlap_period = 200;
  }
}

/// A kernel that the user named but that gets no case must not appear to have passed.
void check_every_spec_is_used(const SearchConfig& config) {
  for (const std::string& spec : config.specs) {
    // A SPEC can stand for several kernels, such as the targets of cpu:all or those of a plug-in.
    const std::string prefix =
        spec.ends_with(":all") ? spec.substr(0, spec.size() - 3) : spec + ":";
    std::set<std::string> offered;
    bool is_used = false;
    for (int k = 0; k < std::ssize(config.kernels); ++k) {
      const std::string& name = config.kernels[k].spec;
      if (name != spec && !name.starts_with(prefix)) continue;
      for (const auto& [op, support] : config.kernels[k].ops) offered.insert(op);
      is_used = is_used || std::ranges::any_of(config.streams, [&](const CaseStream& stream) {
                  return std::ranges::count(stream.kernels, k) > 0;
                });
    }
    if (is_used) continue;
    throw UsageError(fmt::format(
        "{} takes none of the chosen ops in the chosen dtypes. Change --kernel, --op or --dtype{}",
        spec,
        std::ssize(offered) ==
                std::ranges::count(config.registry->ops.all(), false, &Op::is_in_catalogue)
            ? "; `assay list` shows each op's dtypes."
            : fmt::format("; it has {}.", fmt::join(offered, ", "))));
  }
}

/// Gives each generated stream its filter, and drops those streams that have no case to pass it.
void apply_where(SearchConfig& config) {
  // Each try makes 200 attempts.
  constexpr std::uint64_t kTries = 16;
  const Where& where = config.rules.where;
  std::vector<const Op*> ops;
  for (const CaseStream& stream : config.streams) ops.push_back(stream.generator.op);
  where.check_for(ops);
  std::set<std::string> left_out;
  const auto is_unmet = [&](CaseStream& stream) {
    if (stream.source != CaseStream::Source::Generated) return false;
    GeneratorConfig trial = stream.generator;
    trial.filter = stream.generator.filter = where.filter_for(*trial.op);
    for (std::uint64_t i = 0; i < 3 * kTries && trial.filter != nullptr; ++i) {
      // The default tier has few cases that are not small, and a limit may ask for just those.
      if (stream.generator.tier == Tier::Default)
        trial.tier = i < kTries ? Tier::Small : i < 2 * kTries ? Tier::Medium : Tier::Model;
      if (!generate_case(trial, i)) continue;
      if (i >= kTries) stream.generator.tier = trial.tier;
      return false;
    }
    left_out.insert(trial.op->name);
    return true;
  };
  std::vector<CaseStream> kept;
  for (CaseStream& stream : config.streams) {
    if (!is_unmet(stream)) kept.push_back(std::move(stream));
  }
  config.streams = std::move(kept);
  if (left_out.empty()) return;
  const std::string problem =
      fmt::format("no case of {} was found that meets it", fmt::join(left_out, ", "));
  if (std::ranges::count(config.streams, CaseStream::Source::Generated, &CaseStream::source) == 0) {
    SourceReader("--where", where.text()).fail(problem + ". Loosen it, or try another --tier");
  }
  config.notes.push_back("--where: " + problem);
}

}  // namespace

SearchConfig configure_judging(const JudgingOptions& options) {
  const Registry& registry = *options.registry;
  SearchConfig config{
      .registry = &registry,
      .specs = options.kernels,
      .kernel_options = options.kernel_options,
      .rules = {options.allowances, load_known_failures(options.known_files, registry),
                Where(options.where), false, options.same_bits},
      .timeout = options.timeout,
      .memory_budget =
          std::min(options.memory_budget.value_or(default_memory_budget()), mappable_bytes())};
  // Every worker would bind its threads to the same cores.
  for (const char* name : {"OMP_PROC_BIND", "OMP_PLACES", "KMP_AFFINITY", "GOMP_CPU_AFFINITY"})
    unsetenv(name);
  if (config.specs.empty()) {
    require_own_kernels(config.kernel_options, registry.ops);
    config.specs = registry.backends.own_specs();
  }
  for (const std::string& op : config.kernel_options.ops)
    registry.ops.find(op).start_oracle(config.kernel_options);
  config.hosts = registry.backends.start_hosts(config.specs, config.kernel_options, registry.ops);
  config.kernels = discover_kernels(config);
  for (const KernelClaims& kernel : config.kernels) {
    for (const auto& [op, support] : kernel.ops)
      registry.ops.find(op).start_oracle(config.kernel_options);
    if (!kernel.device.empty())
      config.notes.push_back(fmt::format("{} ran on {}.", kernel.spec, kernel.device));
    if (kernel.interpreter.empty()) continue;
    config.notes.push_back(
        fmt::format("{} was not compiled, but ran in {}. Its times there say nothing about a GPU.",
                    kernel.spec, kernel.interpreter));
    // The environment or the file may have turned it on. Replay commands must say so too.
    config.kernel_options.interpret = config.kernel_options.device.empty();
  }
  if (!config.kernel_options.device.empty() &&
      std::ranges::all_of(config.kernels, &std::string::empty, &KernelClaims::device))
    throw UsageError(kNoKernelTakesDevice);
  if (config.kernels.size() > SharedResults::kCapacity) {
    throw UsageError(fmt::format("one run takes at most {} kernels", SharedResults::kCapacity));
  }
  return config;
}

SearchConfig configure_fuzzing(const FuzzOptions& given) {
  const FuzzOptions options = given.judging.kernel_options.grad ? with_gradient_ops(given) : given;
  JudgingOptions judging = options.judging;
  // The reference takes minutes over 2^31 elements.
  if (options.tier == Tier::Large && judging.kernels.empty())
    judging.kernels = {judging.registry->backends.tuned_spec};
  judging.kernel_options.skips_slow_cases = options.tier == Tier::Default;
  SearchConfig config = configure_judging(judging);
  for (const KernelClaims& kernel : config.kernels) {
    if (!kernel.interpreter.empty() && judging.kernel_options.interpret)
      options.on_interpreted(kernel.spec);
  }
  config.rules.invalid = options.invalid;
  config.limits_simulator_share = judging.kernels.empty() && !options.cases_per_op;
  add_stored_cases(config, options);
  for (const Op* op : config.registry->ops.all()) {
    if (is_selected(options, *op)) add_generated_cases(config, options, *op);
  }
  check_every_spec_is_used(config);
  if (!judging.where.empty()) apply_where(config);
  return config;
}

}  // namespace assay::fuzz
