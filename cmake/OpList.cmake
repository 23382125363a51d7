# assay_add_op_list(NAME FAMILY...) makes the library assay_NAME, which defines built_in_ops() as
# the ops of assay::ops::FAMILY::family() for each FAMILY.
function(assay_add_op_list name)
  set(declarations "")
  set(additions "")
  foreach(family IN LISTS ARGN)
    string(APPEND declarations "namespace ${family} {\nOpFamily family();\n}\n")
    string(APPEND additions "  set.add(${family}::family());\n")
  endforeach()
  file(CONFIGURE OUTPUT ${name}.cpp @ONLY CONTENT [[
#include "ops/built_in_ops.hpp"

namespace assay::ops {

@declarations@
OpSet built_in_ops() {
  OpSet set;
@additions@  return set;
}

}  // namespace assay::ops
]])
  assay_add_library(${name} ${CMAKE_CURRENT_BINARY_DIR}/${name}.cpp)
  target_compile_options(assay_${name} PRIVATE -O0)
  target_link_libraries(assay_${name} PUBLIC assay::ops)
endfunction()
