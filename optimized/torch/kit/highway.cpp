// The one function that the kernels call in libhwy.so. The kit cannot carry that library, because
// it needs a newer libgcc_s than the oldest supported systems have.

#include <hwy/targets.h>

#include <cstdint>

#if HWY_ARCH_X86
/// Tells only of the targets that the kernels are built for. The conditions cover each feature in
/// HWY_TARGET_STR_AVX2 and HWY_TARGET_STR_AVX3.
std::int64_t hwy::SupportedTargets() {
  __builtin_cpu_init();
  if (!__builtin_cpu_supports("x86-64-v3") || !__builtin_cpu_supports("aes") ||
      !__builtin_cpu_supports("pclmul")) {
    return 0;
  }
  return __builtin_cpu_supports("x86-64-v4") ? HWY_AVX2 | HWY_AVX3 : HWY_AVX2;
}
#endif
