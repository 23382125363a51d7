# Not assay_add_plugin: it must not see today's header.
add_library(version_1_plugin MODULE version_1/plugin/plugin.c)
assay_configure_target(version_1_plugin)
target_link_libraries(version_1_plugin PRIVATE dlpack::dlpack)
