#include "tables/table_bags.cuh"

#include "indexed/upload.cuh"

namespace assay::cuda::ASSAY_BACKEND {

DeviceTable describe_table(Matrix weights, const TensorView& view, Matrix& pooled, bool may_peel) {
  const std::int64_t width = view.sizes[1];
  const RowLayout layout(width, view.dtype, {weights, pooled},
                         may_peel && rows_start_alike(weights));
  return {weights, take_columns(pooled, width), {}, view.sizes[0], width, layout};
}

TableList::TableList(Queue& queue, std::vector<DeviceTable> described, std::int64_t batch,
                     Tiles tiling)
    : count(std::ssize(described)) {
  std::int64_t bags = 0;
  for (DeviceTable& table : described) {
    table.first_bag = bags;
    table.first_key = keys;
    table.first_warp = warps;
    bags += batch;
    keys += table.width == 0 ? 0 : table.rows;
    warps += divide_up(
        batch * (tiling == Tiles::Apart ? table.layout.packs() : table.layout.lanes()), kWarp);
    if (table.layout.packs() > widest.packs()) widest = table.layout;
  }
  tables = reinterpret_cast<const DeviceTable*>(
      upload(queue, described.data(), count * sizeof(DeviceTable)));
}

}  // namespace assay::cuda::ASSAY_BACKEND
