find_package(CLI11 REQUIRED)

add_executable(assay
  bench.cpp
  check.cpp
  environment.cpp
  flags.cpp
  fuzz.cpp
  gate.cpp
  list.cpp
  main.cpp
  output.cpp
  progress.cpp
  replay.cpp
  report.cpp)
assay_configure_target(assay)
# Flags are parsed once, and CLI11 is slow to optimise.
target_compile_options(assay PRIVATE -O0)
set_target_properties(assay PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
target_link_libraries(assay PRIVATE assay::bench assay::fuzz assay::reports CLI11::CLI11)

include(BuildCommit)
assay_add_build_commit(assay)
set_source_files_properties(environment.cpp PROPERTIES COMPILE_DEFINITIONS
  "ASSAY_VERSION=\"${PROJECT_VERSION}\";ASSAY_COMPILER=\"${CMAKE_CXX_COMPILER_ID} ${CMAKE_CXX_COMPILER_VERSION}\"")
