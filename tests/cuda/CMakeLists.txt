assay_add_tests(cuda SOURCES faults_test.cpp launches_test.cpp sectors_test.cpp
  LIBRARIES assay::cuda_sim assay::built_in_ops)
# The faulty kernels are written as the real ones are.
target_include_directories(cuda_tests PRIVATE ${PROJECT_SOURCE_DIR}/optimized/cuda)
