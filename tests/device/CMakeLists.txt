add_subdirectory(mock)

assay_add_tests(deferred_errors
  SOURCES deferred_errors_test.cpp ${PROJECT_SOURCE_DIR}/optimized/torch/cuda/deferred_errors.cpp
  LIBRARIES mock_cuda)

assay_add_plugin(planted_on_gpu planted.cu)
assay_configure_cuda_target(planted_on_gpu)
assay_add_plugin(two_devices two_devices.c)
