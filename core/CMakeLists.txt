assay_add_library(core
  src/checks.cpp
  src/dims.cpp
  src/dtype.cpp
  src/float8.cpp
  src/reduction.cpp
  src/ops/batch_index_select.cpp
  src/ops/broadcasted_reduce.cpp
  src/ops/embedding_bag.cpp
  src/ops/group_index_select.cpp
  src/ops/norm.cpp
  src/ops/reduce.cpp
  src/ops/softmax.cpp
  src/ops/table_bags.cpp)
assay_unify_folders(assay_core src src/ops)
assay_publish_headers(assay_core)
target_include_directories(assay_core PRIVATE src)
target_link_libraries(assay_core PRIVATE $<BUILD_INTERFACE:fmt::fmt>)

# All that a plug-in needs. The installed package has DLPack's header beside plugin.h.
add_library(assay_plugin INTERFACE)
add_library(assay::plugin ALIAS assay_plugin)
target_include_directories(assay_plugin INTERFACE
  $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>)
target_link_libraries(assay_plugin INTERFACE
  $<BUILD_INTERFACE:$<TARGET_NAME_IF_EXISTS:dlpack::dlpack>>)
