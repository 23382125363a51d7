assay_add_tests(bench
  SOURCES statistics_test.cpp workloads_test.cpp
  LIBRARIES assay::bench)

find_package(dlpack REQUIRED)

function(add_bench_plugin name source)
  add_library(${name} MODULE ${source})
  assay_configure_target(${name})
  target_link_libraries(${name} PRIVATE assay::core dlpack::dlpack ${ARGN})
endfunction()

add_bench_plugin(planted_slowdown planted_slowdown.cpp assay::cpu)
add_bench_plugin(bench_subjects subjects.cpp)
add_bench_plugin(bench_subjects_old subjects.cpp)
target_compile_definitions(bench_subjects_old PRIVATE OLD_BUILD)
