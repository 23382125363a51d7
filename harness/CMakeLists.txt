find_package(nlohmann_json 3.12 REQUIRED)
find_package(tomlplusplus REQUIRED)

assay_add_library(harness
  bounds/broadcasted_reduce.cpp
  bounds/embedding_bag.cpp
  bounds/index_select.cpp
  bounds/reduce.cpp
  bounds/slices.cpp
  bounds/softmax.cpp
  bounds/term_sum.cpp
  case/call.cpp
  case/case.cpp
  case/case_parser.cpp
  case/case_printer.cpp
  case/operand_parser.cpp
  case/pattern_steps.cpp
  case/patterns.cpp
  case/safetensors.cpp
  gradient/forward_pass.cpp
  gradient/gradient_expectation.cpp
  gradient/gradient_results.cpp
  kernels/own_kernels.cpp
  kernels/plugin_call.cpp
  kernels/plugin_kernel.cpp
  kernels/registry.cpp
  kernels/replay_command.cpp
  kernels/support.cpp
  known/known_failures.cpp
  known/known_file.cpp
  known/traits.cpp
  libtorch/embedding_bag.cpp
  libtorch/index_select.cpp
  libtorch/libtorch.cpp
  libtorch/reductions.cpp
  libtorch/softmax.cpp
  memory/guarded_buffer.cpp
  memory/lent_buffer.cpp
  memory/shared_regions.cpp
  memory/system_memory.cpp
  memory/workspace.cpp
  ops/batch_index_select.cpp
  ops/broadcasted_reduce.cpp
  ops/embedding_bag.cpp
  ops/group_index_select.cpp
  ops/op_definition.cpp
  ops/reduce.cpp
  ops/slices.cpp
  ops/softmax.cpp
  python/host.cpp
  python/python_kernel.cpp
  python/session.cpp
  files.cpp
  suggestions.cpp
  text.cpp
  torch_op/guarded_allocator.cpp
  torch_op/op_call.cpp
  torch_op/torch_kernel.cpp
  user/binding.cpp
  user/user_kernel.cpp
  verdict/compare.cpp
  verdict/expectation.cpp
  verdict/judge.cpp
  worker/channel.cpp
  worker/interrupt.cpp
  worker/worker.cpp)
target_link_libraries(assay_harness
  PUBLIC assay::core assay::report_model fmt::fmt OpenMP::OpenMP_CXX
  PRIVATE assay::cpu assay::reference LibTorch::LibTorch dlpack::dlpack tomlplusplus::tomlplusplus
    nlohmann_json::nlohmann_json ${CMAKE_DL_LIBS})

find_package(dnnl 3 CONFIG QUIET)
if(dnnl_FOUND)
  target_sources(assay_harness PRIVATE kernels/onednn_kernel.cpp)
  target_link_libraries(assay_harness PRIVATE DNNL::dnnl)
  set_source_files_properties(kernels/registry.cpp PROPERTIES COMPILE_DEFINITIONS ASSAY_HAS_ONEDNN)
endif()

if(TARGET assay::cuda_sim)
  target_sources(assay_harness PRIVATE kernels/simulator_kernel.cpp)
  target_link_libraries(assay_harness PRIVATE assay::cuda_sim)
else()
  target_sources(assay_harness PRIVATE kernels/without_simulator.cpp)
endif()

if(TARGET assay::cuda)
  target_sources(assay_harness PRIVATE device/adapter.cpp device/block.cpp device/cold_timer.cpp
    device/libtorch_kernel.cpp device/mirror.cpp device/own_kernel.cpp device/runtime.cpp)
  target_link_libraries(assay_harness PRIVATE assay::cuda LibTorch::CUDA)
  # A unit of its own, so that a test can link another in its place.
  set_source_files_properties(device/libtorch_kernel.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON
    COMPILE_DEFINITIONS ASSAY_LIBTORCH_HAS_CUDA=$<IF:$<BOOL:${LibTorch_CUDA_LIBRARY}>,true,false>)
else()
  target_sources(assay_harness PRIVATE device/without_cuda.cpp)
endif()

include(python/Worker.cmake)

assay_unify_folders(assay_harness bounds case device gradient kernels known libtorch memory python
  torch_op user verdict worker)

# Stored cases must give the same values on machines with and without fused multiply-add.
set_source_files_properties(case/pattern_steps.cpp PROPERTIES COMPILE_OPTIONS -ffp-contract=off)
# They run once, and the JSON and TOML parsers are slow to optimise.
set_source_files_properties(case/safetensors.cpp known/known_file.cpp
  PROPERTIES COMPILE_OPTIONS -O0)

# The list of LibTorch's faults is built in, so that the program needs no file beside it.
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS known/libtorch_faults.toml)
file(READ known/libtorch_faults.toml libtorch_faults)
file(CONFIGURE OUTPUT libtorch_faults.inc CONTENT "R\"toml(@libtorch_faults@)toml\"\n" @ONLY)
target_include_directories(assay_harness PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
