#include "indexed/bag_list.hpp"

#include <algorithm>
#include <ranges>

#include "indexed/bad_value.hpp"
#include "indexed/lists.hpp"

namespace assay::cpu {
namespace {

template <class Index>
void check_offsets(const Index* offsets, std::int64_t stride, std::int64_t count,
                   std::int64_t num_indices) {
  if (count == 0) return;
  if (offsets[0] != 0 || offsets[(count - 1) * stride] > num_indices) throw BadValue{};
  for (std::int64_t i = 1; i < count; ++i) {
    if (offsets[i * stride] < offsets[(i - 1) * stride]) throw BadValue{};
  }
}

/// Removes the padding entries. It does not branch on the row, because padding is unpredictable.
template <class Scale>
void drop_padding(BagBlock& block, std::int64_t padding_idx, Scale* scales) {
  std::int64_t kept = 0;
  std::int64_t i = 0;
  for (std::int64_t bag = 0; bag < block.bags; ++bag) {
    for (const std::int64_t end = block.starts[bag + 1]; i < end; ++i) {
      const std::int64_t row = block.rows[i];
      block.rows[kept] = row;
      if (scales != nullptr) scales[kept] = scales[i];
      kept += row != padding_idx ? 1 : 0;
    }
    block.starts[bag + 1] = kept;
  }
}

}  // namespace

std::int64_t BagList::bag_at(std::int64_t position) const {
  if (!offsets) return position / (entries / count);
  const auto bags = std::views::iota(std::int64_t{0}, count);
  return *std::ranges::partition_point(
      bags, [&](std::int64_t bag) { return start(bag + 1) <= position; });
}

void BagList::read_starts(std::int64_t first, std::int64_t last, std::int64_t* to) const {
  if (offsets) {
    read_integers(*offsets, first, last, entries + 1, to);
  } else {
    const std::int64_t length = entries / count;
    for (std::int64_t bag = first; bag < last; ++bag) to[bag - first] = bag * length;
  }
  to[last - first] = start(last);
}

BagList list_bags(const Bags& bags, std::int64_t table_rows,
                  const std::optional<TensorView>& per_sample_weights) {
  BagList list{.indices = list_of(bags.indices), .table_rows = table_rows, .count = bags.count()};
  if (bags.offsets) {
    const auto& [data, dtype, sizes, strides] = *bags.offsets;
    const std::int64_t num_indices = bags.indices.sizes[0];
    if (dtype == DType::I32) {
      check_offsets(static_cast<const std::int32_t*>(data), strides[0], sizes[0], num_indices);
    } else {
      check_offsets(static_cast<const std::int64_t*>(data), strides[0], sizes[0], num_indices);
    }
    list.offsets = list_of(*bags.offsets);
  }
  list.entries = bags.start(list.count);
  if (per_sample_weights) list.scales = list_of(*per_sample_weights);
  if (bags.padding_idx < table_rows) list.padding_idx = bags.padding_idx;
  return list;
}

void BagBlock::load(const BagList& list, std::span<const std::int64_t> positions, DType dtype) {
  const std::int64_t begin = positions.front();
  const std::int64_t end = positions.back();
  bags = std::ssize(positions) - 1;
  for (std::int64_t bag = 0; bag <= bags; ++bag) starts[bag] = positions[bag] - begin;
  read_integers(list.indices, begin, end, list.table_rows, rows.data());

  has_scales = list.scales.has_value();
  const auto finish = [&](auto* scales) {
    if (has_scales) read_reals(*list.scales, begin, end, scales);
    if (list.padding_idx >= 0) drop_padding(*this, list.padding_idx, has_scales ? scales : nullptr);
  };
  if (dtype == DType::F64) {
    finish(f64_scales.data());
  } else {
    finish(f32_scales.data());
  }
  const std::int64_t following = std::min(list.entries - end, kLookahead);
  std::int64_t* const ahead = rows.data() + entries();
  read_integers(list.indices, end, end + following, list.table_rows, ahead);
  std::fill(ahead + following, ahead + kLookahead, 0);
}

void BagBlock::prepend(std::int64_t row) {
  std::shift_right(rows.data(), rows.data() + entries() + kLookahead + 1, 1);
  rows[0] = row;
  ++starts[1];
}

}  // namespace assay::cpu
