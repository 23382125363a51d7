find_package(CLI11 REQUIRED)
find_package(nlohmann_json 3.12 REQUIRED)
find_package(tomlplusplus REQUIRED)

# Apart from the program, so that the tests can also link it with a mock of CUDA, or with other ops.
add_library(assay_cli OBJECT
  bench.cpp
  check.cpp
  command_line.cpp
  completion.cpp
  environment.cpp
  flags.cpp
  fuzz.cpp
  gate.cpp
  grade.cpp
  grade/answer.cpp
  grade/folders.cpp
  grade/jobs.cpp
  grade/pairing.cpp
  grade/run.cpp
  init.cpp
  join.cpp
  kernel_flags.cpp
  list.cpp
  main.cpp
  output.cpp
  progress.cpp
  project/child.cpp
  project/file.cpp
  project/plan.cpp
  project/run.cpp
  registry.cpp
  replay.cpp
  report.cpp
  serve.cpp
  timing_flags.cpp
  timing_worker.cpp
  usage.cpp)
assay_configure_target(assay_cli)
# Flags are parsed once, and CLI11 is slow to optimise.
target_compile_options(assay_cli PRIVATE -O0)
assay_unify_folders_as(assay_cli commands top project)
assay_unify_folders(assay_cli grade)
target_link_libraries(assay_cli PUBLIC assay::backends assay::bench assay::fuzz assay::ops
    assay::reports
  PRIVATE assay::cpu CLI11::CLI11 nlohmann_json::nlohmann_json tomlplusplus::tomlplusplus)

include(BuildCommit)
assay_add_build_commit(assay_cli)
set_source_files_properties(environment.cpp PROPERTIES COMPILE_DEFINITIONS
  "ASSAY_VERSION=\"${PROJECT_VERSION}\";ASSAY_COMPILER=\"${CMAKE_CXX_COMPILER_ID} ${CMAKE_CXX_COMPILER_VERSION}\"")

add_executable(assay)
target_link_libraries(assay PRIVATE assay_cli assay::built_in_ops)
# The linker keeps the first copy of each inline function, which must not be an unoptimised one.
target_link_options(assay PRIVATE LINKER:--whole-archive $<TARGET_FILE:assay_harness>
  $<TARGET_FILE:assay_reports> LINKER:--no-whole-archive)
