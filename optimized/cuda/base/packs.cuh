#pragma once

#include "base/cut.hpp"
#include "base/reals.cuh"

namespace assay::cuda::ASSAY_BACKEND {

template <int kWords>
struct alignas(4 * kWords) Words {
  std::uint32_t words[kWords];
};

/// Which elements of a run one pack holds.
template <int kWidth>
struct Span {
  static constexpr int kHalf = (kWidth + 1) / 2;
  static constexpr unsigned kFull = (1U << kWidth) - 1;

  /// The neighbouring elements from `first` on, as far as they come before `end`.
  static ASSAY_DEVICE Span consecutive(std::int64_t first, std::int64_t end) {
    const auto count =
        static_cast<int>(smaller<std::int64_t>(end > first ? end - first : 0, kWidth));
    return {first, 1, kHalf, (1U << count) - 1};
  }

  /// How far element `i` lies past the first.
  ASSAY_DEVICE int distance(int i) const { return i % kHalf * near + i / kHalf * far; }
  ASSAY_DEVICE bool has(int i) const { return (held >> i & 1U) != 0; }

  /// For code that goes by single elements, which takes an address for each.
  ASSAY_DEVICE Span for_elements() const {
    return {first, pinned(near), pinned(far),
            static_cast<unsigned>(pinned(static_cast<int>(held)))};
  }

  std::int64_t first;  ///< Negative in the head of a peeled run.
  int near;            ///< Between neighbouring elements.
  int far;             ///< Between the halves.
  unsigned held;       ///< Bit i is set if element i lies within the run.
};

/// How far before the run at `anchor` its first pack starts.
template <int kWidth>
ASSAY_DEVICE int peeled_elements(const Cut& cut, const char* anchor) {
  const auto bytes = static_cast<int>(reinterpret_cast<std::uintptr_t>(anchor) % kSectorBytes);
  return cut.is_peeled ? bytes / (kPackBytes / kWidth) : 0;
}

/// Pack number `pack` of the run at `anchor`. It is empty unless `wanted`.
template <int kWidth>
ASSAY_DEVICE Span<kWidth> locate(const Cut& cut, std::int64_t pack, const char* anchor,
                                 bool wanted) {
  constexpr int kHalf = Span<kWidth>::kHalf;
  const int lane = static_cast<int>(pack & (cut.lanes - 1));
  Span<kWidth> span{(pack - lane) * kWidth + (cut.access == Access::Half ? lane * kHalf : lane),
                    cut.access == Access::Element ? cut.lanes : 1, cut.lanes * kHalf, 0};
  span.first -= peeled_elements<kWidth>(cut, anchor);
  if (!wanted) return span;
  if (span.first >= 0 && span.first + span.distance(kWidth - 1) < cut.length) {
    span.held = Span<kWidth>::kFull;
    return span;
  }
  // The peeled head and the extent of a pack are far smaller than this, so the rest can be computed
  // in 32 bits.
  constexpr std::int64_t kFarAway = 1 << 16;
  const auto begin = static_cast<int>(smaller(span.first, kFarAway));
  const auto room = static_cast<int>(smaller(cut.length - span.first, kFarAway));
  ASSAY_UNROLL
  for (int i = 0; i < kWidth; ++i) {
    if (begin + span.distance(i) >= 0 && span.distance(i) < room) span.held |= 1U << i;
  }
  return span;
}

/// Whether a load or store includes the code for Access::Half.
enum class HalfAccess : std::uint8_t { Unsupported, Supported };

/// 16 bytes of floats, as they are stored. Elements that were not loaded are zero.
template <class Format>
struct Pack {
  using Bits = typename Format::Bits;
  using Real = typename Format::Real;
  static constexpr int kSize = sizeof(Bits);
  static constexpr int kWidth = kPackBytes / kSize;
  static constexpr int kHalf = kWidth / 2;

