// Vector copies between a buffer and a block whose lines are interleaved in memory. They turn short
// rows into columns, and narrow columns into rows.

#if defined(ASSAY_DENSE_TRANSPOSE_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef ASSAY_DENSE_TRANSPOSE_INL
#undef ASSAY_DENSE_TRANSPOSE_INL
#else
#define ASSAY_DENSE_TRANSPOSE_INL
#endif

#include <algorithm>
#include <array>

#include "base/vectors-inl.hpp"
#include "dense/tile.hpp"

HWY_BEFORE_NAMESPACE();
namespace assay::cpu::HWY_NAMESPACE {

enum class Direction { ToBuffer, FromBuffer };

template <class T>
HWY_INLINE T* at(std::byte* data, std::int64_t bytes) {
  return reinterpret_cast<T*>(data + bytes);
}

#if HWY_TARGET != HWY_SCALAR

/// Shuffles are fast only within the 16-byte blocks of a vector. So each block is loaded or stored
/// separately, and the vectors are transposed as small squares, one for each block.
template <class T>
class Squares {
 public:
  static constexpr std::int64_t kSide = 16 / sizeof(Real<T>);

  /// Vector k gets element k of each run of kSide elements. The runs are `step` bytes apart.
  static HWY_INLINE std::array<Vector<T>, kSide> read(std::byte* memory, std::int64_t step) {
    std::array<Vector<T>, kSide> v;
    HWY_UNROLL(4)
    for (int k = 0; k < kSide; ++k) v[k] = load_blocks(Tag<T>(), memory + k * step, kSide * step);
    return transposed(v);
  }

  /// Moves one vector for each of kSide lines.
  template <Direction kDirection>
  static HWY_INLINE void move(std::byte* memory, std::int64_t step, std::byte* buffer,
                              std::int64_t pitch) {
    const Tag<T> d;
    std::array<Vector<T>, kSide> v;
    if constexpr (kDirection == Direction::ToBuffer) {
      v = read(memory, step);
      HWY_UNROLL(4)
      for (int k = 0; k < kSide; ++k) hn::StoreU(v[k], d, at<Real<T>>(buffer, k * pitch));
    } else {
      HWY_UNROLL(4)
      for (int k = 0; k < kSide; ++k) v[k] = hn::LoadU(d, at<Real<T>>(buffer, k * pitch));
      v = transposed(v);
      HWY_UNROLL(4)
      for (int k = 0; k < kSide; ++k) store_blocks(d, v[k], memory + k * step, kSide * step);
    }
  }

 private:
  static HWY_INLINE std::array<Vector<T>, kSide> transposed(const std::array<Vector<T>, kSide>& v) {
    return kSide == 4 ? interleave(interleave(v)) : interleave(v);
  }

  static HWY_INLINE std::array<Vector<T>, kSide> interleave(const std::array<Vector<T>, kSide>& v) {
    std::array<Vector<T>, kSide> result;
    HWY_UNROLL(2)
    for (int k = 0; k < kSide / 2; ++k) {
      result[2 * k] = hn::InterleaveLower(Tag<T>(), v[k], v[k + kSide / 2]);
      result[2 * k + 1] = hn::InterleaveUpper(Tag<T>(), v[k], v[k + kSide / 2]);
    }
    return result;
  }

  template <class D>
  static HWY_INLINE hn::Vec<D> load_blocks(D d, std::byte* from, std::int64_t gap) {
    constexpr std::int64_t kHalfBlocks = hn::MaxLanes(D()) / kSide / 2;
    if constexpr (kHalfBlocks == 0) {
      return load(d, at<T>(from, 0));
    } else {
      const hn::Half<D> half;
      return hn::Combine(d, load_blocks(half, from + kHalfBlocks * gap, gap),
                         load_blocks(half, from, gap));
    }
  }

