#include "bench/timing/input_sets.hpp"

#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <cstring>

#include "assay/elements.hpp"
#include "bench/timing/traffic.hpp"
#include "harness/case/in_place.hpp"
#include "harness/case/pattern_steps.hpp"
#include "harness/memory/workspace.hpp"
#include "harness/op/op.hpp"

namespace assay::bench {
namespace {

constexpr double kCachesToOverflow = 4;
constexpr double kMostInputSets = 256;
constexpr double kMostBytesInInputSets = 0x1p31;

std::int64_t span_bytes(const Operand& operand) { return operand.span() * size_of(operand.dtype); }

bool is_shared(const Case& test_case, std::size_t operand) {
  return is_table(test_case, test_case.operand(operand)) &&
         std::ranges::all_of(test_case.inputs, [&](const Operand& input) {
           return !is_table_index(test_case, input) ||
                  std::ranges::any_of(input.values.steps, has_seed);
         });
}

int count_input_sets(const Case& test_case, std::int64_t cache_bytes) {
  double table_bytes = 0, rows = 0, lookups = 0, set_bytes = 1;
  for (std::size_t i = 0; i < test_case.operand_count(); ++i) {
    if (!is_shared(test_case, i)) set_bytes += span_bytes(test_case.operand(i));
  }
  for (std::size_t i = 0; i < test_case.inputs.size(); ++i) {
    if (is_table(test_case, test_case.inputs[i])) table_bytes += span_bytes(test_case.inputs[i]);
    if (!is_table_index(test_case, test_case.inputs[i])) continue;
    for (const IndexRange& range : test_case.op->index_ranges(test_case, i)) {
      rows += range.limit;
      lookups += range.count;
    }
  }
  if (table_bytes == 0 || lookups == 0) return 2;
  const double share_to_reach = std::min(1.0, kCachesToOverflow * cache_bytes / table_bytes);
  const double wanted = std::ceil(share_to_reach * rows / lookups);
  return static_cast<int>(
      std::max(2.0, std::min({wanted, kMostInputSets, kMostBytesInInputSets / set_bytes})));
}

Values with_other_seeds(Values values, std::size_t variant) {
  for (PatternStep& step : values.steps) {
    if (variant == 0 || !has_seed(step)) continue;
    // Far apart, because the operands of one case tend to have neighbouring seeds.
    step.arguments[0] = std::fmod(step.arguments[0] + 1000003.0 * variant, 0x1p31);
  }
  return values;
}

OutputView writable(const TensorView& view) {
  return {const_cast<void*>(view.data), view.dtype, view.sizes, view.strides};
}

}  // namespace

MemoryLayout memory_layout_of(const Case& test_case, std::int64_t cache_bytes) {
  MemoryLayout layout;
  layout.offsets.resize(count_input_sets(test_case, cache_bytes));
  const std::int64_t page = sysconf(_SC_PAGESIZE);
  const auto place = [&](std::size_t first, std::size_t end) {
    for (std::vector<std::int64_t>& offsets : layout.offsets) {
      for (std::size_t i = first; i < end; ++i) {
        if (&offsets != &layout.offsets.front() && is_shared(test_case, i)) {
          offsets.push_back(layout.offsets.front()[i]);
          continue;
        }
        offsets.push_back(layout.bytes + test_case.operand(i).byte_offset);
        layout.bytes = (offsets.back() + span_bytes(test_case.operand(i))) / page * page + page;
      }
    }
  };
  place(0, test_case.inputs.size());
  layout.input_bytes = layout.bytes;
  place(test_case.inputs.size(), test_case.operand_count());
  layout.bytes += page;
  return layout;
}

std::vector<Call> lay_out(const Case& test_case, const MemoryLayout& layout, void* memory) {
  std::vector<Call> input_sets;
  for (const std::vector<std::int64_t>& offsets : layout.offsets) {
    Call& call = input_sets.emplace_back(describe(test_case));
    std::size_t operand = 0;
    const auto next_address = [&] { return static_cast<char*>(memory) + offsets.at(operand++); };
    for (TensorView& input : call.inputs) input.data = next_address();
    for (OutputView& output : call.outputs) output.data = next_address();
  }
  return input_sets;
}

void fill_input_sets(const Case& test_case, const std::vector<Call>& input_sets) {
  for (std::size_t variant = 0; variant < input_sets.size(); ++variant) {
    const Call& call = input_sets[variant < 2 ? 1 - variant : variant];
    // The ranges of one input may depend on the values of another.
    Case varied = test_case;
    for (Operand& input : varied.inputs) input.values = with_other_seeds(input.values, variant);
    for (std::size_t i = 0; i < test_case.inputs.size(); ++i) {
      if (variant > 0 && call.inputs[i].data == input_sets[1].inputs[i].data) continue;
      fill(varied.inputs[i].values, varied.op->index_ranges(varied, i), writable(call.inputs[i]));
    }
    for (std::size_t i = 0; i < test_case.inputs.size(); ++i) {
      if (test_case.inputs[i].values.derived)
        test_case.op->derive_input(call, i, writable(call.inputs[i]));
    }
    validate_with_values(call);
    if (variant == 0 ||
        (updates_tables(test_case) && !is_shared(test_case, test_case.inputs.size())))
      restore_overwritten(call);
  }
}

void swap_first_input_sets(const std::vector<Call>& input_sets) {
  const Case& test_case = *input_sets.front().test_case;
  std::vector<char> held(std::size_t{1} << 16U);
  for (std::size_t i = 0; i < test_case.inputs.size(); ++i) {
    auto* first = static_cast<char*>(writable(input_sets[0].inputs[i]).data);
    auto* second = static_cast<char*>(writable(input_sets[1].inputs[i]).data);
    const std::size_t bytes = first == second ? 0 : span_bytes(test_case.inputs[i]);
    for (std::size_t done = 0; done < bytes; done += held.size()) {
      const std::size_t piece = std::min(held.size(), bytes - done);
      std::memcpy(held.data(), first + done, piece);
      std::memcpy(first + done, second + done, piece);
      std::memcpy(second + done, held.data(), piece);
    }
  }
}

void change_few_elements(const Call& call, std::uint64_t seed) {
  constexpr std::int64_t kChanges = 16;
  for (std::size_t i = 0; i < call.inputs.size(); ++i) {
    const TensorView& input = call.inputs[i];
    // A kernel would gain nothing by recognising a small input.
    if (!is_float(input.dtype) || call.test_case->inputs[i].values.derived ||
        input.numel() < 256 * kChanges)
      continue;
    for (std::int64_t change = 0; change < kChanges; ++change) {
      const auto position =
          static_cast<std::int64_t>(random_bits(i, seed * kChanges + change) % (input.numel() - 1));
      copy_element(input, position + 1, writable(input), position);
    }
  }
}

void fill_input_set(const Call& call) {
  std::vector<OutputView> inputs;
  std::ranges::transform(call.inputs, std::back_inserter(inputs), writable);
  fill_inputs(*call.test_case, inputs);
}

void poison_outputs(const Call& call) {
  for (std::size_t i = 0; i < call.outputs.size(); ++i) {
    if (call.test_case->op->is_overwritten(i)) break;
    std::memset(call.outputs[i].data, 0xff, span_bytes(call.test_case->outputs[i]));
  }
  restore_overwritten(call);
}

}  // namespace assay::bench
