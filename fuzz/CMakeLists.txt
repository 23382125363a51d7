find_package(nlohmann_json REQUIRED)

assay_add_library(fuzz
  configure.cpp
  corpus.cpp
  fuzz.cpp
  generate/cases.cpp
  generate/claims.cpp
  generate/invalid.cpp
  generate/layouts.cpp
  regression/regression_test.cpp
  replay.cpp
  run/batch_rows.cpp
  run/case_runner.cpp
  run/crash_stack.cpp
  run/guard_fault.cpp
  run/known_entries.cpp
  run/overlap.cpp
  run/table.cpp
  search/debugger.cpp
  search/discovery.cpp
  search/failing_cases.cpp
  search/history.cpp
  search/messages.cpp
  search/pytorch_remark.cpp
  search/scheduler.cpp
  search/search.cpp
  search/serve.cpp
  search/supervisor.cpp
  search/tally.cpp
  search/trait_ranges.cpp
  shrink/earlier_calls.cpp
  shrink/features.cpp
  shrink/investigate.cpp
  shrink/shrink_state.cpp
  shrink/shrinker.cpp
  shrink/structure_pass.cpp
  shrink/triage.cpp
  shrink/value_passes.cpp
  snippet.cpp)
target_link_libraries(assay_fuzz
  PUBLIC assay::harness OpenMP::OpenMP_CXX
  PRIVATE nlohmann_json::nlohmann_json ${CMAKE_DL_LIBS})
assay_unify_folders(assay_fuzz top generate run search shrink)