  template <class D>
  static HWY_INLINE void store_blocks(D d, hn::Vec<D> v, std::byte* to, std::int64_t gap) {
    constexpr std::int64_t kHalfBlocks = hn::MaxLanes(D()) / kSide / 2;
    if constexpr (kHalfBlocks == 0) {
      store(d, v, at<T>(to, 0));
    } else {
      const hn::Half<D> half;
      store_blocks(half, hn::LowerHalf(half, v), to, gap);
      store_blocks(half, hn::UpperHalf(half, v), to + kHalfBlocks * gap, gap);
    }
  }
};

/// Moves one vector for each of two or three lines that fill their memory.
template <class T, Direction kDirection, int kLines>
HWY_INLINE void move_packed(std::byte* memory, std::int64_t /*step*/, std::byte* buffer,
                            std::int64_t pitch) {
  const Tag<T> d;
  using Lane = std::conditional_t<sizeof(T) == 2, std::uint16_t, T>;
  const hn::Rebind<Lane, Tag<T>> lanes;
  Lane* packed = at<Lane>(memory, 0);
  std::array<hn::Vec<decltype(lanes)>, kLines> v;
  if constexpr (kDirection == Direction::ToBuffer) {
    if constexpr (kLines == 2) hn::LoadInterleaved2(lanes, packed, v[0], v[1]);
    if constexpr (kLines == 3) hn::LoadInterleaved3(lanes, packed, v[0], v[1], v[2]);
  }
  HWY_UNROLL(3)
  for (int k = 0; k < kLines; ++k) {
    Real<T>* line = at<Real<T>>(buffer, k * pitch);
    if constexpr (kDirection == Direction::ToBuffer) {
      if constexpr (sizeof(T) == 2) hn::StoreU(widen_bits<T>(d, v[k]), d, line);
      if constexpr (sizeof(T) != 2) hn::StoreU(v[k], d, line);
    } else {
      if constexpr (sizeof(T) == 2) v[k] = narrow_bits<T>(d, hn::LoadU(d, line));
      if constexpr (sizeof(T) != 2) v[k] = hn::LoadU(d, line);
    }
  }
  if constexpr (kDirection == Direction::FromBuffer) {
    if constexpr (kLines == 2) hn::StoreInterleaved2(v[0], v[1], lanes, packed);
    if constexpr (kLines == 3) hn::StoreInterleaved3(v[0], v[1], v[2], lanes, packed);
  }
}

/// Repeats kMove along lines of at least one vector. The last one overlaps the one before it.
template <class T, auto kMove>
HWY_INLINE void move_lines(std::byte* memory, std::int64_t step, std::byte* buffer,
                           std::int64_t pitch, std::int64_t length) {
  const std::int64_t last = length - kLanes<T>;
  for (std::int64_t i = 0; i < last; i += kLanes<T>) {
    kMove(memory + i * step, step, buffer + i * sizeof(Real<T>), pitch);
  }
  kMove(memory + last * step, step, buffer + last * sizeof(Real<T>), pitch);
}

#endif

/// Copies a block with a transposition in registers. Returns false, and does nothing, if the
/// layout, size or dtype does not allow that.
template <class T, Direction kDirection>
HWY_INLINE bool transpose([[maybe_unused]] const Strided block, [[maybe_unused]] std::byte* buffer,
                          [[maybe_unused]] std::int64_t pitch) {
#if HWY_TARGET != HWY_SCALAR
  if constexpr (!std::is_integral_v<T>) {
    constexpr std::int64_t kSide = Squares<T>::kSide;
    constexpr std::int64_t kSize = sizeof(T);
    const bool packed = block.lines > 1 && block.step == block.lines * kSize;
    if (block.pitch != kSize || block.length < kLanes<T> || (block.lines < kSide && !packed)) {
      return false;
    }
    if (block.lines >= kSide) {
      // The last square overlaps the one before it.
      for (std::int64_t next = 0; next < block.lines; next += kSide) {
        const std::int64_t line = std::min(next, block.lines - kSide);
        move_lines<T, Squares<T>::template move<kDirection>>(
            block.data + line * kSize, block.step, buffer + line * pitch, pitch, block.length);
      }
    } else if constexpr (kSide == 4) {
      if (block.lines == 2) {
        move_lines<T, move_packed<T, kDirection, 2>>(block.data, block.step, buffer, pitch,
                                                     block.length);
      } else {
        move_lines<T, move_packed<T, kDirection, 3>>(block.data, block.step, buffer, pitch,
                                                     block.length);
      }
    }
    return true;
  }
#endif
  return false;
}

}  // namespace assay::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
