find_package(Boost 1.86 CONFIG REQUIRED COMPONENTS process)

assay_add_library(system
  cgroup.cpp
  channel.cpp
  command.cpp
  descendants.cpp
  files.cpp
  interrupt.cpp
  machine.cpp
  memory_limits.cpp
  shared_memory.cpp
  shared_regions.cpp
  subprocess.cpp
  suggestions.cpp
  text.cpp
  threads.cpp
  worker.cpp)
target_include_directories(assay_system PUBLIC ${PROJECT_SOURCE_DIR})
target_link_libraries(assay_system PUBLIC fmt::fmt PRIVATE Boost::process)
assay_unify_folders(assay_system)
# Boost.Asio is slow to optimise, and starting a process takes far longer than this code does.
set_source_files_properties(subprocess.cpp PROPERTIES COMPILE_OPTIONS -O0)
