#pragma once

#include "base/addresses.cuh"
#include "dense/plan.hpp"
#include "dense/program.cuh"

namespace assay::cuda::ASSAY_BACKEND {

/// One thread's share of a unit: where its packs lie, and which slices they belong to.
///
/// Most packs are regular: full, aligned, and at an address that is quick to find. They move in
/// straight-line code, all in flight together. The others take a general loop.
template <class Program, Shape kShape>
class Unit {
 public:
  using Real = typename Program::Real;
  using Data = typename Program::Data;
  static constexpr bool kAcross = kShape == Shape::Columns;
  static constexpr int kWidth = Data::kWidth;
  static constexpr int kPacks = packs_per_round(kShape);
  static constexpr int kSlices = kAcross ? kWidth : 1;
  static constexpr int kInputs = Program::kInputs;
  static constexpr int kOutput = kInputs;
  using Operands = Addresses<kInputs + 1 + Program::kGivens>;

  /// The packs of one round.
  struct Round {
    Data inputs[kInputs == 0 ? 1 : kInputs][kPacks];
    unsigned held;  ///< kWidth bits for each pack.
  };

  /// `member` is the thread's number in its team.
  ASSAY_DEVICE Unit(const Program& program, const SweepPlan& plan, const Operands& operands,
                    std::int64_t unit, int member)
      : program_(program), plan_(plan), member_(member) {
    const bool exists = unit < plan.units;
    if (!exists) unit = 0;
    if constexpr (kAcross) {
      const std::int64_t run = plan.kept.positions == 1 ? 0 : unit / plan.cut.packs;
      start_ = operands.moved(plan.kept, run);
      first_ = locate<kWidth>(plan.cut, unit - run * plan.cut.packs, start_[0], exists);
    } else {
      start_ = operands.moved(plan.kept, unit);
      first_ = {-peeled_elements<kWidth>(plan.cut, start_[0]), 0, 0, exists ? 1U : 0U};
    }
  }

  ASSAY_DEVICE void load_givens([[maybe_unused]]
                                typename Program::Givens (&givens)[kSlices]) const {
    ASSAY_UNROLL
    for (int k = kOutput + 1; k <= kOutput + Program::kGivens; ++k) {
      Data pack = program_.blank();
      pack.load(start_[k], plan_.run.strides[k], slices(), per_slice_access(k));
      ASSAY_UNROLL
      for (int s = 0; s < kSlices; ++s) givens[s].at[k - kOutput - 1] = pack[s];
    }
  }

  /// For an output with one element for each slice.
  ASSAY_DEVICE void store_per_slice(const Real (&results)[kSlices]) const {
    Data pack = program_.blank_result();
    ASSAY_UNROLL
    for (int s = 0; s < kSlices; ++s) pack.set(s, results[s]);
    Span<kWidth> span = slices();
    if (member_ != 0) span.held = 0;
    pack.store(start_[kOutput], plan_.run.strides[kOutput], span, per_slice_access(kOutput));
  }

  ASSAY_DEVICE void load(std::int64_t number, Round& round) const {
    round.held = 0;
    const auto regular = [&](int p, bool wanted, const Operands& at) {
      ASSAY_UNROLL
      for (int k = 0; k < kInputs; ++k) {
        round.inputs[k][p] = program_.blank();
        if constexpr (kWidth > 1) round.inputs[k][p].load_whole(wanted, at[k]);
      }
      round.held |= wanted ? Span<kWidth>::kFull << p * kWidth : 0;
    };
    for_each_pack(number, regular, [&](int p, const Operands& run, const Span<kWidth>& span) {
      ASSAY_UNROLL
      for (int k = 0; k < kInputs; ++k) {
        Data pack = program_.blank();
        pack.load(run[k], plan_.run.strides[k], span, plan_.cut.access);
        // Registers cannot be indexed at run time.
        ASSAY_UNROLL
        for (int slot = 0; slot < kPacks; ++slot) {
          if (slot == p) round.inputs[k][slot] = pack;
        }
      }
      round.held |= span.held << p * kWidth;
    });
  }

  /// Writes `element(p, i, slice)` to element i of the round's pack p in the output.
  template <class Element>
  ASSAY_DEVICE void store(std::int64_t number, Element element) const {
    Data packs[kPacks];
    const auto regular = [&](int p, [[maybe_unused]] bool wanted,
                             [[maybe_unused]] const Operands& at) {
      packs[p] = program_.blank_result();
      ASSAY_UNROLL
      for (int i = 0; i < kWidth; ++i) packs[p].set(i, element(p, i, kAcross ? i : 0));
      if constexpr (kWidth > 1) packs[p].store_whole(wanted, at[kOutput]);
    };
    for_each_pack(number, regular, [&](int p, const Operands& run, const Span<kWidth>& span) {
      Data pack = packs[0];
      ASSAY_UNROLL
      for (int slot = 1; slot < kPacks; ++slot) {
        if (slot == p) pack = packs[slot];
      }
      pack.store(run[kOutput], plan_.run.strides[kOutput], span, plan_.cut.access);
    });
  }

