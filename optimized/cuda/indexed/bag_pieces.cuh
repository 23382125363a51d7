#pragma once

#include "indexed/bag_list.cuh"
#include "indexed/row_team.cuh"

// A long bag is cut into pieces, for many teams. Pieces are counted from the start of their bag, so
// a result does not depend on where the bag lies.
//
// The host cannot see the offsets, so it provides a slot for each piece's length of positions. A
// piece that is not the first of its bag has the slot in which it starts. No two share a slot,
// since each comes after a full piece.
namespace assay::cuda::ASSAY_BACKEND {

struct BagPiece {
  ASSAY_DEVICE bool exists() const { return bag != BagList::kNoBag; }

  /// Calls `visit(position, whether it is in the piece, how many are)` for a position of each lane
  /// at a time, until all teams of the warp are through.
  template <class Visit>
  ASSAY_DEVICE void for_each_batch(const RowTeam& team, Visit visit) const {
    ASSAY_NO_UNROLL
    for (int done = 0; any_lane(done < length); done += team.lanes)
      visit(begin + done + team.lane, done + team.lane < length, team.batch_size(length - done));
  }

  std::int64_t bag = BagList::kNoBag;
  std::int64_t begin = 0;
  int length = 0;
  bool is_last = true;
};

class BagPieces {
 public:
  /// Pieces grow longer if their slots, of `slot_bytes` each, would take too much scratch.
  explicit BagPieces(const BagList& bags, std::int64_t slot_bytes = 1) {
    constexpr std::int64_t kMostScratch = std::int64_t{128} << 20;
    constexpr int kMostBits = 30;
    while (bits_ < kMostBits && bags.positions >> bits_ > kMostScratch / slot_bytes) ++bits_;
    if (bags.longest() > length()) slots_ = divide_up(bags.positions, length());
  }

  /// 0 if no bag can have a second piece.
  constexpr std::int64_t slots() const { return slots_; }

  /// The first piece of bag `unit`, or if `is_slot` the piece in slot `unit`. There may be none.
  ASSAY_DEVICE BagPiece piece(const BagList& bags, std::int64_t unit, bool is_slot) const {
    std::int64_t bag = unit;
    if (is_slot) bag = unit < slots_ ? bags.bag_of(unit << bits_) : BagList::kNoBag;
    if (bag == BagList::kNoBag || bag >= bags.count) return {};
    const Range range = bags.range(bag);
    std::int64_t begin = range.begin;
    if (is_slot) {
      begin = (unit << bits_) + (begin & (length() - 1));
      if (begin <= range.begin || begin >= range.end) return {};
    }
    return {bag, begin, static_cast<int>(smaller(range.end - begin, length())),
            range.end - begin <= length()};
  }

 protected:
  /// The slots of the pieces of `bag` after its first.
  ASSAY_DEVICE Range later_slots(const BagList& bags, std::int64_t bag) const {
    const Range range = bags.range(bag);
    const std::int64_t first = (range.begin >> bits_) + 1;
    return {first, first + ((range.end - range.begin - 1) >> bits_)};
  }

 private:
  constexpr std::int64_t length() const { return std::int64_t{1} << bits_; }

  int bits_ = 8;
  std::int64_t slots_ = 0;
};

/// One launch pools the later pieces into their slots. In the next, the team of each first piece
/// merges those, in order.
template <class Partial>
class SplitBags : public BagPieces {
 public:
  /// A slot has a Partial for each of `packs`.
  SplitBags(Queue& queue, const BagList& bags, std::int64_t packs)
      : BagPieces(bags, packs * sizeof(Partial)), packs_(packs) {
    if (slots() == 0) return;
    owners_ = allocate<std::int64_t>(queue, slots());
    partials_ = allocate<Partial>(queue, slots() * packs);
  }

  /// It must be called for every slot, even if that has no piece.
  ASSAY_DEVICE void keep(const BagPiece& piece, std::int64_t slot, std::int64_t pack,
                         const Partial& partial) const {
    store_if(slot < slots() && pack == 0, owners_ + slot, piece.bag);
    store_if(piece.exists() && pack < packs_, partials_ + slot * packs_ + pack, partial);
  }

  /// Calls `merge` with the Partial of each piece after the `first`.
  template <class Merge>
  ASSAY_DEVICE void merge_later(const BagList& bags, const BagPiece& first, std::int64_t pack,
                                Merge merge) const {
    if (first.is_last) return;
    const Range later = later_slots(bags, first.bag);
    // With bad offsets a slot may have gone to another bag, or to none, and hold stale memory.
    bool owns_all = true;
    for (std::int64_t slot = later.begin; slot < later.end; ++slot)
      owns_all &= load(owners_ + slot) == first.bag;
    if (!owns_all) return;
    ASSAY_NO_UNROLL
    for (std::int64_t slot = later.begin; slot < later.end; ++slot)
      merge(load(partials_ + slot * packs_ + pack));
  }

 private:
  std::int64_t packs_;
  std::int64_t* owners_ = nullptr;
  Partial* partials_ = nullptr;
};

/// What one lane has of a sum over a piece.
template <class Sums>
struct PieceSum {
  Sums sums;
  std::int64_t size;  ///< The entries that count.
  std::int64_t unused = 0;
};

}  // namespace assay::cuda::ASSAY_BACKEND
