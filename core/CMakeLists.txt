assay_add_library(core
  src/checks.cpp
  src/dims.cpp
  src/dtype.cpp
  src/reduction.cpp
  src/ops/batch_index_select.cpp
  src/ops/broadcasted_reduce.cpp
  src/ops/embedding_bag.cpp
  src/ops/group_index_select.cpp
  src/ops/reduce.cpp
  src/ops/softmax.cpp)
target_include_directories(assay_core PUBLIC include PRIVATE src)
target_link_libraries(assay_core PRIVATE fmt::fmt)
