# They link the model alone, with no LibTorch, back end or shipped op.
assay_add_tests(harness
  SOURCES case_test.cpp dtype_test.cpp edit_test.cpp judge_test.cpp known_test.cpp memory_test.cpp
    registry_test.cpp
  LIBRARIES assay::harness)
assay_unify_folders(harness_tests)
