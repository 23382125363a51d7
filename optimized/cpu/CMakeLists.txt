assay_add_library(cpu
  base/parallel.cpp
  base/streaming.cpp
  base/targets.cpp
  base/tuning.cpp
  dense/group.cpp
  dense/layout.cpp
  dense/plan.cpp
  dense/reduce.cpp
  dense/softmax.cpp
  dense/staging.cpp
  dense/wide_columns.cpp
  norms/backward.cpp
  norms/forward.cpp
  norms/rows.cpp)
assay_publish_headers(assay_cpu)
target_include_directories(assay_cpu PRIVATE .)
target_link_libraries(assay_cpu PUBLIC assay::core
  PRIVATE $<BUILD_INTERFACE:fmt::fmt> $<BUILD_INTERFACE:hwy::hwy> OpenMP::OpenMP_CXX)
# The one-lane fallback with every compiler: Highway's other one gives 0 for a division by zero.
target_compile_definitions(assay_cpu PRIVATE HWY_BROKEN_EMU128=1)
# Only a written MulAdd may fuse: otherwise two copies of one loop could round differently.
target_compile_options(assay_cpu PRIVATE -ffp-contract=off)
if(ASSAY_SANITIZE)
  # These checks take the address of every inlined vector, and one file then compiles for many
  # minutes. ASan still checks each access, and UBSan integer arithmetic and indexing.
  target_compile_options(assay_cpu PRIVATE -fno-sanitize-address-use-after-scope
    -fno-sanitize=null,alignment,object-size,vptr,pointer-overflow)
endif()
add_subdirectory(indexed)
add_subdirectory(tables)
