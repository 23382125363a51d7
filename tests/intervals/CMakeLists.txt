# The evaluator behind a C interface, which probe.py loads with ctypes.
find_package(nlohmann_json 3.12 REQUIRED)
add_library(interval_probe MODULE probe.cpp norm_probe.cpp
  ${PROJECT_SOURCE_DIR}/ops/norms/formulas.cpp)
assay_unify_folders(interval_probe)
assay_configure_target(interval_probe)
target_link_libraries(interval_probe PRIVATE assay::intervals nlohmann_json::nlohmann_json)
