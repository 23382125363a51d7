#include "bench/timing/rotation.hpp"

#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <cstring>

#include "bench/timing/traffic.hpp"
#include "harness/ops/op_definition.hpp"

namespace assay::bench {
namespace {

constexpr double kCachesToOverflow = 4;
constexpr double kMostSlots = 256;
constexpr double kMostBytesInSlots = 0x1p31;

std::int64_t span_bytes(const Operand& operand) { return operand.span() * size_of(operand.dtype); }

std::vector<IndexRange> ranges_of(const Case& spec, std::size_t input) {
  return spec.op->index_ranges ? spec.op->index_ranges(spec, input) : std::vector<IndexRange>{};
}

bool is_shared(const Case& spec, std::size_t operand) {
  return operand < spec.inputs.size() && is_table(spec, spec.inputs[operand]) &&
         std::ranges::all_of(
             spec.inputs,
             [&](const Operand& input) {
               return !is_table_index(spec, input) ||
                      std::ranges::any_of(input.values.steps, has_seed);
             });
}

int count_slots(const Case& spec, std::int64_t cache_bytes) {
  double table_bytes = 0, rows = 0, lookups = 0, slot_bytes = 1;
  for (std::size_t i = 0; i < spec.operand_count(); ++i) {
    if (!is_shared(spec, i)) slot_bytes += span_bytes(spec.operand(i));
  }
  for (std::size_t i = 0; i < spec.inputs.size(); ++i) {
    if (is_table(spec, spec.inputs[i])) table_bytes += span_bytes(spec.inputs[i]);
    if (!is_table_index(spec, spec.inputs[i])) continue;
    for (const IndexRange& range : ranges_of(spec, i)) {
      rows += range.limit;
      lookups += range.count;
    }
  }
  if (table_bytes == 0 || lookups == 0) return 2;
  const double share_to_reach = std::min(1.0, kCachesToOverflow * cache_bytes / table_bytes);
  const double wanted = std::ceil(share_to_reach * rows / lookups);
  return static_cast<int>(
      std::max(2.0, std::min({wanted, kMostSlots, kMostBytesInSlots / slot_bytes})));
}

Values with_other_seeds(Values values, std::size_t variant) {
  for (Step& step : values.steps) {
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

Layout plan_layout(const Case& spec, std::int64_t cache_bytes) {
  Layout layout;
  layout.offsets.resize(count_slots(spec, cache_bytes));
  const std::int64_t page = sysconf(_SC_PAGESIZE);
  const auto place = [&](std::size_t first, std::size_t end) {
    for (std::vector<std::int64_t>& offsets : layout.offsets) {
      for (std::size_t i = first; i < end; ++i) {
        if (&offsets != &layout.offsets.front() && is_shared(spec, i)) {
          offsets.push_back(layout.offsets.front()[i]);
          continue;
        }
        offsets.push_back(layout.bytes + spec.operand(i).byte_offset);
        layout.bytes = (offsets.back() + span_bytes(spec.operand(i))) / page * page + page;
      }
    }
  };
  place(0, spec.inputs.size());
  layout.input_bytes = layout.bytes;
  place(spec.inputs.size(), spec.operand_count());
  layout.bytes += page;
  return layout;
}

std::vector<Call> lay_out(const Case& spec, const Layout& layout, void* memory) {
  std::vector<Call> slots;
  for (const std::vector<std::int64_t>& offsets : layout.offsets) {
    Call& call = slots.emplace_back(describe(spec));
    std::size_t operand = 0;
    const auto next_address = [&] { return static_cast<char*>(memory) + offsets.at(operand++); };
    for (TensorView& input : call.inputs) input.data = next_address();
    for (OutputView& output : call.outputs) output.data = next_address();
  }
  return slots;
}

void fill_slots(const Case& spec, const std::vector<Call>& slots) {
  for (std::size_t variant = 0; variant < slots.size(); ++variant) {
    const Call& call = slots[variant < 2 ? 1 - variant : variant];
    for (std::size_t i = 0; i < spec.inputs.size(); ++i) {
      if (variant > 0 && call.inputs[i].data == slots[1].inputs[i].data) continue;
      fill(with_other_seeds(spec.inputs[i].values, variant), ranges_of(spec, i),
           writable(call.inputs[i]));
    }
    for (std::size_t i = 0; i < spec.inputs.size(); ++i) {
      if (spec.inputs[i].values.forward) spec.op->forward(call, writable(call.inputs[i]));
    }
    validate_with_values(call);
  }
}

void swap_first_slots(const std::vector<Call>& slots) {
  const Case& spec = *slots.front().spec;
  std::vector<char> held(std::size_t{1} << 16U);
  for (std::size_t i = 0; i < spec.inputs.size(); ++i) {
    auto* first = static_cast<char*>(writable(slots[0].inputs[i]).data);
    auto* second = static_cast<char*>(writable(slots[1].inputs[i]).data);
    const std::size_t bytes = first == second ? 0 : span_bytes(spec.inputs[i]);
    for (std::size_t done = 0; done < bytes; done += held.size()) {
      const std::size_t piece = std::min(held.size(), bytes - done);
      std::memcpy(held.data(), first + done, piece);
      std::memcpy(first + done, second + done, piece);
      std::memcpy(second + done, held.data(), piece);
    }
  }
}

void poison_outputs(const Call& call) {
  for (std::size_t i = 0; i < call.outputs.size(); ++i) {
    std::memset(call.outputs[i].data, 0xff, span_bytes(call.spec->outputs[i]));
  }
}

}  // namespace assay::bench
