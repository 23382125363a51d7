find_package(nlohmann_json REQUIRED)

assay_add_library(fuzz
  configure.cpp
  corpus.cpp
  fuzz.cpp
  generate/cases.cpp
  generate/invalid.cpp
  generate/layouts.cpp
  replay.cpp
  run/case_runner.cpp
  run/guard_fault.cpp
  run/known_entries.cpp
  run/table.cpp
  search/discovery.cpp
  search/failing_cases.cpp
  search/messages.cpp
  search/scheduler.cpp
  search/search.cpp
  search/serve.cpp
  search/supervisor.cpp
  search/tally.cpp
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
