find_package(benchmark 1.9 REQUIRED)
find_package(nlohmann_json 3.12 REQUIRED)
find_path(Boost_MATH_INCLUDE_DIR boost/math/distributions/students_t.hpp REQUIRED)

assay_add_library(bench
  gate/batch.cpp
  gate/checkout.cpp
  gate/comparison.cpp
  gate/decision.cpp
  gate/pairing.cpp
  gate/run_gate.cpp
  gate/sides.cpp
  gate/stored.cpp
  options.cpp
  run_bench.cpp
  statistics.cpp
  suite.cpp
  timing/ceiling.cpp
  timing/input_sets.cpp
  timing/interleaved_timer.cpp
  timing/loaded_row.cpp
  timing/protocol.cpp
  timing/stopwatch.cpp
  timing/timing_process.cpp
  timing/timing_worker.cpp
  timing/traffic.cpp)
target_include_directories(assay_bench SYSTEM PRIVATE ${Boost_MATH_INCLUDE_DIR})
target_link_libraries(assay_bench
  PUBLIC assay::harness
  PRIVATE benchmark::benchmark fmt::fmt hwy::hwy nlohmann_json::nlohmann_json OpenMP::OpenMP_CXX)
assay_unify_folders(assay_bench top gate timing)

# Only the timed loops and the walks over data are worth the time that optimising takes.
target_compile_options(assay_bench PRIVATE -O0)
set_source_files_properties(timing/protocol.cpp timing/ceiling.cpp timing/stopwatch.cpp timing/traffic.cpp
  timing/input_sets.cpp PROPERTIES COMPILE_OPTIONS -O2)
