#include "indexed/bag_entries.cuh"

#include "indexed/row_team.cuh"

namespace assay::cuda::ASSAY_BACKEND {
namespace {

struct CountUnpadded : KernelShape {
  static constexpr int kLaneBits = 4;

  ASSAY_DEVICE void operator()() const {
    const RowTeam team(kLaneBits);
    for_each_tile(bags.count, 1, kLaneBits, [&](std::int64_t bag, std::int64_t) {
      const Range range = bag < bags.count ? bags.range(bag) : Range{};
      std::int64_t size = 0;
      for (std::int64_t position = range.begin + team.lane; position < range.end;
           position += team.lanes) {
        size += bags.row(position, true) == Lookups::kNoRow ? 0 : 1;
      }
      store_if(team.lane == 0 && bag < bags.count, sizes + bag, team.sum(size));
    });
  }

  BagList bags;
  std::int64_t* sizes;
};

struct ListBagEntries : KernelShape {
  ASSAY_DEVICE void operator()() const {
    for (std::int64_t bag = first_item(); bag <= bags.count; bag += item_step()) bags.range(bag);
    for (std::int64_t position = first_item(); position < bags.positions; position += item_step()) {
      const std::int64_t bag = bags.bag_of(position);
      const std::int64_t row = bags.row(position, bag != BagList::kNoBag);
      const bool counts = row != Lookups::kNoRow;
      store(entries + position, {counts ? row : padding_key, terms == nullptr ? bag : position});
      if (terms != nullptr) store(terms + position, {bag, counts ? factor(bag, position) : 0});
    }
  }

  ASSAY_DEVICE double factor(std::int64_t bag, std::int64_t position) const {
    if (sizes != nullptr) return 1 / static_cast<double>(load(sizes + bag));
    if (is_mean) {
      const Range range = bags.range(bag);
      return 1 / static_cast<double>(range.end - range.begin);
    }
    return is_weighted ? weights.real(position) : 1;
  }

  BagList bags;
  Sequence weights;
  bool is_weighted;
  bool is_mean;
  const std::int64_t* sizes;  ///< Of the bags of a mean, if offsets alone do not tell.
  std::int64_t padding_key;
  Entry* entries;
  Term* terms;
};

}  // namespace

ScatterSources list_bag_entries(Queue& queue, const BagList& bags, const BagEntryRules& rules) {
  const bool is_mean = rules.mode == BagMode::Mean;
  std::int64_t* sizes = nullptr;
  if (is_mean && bags.padding_idx >= 0) {
    sizes = allocate<std::int64_t>(queue, bags.count);
    launch_tiles(queue, CountUnpadded{{}, bags, sizes}, bags.count, 1, CountUnpadded::kLaneBits);
  }
  const auto& weights = rules.per_sample_weights;
  auto* const entries = allocate<Entry>(queue, bags.positions);
  Term* const terms =
      is_mean || weights || rules.needs_terms ? allocate<Term>(queue, bags.positions) : nullptr;
  launch_items(queue,
               ListBagEntries{{},
                              bags,
                              weights ? input_sequence(queue, *weights) : Sequence(),
                              weights.has_value(),
                              is_mean,
                              sizes,
                              rules.padding_key,
                              entries,
                              terms},
               std::max(bags.positions, bags.count + 1));
  return {entries, terms};
}

}  // namespace assay::cuda::ASSAY_BACKEND
