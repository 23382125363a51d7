#include "bench/timing/traffic.hpp"

#include <algorithm>
#include <array>
#include <string_view>
#include <utility>
#include <vector>

#include "harness/op/op.hpp"

namespace assay::bench {
namespace {

using Lookups = std::vector<TableRow>;

void drop_repeats(Lookups& lookups) {
  std::ranges::sort(lookups);
  lookups.erase(std::ranges::unique(lookups).begin(), lookups.end());
}

std::int64_t total_bytes(const Lookups& lookups) {
  std::int64_t total = 0;
  for (const auto& [address, bytes] : lookups) total += bytes;
  return total;
}

bool is_unread(const Case& test_case, const Operand& input) {
  return test_case.op->takes_only_shape_of(test_case, input.name);
}

/// A broadcast operand has fewer bytes than elements, and a gapped one fewer than its span.
std::int64_t distinct_bytes(const Operand& operand) {
  return std::min(operand.numel(), operand.span()) * size_of(operand.dtype);
}

}  // namespace

bool is_table(const Case& test_case, const Operand& operand) {
  const Parameter* const parameter = test_case.op->parameter(operand.name);
  return operand.name == test_case.op->gather().table ||
         (updates_tables(test_case) && parameter != nullptr && parameter->access != Access::Read);
}

bool updates_tables(const Case& test_case) {
  return test_case.op->overwritten > 0 && !test_case.op->gather().table.empty();
}

bool is_table_index(const Case& test_case, const Operand& input) {
  return input.name == test_case.op->gather().indices;
}

Traffic measure_traffic(std::span<const Call> calls) {
  const Case& test_case = *calls.front().test_case;
  Traffic traffic{.flops = test_case.op->flops(calls.front())};
  for (const Operand& input : test_case.inputs) {
    if (!is_table(test_case, input) && !is_unread(test_case, input))
      traffic.read_bytes += distinct_bytes(input);
  }
  for (const Operand& output : test_case.outputs) {
    if (!is_table(test_case, output)) traffic.written_bytes += distinct_bytes(output);
  }
  traffic.working_set_bytes = (traffic.read_bytes + traffic.written_bytes) * std::ssize(calls);

  if (test_case.op->gather().table.empty()) return traffic;

  Lookups all;
  std::int64_t looked_up_bytes = 0;
  for (const Call& call : calls) {
    Lookups lookups = test_case.op->lookups(call);
    if (test_case.op->gather().only_copies || updates_tables(test_case)) drop_repeats(lookups);
    looked_up_bytes += total_bytes(lookups);
    all.insert(all.end(), lookups.begin(), lookups.end());
  }
  drop_repeats(all);
  traffic.read_bytes += looked_up_bytes / std::ssize(calls);
  if (updates_tables(test_case)) traffic.written_bytes += looked_up_bytes / std::ssize(calls);
  traffic.working_set_bytes += total_bytes(all);
  return traffic;
}

}  // namespace assay::bench
