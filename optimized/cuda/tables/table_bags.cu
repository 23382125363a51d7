#include "tables/table_bags.cuh"

namespace assay::cuda::ASSAY_BACKEND {
namespace {

struct CheckTableOffsets : KernelShape {
  ASSAY_DEVICE void operator()() const {
    for (std::int64_t bag = first_item(); bag <= bags.count; bag += item_step()) {
      bags.range(bag);
      const std::int64_t begin = bags.offsets.integer(bag);
      const bool is_last = bag == bags.count;
      const std::int64_t end = bags.offsets.integer(bag + 1, !is_last);
      if (is_last && begin >= 0 && begin < bags.positions)
        raise(bags.lookups.errors, Problem::LastOffset, {0, 0, bag, 0, begin, bags.positions});
      const bool fits =
          (bag > 0 || begin == 0) && (is_last ? begin == bags.positions : begin <= end);
      if (!fits && is_bad != nullptr) atomicCAS(is_bad, 0U, 1U);
    }
  }

  BagList bags;
  unsigned* is_bad;
};

}  // namespace

void check_offsets(Queue& queue, const TableBagList& list, unsigned* is_bad) {
  launch_items(queue, CheckTableOffsets{{}, list.bags, is_bad}, list.bags.count + 1);
}

TableList::TableList(Queue& queue, std::vector<DeviceTable> described, int columns_per_lane) {
  std::int64_t column = 0, widest = 0;
  for (DeviceTable& table : described) {
    table.column = column;
    table.first_key = keys;
    column += table.width;
    keys += table.width == 0 ? 0 : table.rows;
    widest = std::max(widest, table.width);
  }
  lane_bits = log2_of(threads_for(divide_up(widest, columns_per_lane), kWarp));
  tables = reinterpret_cast<const DeviceTable*>(
      upload(queue, described.data(), std::ssize(described) * sizeof(DeviceTable)));
}

}  // namespace assay::cuda::ASSAY_BACKEND
