find_package(nlohmann_json 3.12 REQUIRED)

assay_add_library(backends
  all_backends.cpp
  builtin/cpu_kernels.cpp
  libtorch/libtorch.cpp
  libtorch/recycled_results.cpp
  plugin/plugin_call.cpp
  plugin/plugin_kernel.cpp
  plugin/python_call.cpp
  python/definition_session.cpp
  python/device_operand.cpp
  python/host.cpp
  python/python_kernel.cpp
  python/reference_kernel.cpp
  python/session.cpp
  torch_op/guarded_allocator.cpp
  torch_op/op_call.cpp
  torch_op/torch_kernel.cpp
  user/binding.cpp
  user/python_code.cpp
  user/user_kernel.cpp)
target_link_libraries(assay_backends
  PUBLIC assay::harness OpenMP::OpenMP_CXX
  PRIVATE assay::cpu assay::reference LibTorch::LibTorch dlpack::dlpack
    nlohmann_json::nlohmann_json ${CMAKE_DL_LIBS})

find_package(dnnl 3 CONFIG QUIET)
if(dnnl_FOUND)
  target_sources(assay_backends PRIVATE onednn/onednn_kernel.cpp)
  target_link_libraries(assay_backends PRIVATE DNNL::dnnl)
  target_compile_definitions(assay_backends PRIVATE ASSAY_HAS_ONEDNN)
endif()

if(TARGET assay::cuda_sim)
  target_sources(assay_backends PRIVATE builtin/simulator_kernel.cpp)
  target_link_libraries(assay_backends PRIVATE assay::cuda_sim)
else()
  target_sources(assay_backends PRIVATE builtin/without_simulator.cpp)
endif()

if(TARGET assay::cuda)
  target_sources(assay_backends PRIVATE gpu/adapter.cpp gpu/block.cpp gpu/cold_timer.cpp
    gpu/device_operands.cpp gpu/libtorch_kernel.cpp gpu/own_kernel.cpp gpu/runtime.cpp)
  # For every GPU that the toolkit knows, since plug-ins are timed on older ones too.
  add_library(assay_timer_kernels STATIC gpu/timer_kernels.cu)
  set_target_properties(assay_timer_kernels PROPERTIES CUDA_ARCHITECTURES all-major
    POSITION_INDEPENDENT_CODE ON)
  target_include_directories(assay_timer_kernels PRIVATE ${PROJECT_SOURCE_DIR})
  target_link_libraries(assay_timer_kernels PRIVATE CUDA::cudart_static)
  target_link_libraries(assay_backends PRIVATE assay_timer_kernels assay::cuda LibTorch::CUDA)
  # A unit of its own, so that a test can link another in its place.
  set_source_files_properties(gpu/libtorch_kernel.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON
    COMPILE_DEFINITIONS ASSAY_LIBTORCH_HAS_CUDA=$<IF:$<BOOL:${LibTorch_CUDA_LIBRARY}>,true,false>)
else()
  target_sources(assay_backends PRIVATE gpu/without_cuda.cpp)
endif()

include(python/Worker.cmake)
assay_unify_folders(assay_backends gpu python)
# One unit for the folders that include LibTorch, and one for the small folders that do not.
assay_unify_folders_as(assay_backends with_libtorch libtorch torch_op)
assay_unify_folders_as(assay_backends others top builtin onednn plugin user)

# The list of LibTorch's faults is built in, so that the program needs no file beside it.
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS libtorch/libtorch_faults.toml)
file(READ libtorch/libtorch_faults.toml libtorch_faults)
file(CONFIGURE OUTPUT libtorch_faults.inc CONTENT "R\"toml(@libtorch_faults@)toml\"\n" @ONLY)
target_include_directories(assay_backends PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
