add_executable(cpp_api cpp_api.cpp)
assay_configure_target(cpp_api)
target_link_libraries(cpp_api PRIVATE assay::cpu)

add_test(NAME example_cpp_api COMMAND cpp_api)
set_tests_properties(example_cpp_api PROPERTIES PASS_REGULAR_EXPRESSION
  "^column maxima: 5 8\nbag means: 3 5 3 4\nrefused: indices\\[2\\] = 9 is out of range")

assay_add_plugin(softmax_plugin softmax_plugin.c)
target_link_libraries(softmax_plugin PRIVATE m)

add_library(softmax_torch_op MODULE softmax_torch_op.cpp)
assay_configure_target(softmax_torch_op)
target_link_libraries(softmax_torch_op PRIVATE LibTorch::LibTorch)

if(TARGET assay::cuda)
  assay_add_plugin(cuda_softmax_plugin softmax_plugin.cu)
  assay_configure_cuda_target(cuda_softmax_plugin)
endif()
