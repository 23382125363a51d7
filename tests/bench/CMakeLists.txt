assay_add_tests(bench
  SOURCES parallel_judge_test.cpp recycled_results_test.cpp statistics_test.cpp workloads_test.cpp
  LIBRARIES assay::bench assay::built_in_ops LibTorch::LibTorch)

assay_add_plugin(planted_slowdown planted_slowdown.cpp)
target_link_libraries(planted_slowdown PRIVATE assay::cpu)

foreach(plugin bench_subjects bench_subjects_old)
  assay_add_plugin(${plugin} subjects.cpp)
  target_link_libraries(${plugin} PRIVATE assay::core)
endforeach()
target_compile_definitions(bench_subjects_old PRIVATE OLD_BUILD)

add_executable(table_limit EXCLUDE_FROM_ALL table_limit.cpp)
assay_configure_target(table_limit)
target_compile_options(table_limit PRIVATE -O2)
target_link_libraries(table_limit PRIVATE assay::cpu fmt::fmt OpenMP::OpenMP_CXX)
