target_sources(assay_cpu PRIVATE
  add_rows.cpp
  bag_list.cpp
  batch_index_select.cpp
  concatenate.cpp
  copy_rows.cpp
  dot_bags.cpp
  embedding_bag.cpp
  embedding_bag_backward.cpp
  group_index_select.cpp
  lists.cpp
  long_bag.cpp
  max_bags.cpp
  pool.cpp
  scatter.cpp
  selection.cpp
  sum_bags.cpp)
# On a cached table, where a loop happens to lie in a cache line moves its speed by a tenth.
set_source_files_properties(sum_bags.cpp TARGET_DIRECTORY assay_cpu
  PROPERTIES COMPILE_OPTIONS -falign-loops=64)
