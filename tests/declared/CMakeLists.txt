assay_add_tests(declared SOURCES signature_test.cpp LIBRARIES assay::ops)

assay_add_plugin(declared_plugin declared_plugin.c)

add_library(declared_torch_ops MODULE declared_torch_ops.cpp)
assay_configure_target(declared_torch_ops)
target_compile_options(declared_torch_ops PRIVATE -O0)
target_link_libraries(declared_torch_ops PRIVATE LibTorch::LibTorch)
