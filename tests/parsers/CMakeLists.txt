assay_add_tests(parsers SOURCES parser_target.cpp parsers_test.cpp LIBRARIES assay::built_in_ops)
target_compile_definitions(parsers_tests PRIVATE
  ASSAY_PARSER_INPUTS="${CMAKE_CURRENT_SOURCE_DIR}/inputs.txt")
