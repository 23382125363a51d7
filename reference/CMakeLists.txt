assay_add_library(reference
  batch_index_select.cpp
  broadcasted_reduce.cpp
  embedding_bag.cpp
  group_index_select.cpp
  norm.cpp
  reduce.cpp
  softmax.cpp
  table_bags.cpp
  wide.cpp)
assay_unify_folders(assay_reference)
assay_publish_headers(assay_reference)
target_link_libraries(assay_reference PUBLIC assay::core)
