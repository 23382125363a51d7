add_library(assay_report_model INTERFACE)
add_library(assay::report_model ALIAS assay_report_model)
target_include_directories(assay_report_model INTERFACE ${PROJECT_SOURCE_DIR})

find_package(nlohmann_json 3.12 REQUIRED)

assay_add_library(reports
  content/bench_section.cpp
  content/coverage_map.cpp
  content/document.cpp
  content/failures.cpp
  content/fuzz_section.cpp
  content/gate_section.cpp
  files.cpp
  json/json.cpp
  terminal.cpp
  text/phrases.cpp
  text/printable.cpp
  verdict.cpp)
target_link_libraries(assay_reports
  PUBLIC assay::report_model
  PRIVATE fmt::fmt nlohmann_json::nlohmann_json)
# A report is written once per run, and optimising this code would slow every first build.
target_compile_options(assay_reports PRIVATE -O0)
