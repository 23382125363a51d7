target_sources(assay_cpu PRIVATE
  forward.cpp
  gradients.cpp
  list_addresses.cpp
  pool_rows.cpp
  row_block.cpp
  row_stepper.cpp
  sorted_lookups.cpp
  step_rows.cpp)
