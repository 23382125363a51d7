# Not assay_add_plugin: they must not see today's header.
foreach(version version_1 version_2)
  add_library(${version}_plugin MODULE ${version}/plugin/plugin.c)
  assay_configure_target(${version}_plugin)
  target_link_libraries(${version}_plugin PRIVATE dlpack::dlpack)
endforeach()
