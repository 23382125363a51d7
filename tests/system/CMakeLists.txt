assay_add_tests(system SOURCES command_test.cpp files_test.cpp limits_test.cpp
  memory_test.cpp text_test.cpp worker_test.cpp
  LIBRARIES assay::system)
assay_unify_folders(system_tests)