  static ASSAY_DEVICE Numbers<Real, kInputs> values(const Round& round, int p, int i) {
    Numbers<Real, kInputs> result{};
    ASSAY_UNROLL
    for (int k = 0; k < kInputs; ++k) result.at[k] = round.inputs[k][p][i];
    return result;
  }

  static ASSAY_DEVICE auto terms(const Round& round, int slice) {
    Terms<Real, kInputs, kPacks * kWidth / kSlices> result{};
    ASSAY_UNROLL
    for (int t = 0; t < result.kCount; ++t) {
      result.values[t] = kAcross ? values(round, t, slice) : values(round, t / kWidth, t % kWidth);
      if (kAcross) result.held |= (round.held >> (t * kWidth + slice) & 1U) << t;
    }
    if (!kAcross) result.held = round.held;
    return result;
  }

 private:
  /// Calls `regular(p, whether, addresses)` for each pack of a round, and then
  /// `irregular(p, runs, span)` for those that exist and are not regular.
  template <class Regular, class Irregular>
  ASSAY_DEVICE void for_each_pack(std::int64_t number, Regular regular, Irregular irregular) const {
    const std::int64_t step = (number * kPacks << plan_.team_bits) + member_;
    // The values below are relative to `step` and clamped to one round, so they fit in 32 bits.
    const auto near = [](std::int64_t steps) {
      return static_cast<int>(smaller<std::int64_t>(steps < 0 ? 0 : steps, kPacks * kBlock));
    };
    const int end = first_.held == 0 ? 0 : near(plan_.steps - step);
    int regular_begin = 0;
    int regular_end =
        plan_.has_regular_packs && (!kAcross || first_.held == first_.kFull) ? end : 0;
    if (!kAcross && !has_segments()) {
      regular_begin = near(divide_up(-first_.first, kWidth) - step);
      regular_end = smaller(regular_end, near((plan_.cut.length - first_.first) / kWidth - step));
    }

    unsigned others = 0;
    ASSAY_UNROLL
    for (int p = 0; p < kPacks; ++p) {
      const int ahead = p << plan_.team_bits;
      const bool is_regular = ahead >= regular_begin && ahead < regular_end;
      regular(p, is_regular, regular_addresses(step + ahead));
      others |= !is_regular && ahead < end ? 1U << p : 0;
    }
    ASSAY_NO_UNROLL
    for (int p = 0; others >> p != 0; ++p) {
      if ((others >> p & 1U) == 0) continue;
      std::int64_t pack = step + (p << plan_.team_bits);
      std::int64_t position = kAcross ? pack : 0;
      if (has_segments()) {
        position = pack / plan_.cut.packs;
        pack -= position * plan_.cut.packs;
      }
      const Operands run = Program::kHasManyDims && kShape != Shape::ShortRows
                               ? start_.moved(plan_.reduced, position)
                               : start_.moved(plan_.reduced.axes[0], position);
      irregular(p, run, kAcross ? first_ : locate<kWidth>(plan_.cut, pack, run[0], true));
    }
  }

  /// This thread's elements of an operand that has one element for each slice.
  ASSAY_DEVICE Span<kWidth> slices() const {
    return kAcross ? first_ : Span<kWidth>{0, 0, 0, first_.held & 1U};
  }

  /// The cut does not consider such an operand, so its alignment is checked here.
  ASSAY_DEVICE Access per_slice_access(int operand) const {
    constexpr int kSize = kPackBytes / kWidth;
    const bool is_whole =
        kAcross && plan_.cut.access == Access::Whole && plan_.run.strides[operand] == kSize &&
        reinterpret_cast<std::uintptr_t>(start_[operand] + first_.first * kSize) % kPackBytes == 0;
    return is_whole ? Access::Whole : Access::Element;
  }

  /// Whether a slice is made of several runs.
  ASSAY_DEVICE bool has_segments() const {
    return kShape == Shape::Rows && Program::kHasManyDims && plan_.reduced.positions > 1;
  }

  ASSAY_DEVICE Operands regular_addresses(std::int64_t step) const {
    Operands at = start_;
    if (kAcross) {
      at = at.moved(plan_.reduced.axes[0], step);
      step = 0;
    } else if (has_segments()) {
      const unsigned segment = static_cast<unsigned>(step) / static_cast<unsigned>(plan_.cut.packs);
      at = at.moved(plan_.reduced.axes[0], segment);
      step -= segment * plan_.cut.packs;
    }
    ASSAY_UNROLL
    for (char*& address : at.at)
      address += first_.first * (kPackBytes / kWidth) + step * kPackBytes;
    return at;
  }

  const Program& program_;
  const SweepPlan& plan_;
  int member_;
  Operands start_;
  /// For Columns, the pack that every step reads. For the other shapes, where the slice's first
  /// pack starts.
  Span<kWidth> first_;
};

}  // namespace assay::cuda::ASSAY_BACKEND
