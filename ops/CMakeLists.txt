include(OpList)
find_package(nlohmann_json 3.12 REQUIRED)

assay_add_library(ops)
target_link_libraries(assay_ops PUBLIC assay::backends PRIVATE assay::reference LibTorch::LibTorch)

# add_sources(FOLDER SOURCE...) puts sources of one kind from all folders into one unity file,
# so that LibTorch's headers are parsed only once.
function(add_sources folder)
  foreach(source IN LISTS ARGN)
    string(REGEX MATCH "(axes|bounds|generator|workloads)\\.cpp$" kind ${source})
    if(NOT kind)
      set(CMAKE_MATCH_1 definitions)
    endif()
    target_sources(assay_ops PRIVATE ${folder}/${source})
    set_source_files_properties(${folder}/${source} PROPERTIES UNITY_GROUP ${CMAKE_MATCH_1})
  endforeach()
endfunction()
set_target_properties(assay_ops PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)

# add_family(FOLDER SOURCE...) also lists assay::ops::FOLDER::family() in built_in_ops().
macro(add_family folder)
  add_sources(${folder} ${ARGN})
  list(APPEND ASSAY_OP_FAMILIES ${folder})
endmacro()

add_sources(common aten_op.cpp core_op.cpp slice_bounds.cpp slice_generator.cpp sliced_dims.cpp
  workloads.cpp)
add_family(embedding_bag bounds.cpp generator.cpp op.cpp oracle.cpp workloads.cpp)
add_family(reduce bounds.cpp generator.cpp op.cpp oracle.cpp workloads.cpp)
add_family(broadcasted_reduce bounds.cpp generator.cpp op.cpp oracle.cpp workloads.cpp)
add_family(softmax autograd_bounds.cpp bounds.cpp generator.cpp op.cpp oracle.cpp workloads.cpp)
add_family(index_select batch_generator.cpp batch_op.cpp bounds.cpp group_generator.cpp group_op.cpp
  op.cpp oracle.cpp table_generator.cpp workloads.cpp)
add_family(norms baseline.cpp bounds.cpp formulas.cpp op.cpp workloads.cpp)
add_family(table_bags axes.cpp bounds.cpp generator.cpp op.cpp oracle.cpp workloads.cpp)

add_subdirectory(intervals)
set(declared axes.cpp declared_op.cpp define.cpp generator.cpp oracle.cpp probes.cpp problem_op.cpp
  requests.cpp signature.cpp signature_parser.cpp sizes.cpp values.cpp workloads.cpp)
list(TRANSFORM declared PREPEND declared/)
target_sources(assay_ops PRIVATE ${declared})
# The norms are built on the code of declared ops, and share its headers.
set_source_files_properties(${declared} norms/formulas.cpp norms/op.cpp norms/baseline.cpp
  PROPERTIES UNITY_GROUP declared)
# A unit of its own, so that a change to the catalogue rebuilds little.
target_sources(assay_ops PRIVATE declared/catalogue.cpp)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS declared/catalogue.jsonl)
file(READ declared/catalogue.jsonl catalogue)
file(CONFIGURE OUTPUT catalogue.inc CONTENT "R\"json(@catalogue@)json\"\n" @ONLY)
target_include_directories(assay_ops PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(assay_ops PRIVATE assay::intervals nlohmann_json::nlohmann_json)

assay_add_op_list(built_in_ops ${ASSAY_OP_FAMILIES})
set(ASSAY_OP_FAMILIES ${ASSAY_OP_FAMILIES} PARENT_SCOPE)
