#pragma once

// Which instruction sets the kernels are compiled for, and the choice among them at run time.
// Include this before any Highway header. A kernel file looks like this:
//
//   #include "base/targets.hpp"
//   #define HWY_TARGET_INCLUDE "folder/file.cpp"
//   #include <hwy/foreach_target.h>
//
//   #include "assay/ops/family.hpp"
//   #include "base/vectors-inl.hpp"
//
//   HWY_BEFORE_NAMESPACE();
//   namespace assay::cpu::HWY_NAMESPACE { void kernel(const Op& op) { ... } }
//   HWY_AFTER_NAMESPACE();
//
//   #if HWY_ONCE
//   namespace assay::cpu { void run(const Op& op) { ASSAY_DISPATCH(kernel)(op); } }
//   #endif

// Each further target would add a third to the build time.
#define HWY_DISABLED_TARGETS \
  (~(HWY_AVX3 | HWY_AVX2 | HWY_NEON_WITHOUT_AES | HWY_EMU128 | HWY_SCALAR))
#define HWY_COMPILE_ALL_ATTAINABLE

#include <hwy/detect_targets.h>

#include <array>
#include <cstddef>

namespace assay::cpu {

inline constexpr std::size_t kTargetCount = 4;

/// The position, in ASSAY_DISPATCH's list, of the target in use.
std::size_t target_in_use();

}  // namespace assay::cpu

/// The copy of `function` for the target in use. Highway's own dispatch can be steered only for the
/// whole process, which would change every other library that uses it.
#define ASSAY_DISPATCH(function)                                                                   \
  (std::array<decltype(HWY_CHOOSE_FALLBACK(function)), kTargetCount>{                              \
      HWY_CHOOSE_AVX3(function), HWY_CHOOSE_AVX2(function), HWY_CHOOSE_NEON_WITHOUT_AES(function), \
      HWY_CHOOSE_FALLBACK(function)}[target_in_use()])
