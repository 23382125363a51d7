find_package(GTest REQUIRED)

# assay_add_tests(NAME SOURCES file... LIBRARIES target...) makes the GoogleTest program NAME_tests.
function(assay_add_tests name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;LIBRARIES")
  add_executable(${name}_tests ${arg_SOURCES})
  assay_configure_target(${name}_tests)
  # Assertions compile slowly when optimised, and the code under test is optimised anyway.
  target_compile_options(${name}_tests PRIVATE -O0)
  target_include_directories(${name}_tests PRIVATE ${PROJECT_SOURCE_DIR})
  target_link_libraries(${name}_tests PRIVATE ${arg_LIBRARIES} GTest::gmock_main)
  add_test(NAME ${name} COMMAND ${name}_tests --gtest_brief=1)
endfunction()

add_subdirectory(semantics)

assay_add_tests(cpu_reference
  SOURCES cpu/dense_accuracy_test.cpp cpu/streaming_test.cpp cpu/dense_trials_test.cpp
    cpu/trial.cpp cpu/indexed_limits_test.cpp cpu/indexed_trials_test.cpp
    cpu/norm_trials_test.cpp cpu/table_trials_test.cpp
  LIBRARIES assay::cpu assay::reference OpenMP::OpenMP_CXX)
add_subdirectory(zoo)

find_package(pugixml REQUIRED)
assay_add_tests(reports
  SOURCES reports/files_test.cpp reports/merge_test.cpp reports/verdict_test.cpp
    reports/writers_test.cpp
  LIBRARIES assay::reports pugixml::pugixml)
assay_unify_folders(reports_tests)

add_subdirectory(bench)

add_subdirectory(system)
add_subdirectory(harness)
add_subdirectory(ops)
add_subdirectory(intervals)
add_subdirectory(declared)
add_subdirectory(parsers)
add_subdirectory(fuzz)
add_subdirectory(user)
add_subdirectory(formats)

if(TARGET assay::cuda_sim)
  add_subdirectory(cuda)
endif()
if(TARGET assay::cuda)
  add_subdirectory(device)
endif()
