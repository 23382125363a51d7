# Plug-ins that test the fuzzer: it must flag every kernel in zoo_faulty and none in zoo_right.

add_library(zoo_kit OBJECT
  kit/bag_ops.cpp
  kit/call.cpp
  kit/catalog.cpp
  kit/norm_ops.cpp
  kit/plain_steps.cpp
  kit/select_ops.cpp
  kit/slice_ops.cpp
  kit/table_ops.cpp)
target_include_directories(zoo_kit PUBLIC .)
target_link_libraries(zoo_kit PUBLIC assay::core dlpack::dlpack OpenMP::OpenMP_CXX)
# Without contraction, a kernel fuses a multiply and an add only where it says so.
target_compile_options(zoo_kit PUBLIC -O1 -ffp-contract=off)
assay_configure_target(zoo_kit)
assay_unify_folders(zoo_kit)

add_library(zoo_right MODULE right.cpp)
add_library(zoo_faulty MODULE
  faulty/arguments.cpp
  faulty/layout.cpp
  faulty/memory.cpp
  faulty/norms.cpp
  faulty/precision.cpp
  faulty/sizes.cpp
  faulty/special_values.cpp
  faulty/state.cpp
  faulty/tables.cpp)
foreach(plugin zoo_right zoo_faulty)
  target_link_libraries(${plugin} PRIVATE zoo_kit)
  assay_configure_target(${plugin})
endforeach()
