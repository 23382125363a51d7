assay_add_tests(semantics
  SOURCES
    bad_input_test.cpp
    embedding_bag_test.cpp
    float16_test.cpp
    index_select_test.cpp
    kernels.cpp
    norm_test.cpp
    reduce_test.cpp
    softmax_test.cpp
    table_bags_test.cpp
    tensor.cpp
  LIBRARIES assay::cpu assay::reference)
assay_unify_folders(semantics_tests)
# It imports the names of Reduction, and its neighbours those of BagMode.
set_source_files_properties(reduce_test.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

if(TARGET assay::cuda_sim)
  target_link_libraries(semantics_tests PRIVATE assay::cuda_sim)
  set_source_files_properties(kernels.cpp PROPERTIES COMPILE_DEFINITIONS ASSAY_HAS_SIMULATOR)
endif()
