# One source file, because LibTorch's headers take longer to compile than all the rest.
add_library(assay_torch MODULE library.cpp)
assay_configure_target(assay_torch)
target_include_directories(assay_torch PRIVATE .)
# Without this, LibTorch's headers include those of all its operators.
target_compile_definitions(assay_torch PRIVATE AT_PER_OPERATOR_HEADERS)
# PyTorch's headers include nlohmann's, which pip's PyTorch lacks.
find_package(nlohmann_json 3.12 REQUIRED)
target_link_libraries(assay_torch PRIVATE assay::cpu LibTorch::LibTorch OpenMP::OpenMP_CXX
  nlohmann_json::nlohmann_json)
if(TARGET assay::cuda)
  # Apart, because it needs CUDA's headers and so goes into the kit compiled.
  assay_add_library(torch_cuda cuda/deferred_errors.cpp)
  target_compile_definitions(assay_torch_cuda INTERFACE ASSAY_HAS_CUDA)
  target_link_libraries(assay_torch_cuda PUBLIC assay::cuda)
  target_link_libraries(assay_torch PRIVATE assay::torch_cuda)
endif()
# A missing kernel is then a link error, and not a surprise at load time.
target_link_options(assay_torch PRIVATE LINKER:--no-undefined)

include(TorchOpsKit)
