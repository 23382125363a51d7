find_package(nlohmann_json 3.12 REQUIRED)
find_package(rapidcheck REQUIRED)
find_package(tomlplusplus REQUIRED)

assay_add_library(harness
  autograd/forward_pass.cpp
  autograd/gradient_results.cpp
  bounds/term_sum.cpp
  case/call.cpp
  case/case.cpp
  case/case_parser.cpp
  case/case_printer.cpp
  case/in_place.cpp
  case/operand_parser.cpp
  case/pattern_steps.cpp
  case/patterns.cpp
  case/safetensors.cpp
  draw/extents.cpp
  draw/model_sizes.cpp
  draw/values.cpp
  edit/axis.cpp
  edit/layout.cpp
  edit/values.cpp
  kernel/backend_set.cpp
  kernel/replay_command.cpp
  kernel/support.cpp
  known/known_failures.cpp
  known/known_file.cpp
  known/traits.cpp
  limits/case_filter.cpp
  limits/expression.cpp
  limits/expression_parser.cpp
  limits/solver.cpp
  limits/source_reader.cpp
  memory/guarded_buffer.cpp
  memory/pooled_buffer.cpp
  memory/workspace.cpp
  op/op.cpp
  op/op_set.cpp
  op/schema.cpp
  verdict/compare.cpp
  verdict/element_map.cpp
  verdict/expectation.cpp
  verdict/judge.cpp
  verdict/pieces.cpp)
target_link_libraries(assay_harness
  PUBLIC assay::core assay::report_model assay::system rapidcheck
  PRIVATE nlohmann_json::nlohmann_json tomlplusplus::tomlplusplus)
assay_unify_folders(assay_harness autograd case draw edit kernel known limits memory op
  verdict)

# Stored cases must give the same values on machines with and without fused multiply-add.
set_source_files_properties(case/pattern_steps.cpp PROPERTIES COMPILE_OPTIONS -ffp-contract=off)
# It runs once, and the TOML parser is slow to optimise. Files that use nlohmann::json must be
# optimised, or the linker may give their copies of its functions to the loop that runs cases.
set_source_files_properties(known/known_file.cpp PROPERTIES COMPILE_OPTIONS -O0)
