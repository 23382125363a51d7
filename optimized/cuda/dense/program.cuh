#pragma once

#include "base/packs.cuh"

// A program says what happens to one slice. The sweep in sweep.cuh runs it. Its operands are
// `kInputs` full inputs, then the output, then `kGivens` inputs with one value for each slice.
//
//   State                    The partial result of a part of a slice.
//   identity()               The state of no elements.
//   fold(terms, givens)      The state of the few elements that a thread holds.
//   merge(a, b)              The state of two parts together.
//   finish(state, givens, n) The result for the slice of n elements.
//   map(result, values)      An element of the output, from the inputs' elements there.
namespace assay::cuda::ASSAY_BACKEND {

/// A few numbers in registers. There may be none.
template <class Real, int kCount>
struct Numbers {
  ASSAY_DEVICE Real operator[](int i) const { return at[i]; }

  Real at[kCount == 0 ? 1 : kCount];
};

/// The elements of one slice that a thread holds in a round. Those that it lacks read as zero.
template <class Real, int kInputs, int kSize>
struct Terms {
  static constexpr int kCount = kSize;

  ASSAY_DEVICE bool has(int i) const { return (held >> i & 1U) != 0; }

  /// The sum of `term(values)` over the elements. `term` must give zero for zeros.
  template <class Term>
  ASSAY_DEVICE Real sum(Term term) const {
    Real total = 0;
    ASSAY_UNROLL
    for (int i = 0; i < kCount; ++i) total += term(values[i]);
    return total;
  }

  ASSAY_DEVICE Real sum_of_input(int input) const {
    return sum([=](const auto& element) { return element[input]; });
  }

  Numbers<Real, kInputs> values[kCount];
  unsigned held;
};

/// What programs on floats have in common, and the defaults of their traits.
template <class Format, int kInputCount, int kGivenCount = 0>
struct FloatProgram {
  using Real = typename Format::Real;
  using Values = Numbers<Real, kInputCount>;
  using Givens = Numbers<Real, kGivenCount>;
  using Data = Pack<Format>;

  static constexpr int kInputs = kInputCount;
  static constexpr int kGivens = kGivenCount;
  /// Whether a slice may have several dims. The code for that is left out otherwise.
  static constexpr bool kHasManyDims = false;
  /// Whether `map` needs the inputs. If not, `finish` gives the output, which may be per slice.
  static constexpr bool kMaps = true;
  /// Whether a round of four packs would spill with 128 registers.
  static constexpr bool kNeedsAllRegisters = false;

  static ASSAY_DEVICE Data blank() { return {}; }
  static ASSAY_DEVICE Data blank_result() { return {}; }
};

/// For programs whose state is one sum.
template <class Real>
struct Summing {
  using State = Real;
  static ASSAY_DEVICE State identity() { return 0; }
  static ASSAY_DEVICE State merge(State a, State b) { return a + b; }
};

}  // namespace assay::cuda::ASSAY_BACKEND