  /// For consecutive packs from the start of the run at `run`.
  static ASSAY_DEVICE Access access_of(const char* run, std::int64_t stride) {
    const bool is_aligned = reinterpret_cast<std::uintptr_t>(run) % kPackBytes == 0;
    return is_aligned && stride == kSize ? Access::Whole : Access::Element;
  }

  ASSAY_DEVICE Real operator[](int i) const { return Format::widen(bits(i)); }

  /// Each element can be set once.
  ASSAY_DEVICE void set(int i, Real value) { set_bits(i, Format::narrow(value)); }

  ASSAY_DEVICE void load_whole(bool wanted, char* address) {
    load_if(wanted, as<Words<4>>(address), data);
  }
  ASSAY_DEVICE void store_whole(bool wanted, char* address) const {
    store_if(wanted, as<Words<4>>(address), data);
  }

  ASSAY_DEVICE void load_halves(bool wanted, char* first, const Span<kWidth>& span) {
    Words<2> low{}, high{};
    load_if(wanted && span.has(0), as<Words<2>>(first), low);
    load_if(wanted && span.has(kHalf), as<Words<2>>(first + span.far * kSize), high);
    data = {low.words[0], low.words[1], high.words[0], high.words[1]};
  }

  ASSAY_DEVICE void load_elements(bool wanted, char* first, std::int64_t stride,
                                  const Span<kWidth>& whole_span) {
    const Span<kWidth> span = whole_span.for_elements();
    ASSAY_UNROLL
    for (int i = 0; i < kWidth; ++i) {
      Bits element = 0;
      load_if(wanted && span.has(i), as<Bits>(first + span.distance(i) * stride), element);
      set_bits(i, element);
    }
  }

  /// `stride` is that of the run at `run`, in bytes.
  template <HalfAccess kHalves = HalfAccess::Unsupported>
  ASSAY_DEVICE void load(char* run, std::int64_t stride, const Span<kWidth>& span, Access access) {
    char* const first = run + span.first * stride;
    const bool whole = access == Access::Whole && span.held == span.kFull;
    load_whole(whole, first);
    if (whole || (access == Access::Whole && span.held == 0)) return;
    if (kHalves == HalfAccess::Supported && kHalf > 1 && access == Access::Half)
      return load_halves(true, first, span);
    load_elements(true, first, stride, span);
  }

  template <HalfAccess kHalves = HalfAccess::Unsupported>
  ASSAY_DEVICE void store(char* run, std::int64_t stride, const Span<kWidth>& span,
                          Access access) const {
    char* const first = run + span.first * stride;
    const bool whole = access == Access::Whole && span.held == span.kFull;
    store_whole(whole, first);
    if (whole || (access == Access::Whole && span.held == 0)) return;
    if (kHalves == HalfAccess::Supported && kHalf > 1 && access == Access::Half) {
      store_if(span.has(0), as<Words<2>>(first), {data.words[0], data.words[1]});
      store_if(span.has(kHalf), as<Words<2>>(first + span.far * kSize),
               {data.words[2], data.words[3]});
      return;
    }
    const Span<kWidth> each = span.for_elements();
    ASSAY_UNROLL
    for (int i = 0; i < kWidth; ++i) {
      store_if(each.has(i), as<Bits>(first + each.distance(i) * stride), bits(i));
    }
  }

  Words<4> data{};

 private:
  ASSAY_DEVICE Bits bits(int i) const {
    if constexpr (kSize == 8)
      return Bits{data.words[2 * i + 1]} << 32 | data.words[2 * i];
    else
      return static_cast<Bits>(data.words[i * kSize / 4] >> (i * kSize % 4 * 8));
  }

  ASSAY_DEVICE void set_bits(int i, Bits value) {
    if constexpr (kSize == 8) {
      data.words[2 * i] = static_cast<std::uint32_t>(value);
      data.words[2 * i + 1] = static_cast<std::uint32_t>(value >> 32);
    } else {
      data.words[i * kSize / 4] |= std::uint32_t{value} << (i * kSize % 4 * 8);
    }
  }
};

}  // namespace assay::cuda::ASSAY_BACKEND
