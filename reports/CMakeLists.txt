add_library(assay_report_model INTERFACE)
add_library(assay::report_model ALIAS assay_report_model)
target_include_directories(assay_report_model INTERFACE ${PROJECT_SOURCE_DIR})

find_package(nlohmann_json 3.12 REQUIRED)
find_package(pugixml 1.15 REQUIRED)

file(READ html/style.css style)
configure_file(html/style.hpp.in style.hpp @ONLY)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS html/style.css)

assay_add_library(reports
  content/bench_section.cpp
  content/coverage_map.cpp
  content/document.cpp
  content/failures.cpp
  content/fuzz_section.cpp
  content/gate_section.cpp
  content/grade_section.cpp
  content/history_section.cpp
  files.cpp
  grades.cpp
  html/charts.cpp
  html/page.cpp
  json/json.cpp
  junit.cpp
  known_draft.cpp
  markdown.cpp
  merge/combine_fuzz.cpp
  merge/combine_rows.cpp
  merge/inputs.cpp
  merge/join.cpp
  merge/night_builder.cpp
  merge/nights.cpp
  steps.cpp
  terminal.cpp
  text/phrases.cpp
  text/printable.cpp
  verdict.cpp)
target_include_directories(assay_reports PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(assay_reports
  PUBLIC assay::report_model
  PRIVATE fmt::fmt nlohmann_json::nlohmann_json pugixml::pugixml)

# As one unit these files compile three times faster. The JSON code stays apart and builds beside
# them. Both are optimised, since a year of nights is hundreds of megabytes.
assay_unify_folders(assay_reports)
set_source_files_properties(json/json.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
