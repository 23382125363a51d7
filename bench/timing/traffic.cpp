#include "bench/timing/traffic.hpp"

#include <algorithm>
#include <array>
#include <string_view>
#include <utility>
#include <vector>

#include "assay/elements.hpp"
#include "harness/ops/op_definition.hpp"

namespace assay::bench {
namespace {

struct Gather {
  std::string_view op, table, indices;
  bool only_copies;
};

constexpr std::array kGathers{
    Gather{"embedding_bag", "weight", "indices", false},
    Gather{"embedding_bag_per_sample_weights_backward", "weight", "indices", false},
    Gather{"batch_index_select_dim0", "inputs", "indices", true},
    Gather{"group_index_select_dim0", "input_group", "indices_group", true}};

Gather gather_of(const Case& spec) {
  const auto* found = std::ranges::find(kGathers, spec.op->name, &Gather::op);
  return found == kGathers.end() ? Gather{} : *found;
}

/// The address and the bytes of each row that is looked up.
using Lookups = std::vector<std::pair<const void*, std::int64_t>>;

void look_up(const TensorView& table, std::int64_t row, Lookups& lookups) {
  lookups.emplace_back(table.address(row * table.strides[0]),
                       table.numel() / table.sizes[0] * size_of(table.dtype));
}

template <class Op>
Lookups lookups_of(const Op& op) {
  Lookups lookups;
  if constexpr (requires { op.weight; }) {
    const std::int64_t end = op.bags.start(op.bags.count());
    for (std::int64_t i = 0; i < end; ++i) {
      const std::int64_t row = integer_at(op.bags.indices, i);
      if (row != op.bags.padding_idx) look_up(op.weight, row, lookups);
    }
  } else if constexpr (std::is_same_v<Op, BatchIndexSelect>) {
    for_each_table(op.tables, [&](const TableSpan& table) {
      for (std::int64_t i = 0; i < table.num_indices; ++i) {
        const std::int64_t row = integer_at(op.tables.indices, table.index_start + i);
        const std::int64_t first = table.input_start + row * table.columns;
        lookups.emplace_back(op.inputs.address(first * op.inputs.strides[0]),
                             table.columns * size_of(op.inputs.dtype));
      }
    });
  } else if constexpr (std::is_same_v<Op, GroupIndexSelect>) {
    for (std::size_t k = 0; k < op.input_group.size(); ++k) {
      for (std::int64_t i = 0; i < op.indices_group[k].numel(); ++i) {
        look_up(op.input_group[k], integer_at(op.indices_group[k], i), lookups);
      }
    }
  }
  return lookups;
}

void drop_repeats(Lookups& lookups) {
  std::ranges::sort(lookups);
  lookups.erase(std::ranges::unique(lookups).begin(), lookups.end());
}

std::int64_t total_bytes(const Lookups& lookups) {
  std::int64_t total = 0;
  for (const auto& [address, bytes] : lookups) total += bytes;
  return total;
}

/// The gradient of a sum or a mean takes only its shape from the forward input.
bool is_unread(const Case& spec, const Operand& input) {
  if (spec.op->name != "broadcasted_reduce_backward" || input.name != "self") return false;
  const auto& reduction = spec.option<std::string>("reduction");
  return reduction == "sum" || reduction == "mean";
}

/// A broadcast operand has fewer bytes than elements, and a gapped one fewer than its span.
std::int64_t distinct_bytes(const Operand& operand) {
  return std::min(operand.numel(), operand.span()) * size_of(operand.dtype);
}

}  // namespace

bool is_table(const Case& spec, const Operand& input) {
  return input.name == gather_of(spec).table;
}

bool is_table_index(const Case& spec, const Operand& input) {
  return input.name == gather_of(spec).indices;
}

Traffic measure_traffic(std::span<const Call> calls) {
  const Case& spec = *calls.front().spec;
  Traffic traffic;
  for (const Operand& input : spec.inputs) {
    if (!is_table(spec, input) && !is_unread(spec, input))
      traffic.read_bytes += distinct_bytes(input);
  }
  for (const Operand& output : spec.outputs) traffic.written_bytes += distinct_bytes(output);
  traffic.working_set_bytes = (traffic.read_bytes + traffic.written_bytes) * std::ssize(calls);

  Lookups all;
  std::int64_t looked_up_bytes = 0;
  for (const Call& call : calls) {
    Lookups lookups = std::visit([](const auto& op) { return lookups_of(op); }, bind(call));
    if (gather_of(spec).only_copies) drop_repeats(lookups);
    looked_up_bytes += total_bytes(lookups);
    all.insert(all.end(), lookups.begin(), lookups.end());
  }
  drop_repeats(all);
  traffic.read_bytes += looked_up_bytes / std::ssize(calls);
  traffic.working_set_bytes += total_bytes(all);
  return traffic;
}

}  // namespace assay::bench
