assay_add_plugin(planted_plugin planted_plugin.c)

add_library(planted_torch_ops MODULE planted_torch_ops.cpp)
assay_configure_target(planted_torch_ops)
target_compile_options(planted_torch_ops PRIVATE -O0)
target_link_libraries(planted_torch_ops PRIVATE LibTorch::LibTorch)

# Each needs a symbol that assay's process lacks.
add_library(needs_other_libtorch MODULE needs_symbol.c)
target_compile_definitions(needs_other_libtorch PRIVATE SYMBOL=_ZN3c104goneEv)
add_library(needs_python MODULE needs_symbol.c)
target_compile_definitions(needs_python PRIVATE SYMBOL=PyErr_Clear)
