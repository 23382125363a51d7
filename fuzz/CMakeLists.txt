find_package(nlohmann_json REQUIRED)
find_package(rapidcheck REQUIRED)

assay_add_library(fuzz
  corpus.cpp
  edit/axis.cpp
  edit/layout.cpp
  edit/values.cpp
  fuzz.cpp
  generate/cases.cpp
  generate/extents.cpp
  generate/invalid.cpp
  generate/layouts.cpp
  generate/values.cpp
  ops/batch_index_select.cpp
  ops/broadcasted_reduce.cpp
  ops/embedding_bag.cpp
  ops/group_index_select.cpp
  ops/reduce.cpp
  ops/slices.cpp
  ops/softmax.cpp
  ops/strategy.cpp
  ops/tables.cpp
  planning.cpp
  replay.cpp
  search/discovery.cpp
  search/messages.cpp
  search/scheduler.cpp
  search/search.cpp
  search/serve.cpp
  search/supervisor.cpp
  search/suspects.cpp
  search/tally.cpp
  shrink/attempts.cpp
  shrink/features.cpp
  shrink/investigate.cpp
  shrink/shrinker.cpp
  shrink/structure_pass.cpp
  shrink/triage.cpp
  shrink/value_passes.cpp
  snippet.cpp
  trial/examiner.cpp
  trial/guard_fault.cpp
  trial/known_entries.cpp
  trial/pieces.cpp
  trial/table.cpp)
target_link_libraries(assay_fuzz
  PUBLIC assay::harness assay::report_model rapidcheck
  PRIVATE nlohmann_json::nlohmann_json ${CMAKE_DL_LIBS})
assay_unify_folders(assay_fuzz top edit generate search shrink trial)

# Messages are few, and the JSON library is slow to optimise.
set_source_files_properties(search/messages.cpp PROPERTIES COMPILE_OPTIONS -O0)
