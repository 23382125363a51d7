assay_add_tests(fuzz SOURCES generate_test.cpp LIBRARIES assay::fuzz assay::built_in_ops)

add_executable(print_snippets print_snippets.cpp)
assay_configure_target(print_snippets)
target_link_libraries(print_snippets PRIVATE assay::fuzz assay::built_in_ops)

# Plain C, which also shows that the plug-in header needs nothing of assay's to be linked.
assay_add_plugin(unruly unruly.c)

assay_add_plugin(stateful stateful.c)
target_compile_definitions(stateful PRIVATE _GNU_SOURCE)
# With source lines, for the tests of stacks.
target_compile_options(stateful PRIVATE -g -O0 -fopenmp)
target_link_libraries(stateful PRIVATE OpenMP::OpenMP_CXX m pthread)
