add_library(mock_cuda OBJECT driver.cpp gpu.cpp kernels.cpp runtime.cpp)
assay_configure_target(mock_cuda)
assay_unify_folders(mock_cuda)
target_compile_options(mock_cuda PRIVATE -O0)
target_include_directories(mock_cuda PUBLIC
  $<TARGET_PROPERTY:assay::cuda,INTERFACE_INCLUDE_DIRECTORIES>)
target_include_directories(mock_cuda SYSTEM PUBLIC ${CUDAToolkit_INCLUDE_DIRS})
target_link_libraries(mock_cuda PUBLIC assay::backends assay::reference)

# The program on a pretend GPU. The linker takes from a static library only what is still missing,
# so the mock replaces the CUDA runtime, the CUDA kernels and libtorch:cuda.
add_executable(assay_on_mock)
target_link_libraries(assay_on_mock PRIVATE assay_cli mock_cuda assay::built_in_ops)
set_target_properties(assay_on_mock PROPERTIES ENABLE_EXPORTS ON)

assay_add_plugin(planted_on_mock ../planted_on_mock.cpp)
target_link_libraries(planted_on_mock PRIVATE dlpack::dlpack)
