target_sources(assay_cpu PRIVATE
  forward.cpp
  gradients.cpp
  pool_rows.cpp
  row_block.cpp
  sorted_lookups.cpp
  step_rows.cpp)
