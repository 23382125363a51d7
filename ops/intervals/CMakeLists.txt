find_package(nlohmann_json 3.12 REQUIRED)

assay_add_library(intervals
  array.cpp
  dispatcher.cpp
  element_type.cpp
  evaluate.cpp
  formula.cpp
  interpreter.cpp
  rule.cpp
  rules/elementwise.cpp
  rules/functions.cpp
  rules/indexing.cpp
  rules/movement.cpp
  rules/products.cpp
  rules/reductions.cpp
  rules/scalar.cpp
  rules/selection.cpp
  rules/softmax.cpp
  sum_trees.cpp
  trace.cpp)
assay_unify_folders(assay_intervals top rules)
target_include_directories(assay_intervals PUBLIC ${PROJECT_SOURCE_DIR})
target_link_libraries(assay_intervals
  PUBLIC assay::core
  PRIVATE LibTorch::LibTorch fmt::fmt nlohmann_json::nlohmann_json)
# A bound must be the same on machines with and without fused multiply-add.
target_compile_options(assay_intervals PRIVATE -ffp-contract=off -fno-math-errno)
