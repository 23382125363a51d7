// Copies between operands of any strides and the buffers of unit-stride lines that the loops take.

#include "base/targets.hpp"
#define HWY_TARGET_INCLUDE "dense/staging.cpp"
#include <hwy/foreach_target.h>

#include <algorithm>
#include <array>

#include "dense/passes-inl.hpp"
#include "dense/transpose-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace assay::cpu::HWY_NAMESPACE {
namespace {

template <class D, class T>
HWY_INLINE hn::Vec<D> load_any(D d, const T* from) {
  if constexpr (std::is_integral_v<T> && sizeof(T) < 8) {
    return hn::PromoteTo(d, hn::LoadU(hn::Rebind<T, D>(), from));
  } else {
    return load(d, from);
  }
}

/// Converts `count` adjacent elements, to or from the accumulator type.
template <class From, class To>
HWY_INLINE void convert(const From* from, To* to, std::int64_t count) {
  constexpr std::int64_t kL = kLanes<From>;
  if constexpr (std::is_integral_v<To> && sizeof(To) < 8) {
    // Integers wrap, and a bool is whether the value is not zero.
    for (std::int64_t i = 0; i < count; ++i) to[i] = static_cast<To>(from[i]);
  } else if (count < kL) {
    for (std::int64_t i = 0; i < count; ++i) to[i] = narrow<To>(widen(from[i]));
  } else {
    const Tag<From> d;
    for (std::int64_t i = 0; i < count - kL; i += kL) store(d, load_any(d, from + i), to + i);
    store(d, load_any(d, from + count - kL), to + count - kL);
  }
}

/// Strided 16-bit elements are collected this many at a time, and converted as vectors.
constexpr std::int64_t kRun = 256;

template <class T>
void gather(const Strided& strided, std::byte* buffer, std::int64_t buffer_pitch) {
  using R = Real<T>;
  const Strided block = strided;
  if (transpose<T, Direction::ToBuffer>(block, buffer, buffer_pitch)) return;
  for (std::int64_t line = 0; line < block.lines; ++line) {
    std::byte* from = block.data + line * block.pitch;
    R* to = at<R>(buffer, line * buffer_pitch);
    if (block.step == sizeof(T)) {
      convert(at<T>(from, 0), to, block.length);
    } else if constexpr (!std::is_enum_v<T>) {
      HWY_UNROLL(4)
      // NOLINTNEXTLINE(bugprone-signed-char-misuse): these are numbers.
      for (std::int64_t i = 0; i < block.length; ++i) to[i] = *at<T>(from, i * block.step);
    } else {
      std::array<T, kRun> run;
      for (std::int64_t first = 0; first < block.length; first += kRun) {
        const std::int64_t count = std::min(kRun, block.length - first);
        for (std::int64_t i = 0; i < count; ++i) run[i] = *at<T>(from, (first + i) * block.step);
        convert(run.data(), to + first, count);
      }
    }
  }
}

template <class T>
void scatter(const Strided& strided, std::byte* buffer, std::int64_t buffer_pitch) {
  using R = Real<T>;
  const Strided block = strided;
  if (transpose<T, Direction::FromBuffer>(block, buffer, buffer_pitch)) return;
  for (std::int64_t line = 0; line < block.lines; ++line) {
    const R* from = at<R>(buffer, line * buffer_pitch);
    std::byte* to = block.data + line * block.pitch;
    if (block.step == sizeof(T)) {
      convert(from, at<T>(to, 0), block.length);
    } else if constexpr (!std::is_enum_v<T>) {
      HWY_UNROLL(4)
      for (std::int64_t i = 0; i < block.length; ++i) {
        *at<T>(to, i * block.step) = static_cast<T>(from[i]);
      }
    } else {
      std::array<T, kRun> run;
      for (std::int64_t first = 0; first < block.length; first += kRun) {
        const std::int64_t count = std::min(kRun, block.length - first);
        convert(from + first, run.data(), count);
        for (std::int64_t i = 0; i < count; ++i) *at<T>(to, (first + i) * block.step) = run[i];
      }
    }
  }
}

template <class T>
constexpr Staging kStaging{gather<T>, scatter<T>};

}  // namespace

Staging staging_for(DType dtype) {
  switch (dtype) {
    case DType::Bool: return {gather<std::uint8_t>, scatter<bool>};
    case DType::U8: return kStaging<std::uint8_t>;
    case DType::I8: return kStaging<std::int8_t>;
    case DType::I16: return kStaging<std::int16_t>;
    case DType::I32: return kStaging<std::int32_t>;
    case DType::I64: return kStaging<std::int64_t>;
    case DType::F16: return kStaging<F16>;
    case DType::BF16: return kStaging<BF16>;
    case DType::F32: return kStaging<float>;
    default: return kStaging<double>;
  }
}

}  // namespace assay::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
