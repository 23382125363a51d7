assay_add_tests(ops SOURCES case_text_test.cpp judge_test.cpp norm_bounds_test.cpp
  workspace_test.cpp
  LIBRARIES assay::built_in_ops)
assay_unify_folders(ops_tests)

# The program with one more op, added as docs/adding-an-op.md describes.
assay_add_op_list(ops_with_leaky_relu ${ASSAY_OP_FAMILIES} leaky_relu)
target_sources(assay_ops_with_leaky_relu PRIVATE leaky_relu/op.cpp)
target_link_libraries(assay_ops_with_leaky_relu PRIVATE LibTorch::LibTorch)
add_executable(assay_with_leaky_relu)
target_link_libraries(assay_with_leaky_relu PRIVATE assay_cli assay::ops_with_leaky_relu)

assay_add_plugin(leaky_relu_plugin leaky_relu_plugin.c)
