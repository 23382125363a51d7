# Packs the Python worker and its fault reporter into python_worker.inc, which host.cpp includes, so
# that the program needs no file beside it. With -P, this file is the step that packs.

if(CMAKE_SCRIPT_MODE_FILE)
  file(REMOVE_RECURSE python_worker)
  file(COPY ${CMAKE_CURRENT_LIST_DIR}/__main__.py ${PACKAGE} DESTINATION python_worker
    FILES_MATCHING PATTERN *.py PATTERN __pycache__ EXCLUDE)
  file(COPY_FILE ${REPORTER} python_worker/assay/worker/fault_reporter.so)
  execute_process(
    COMMAND ${CMAKE_COMMAND} -E tar cf ../python_worker.zip --format=zip --mtime=2000-01-01
      __main__.py assay
    WORKING_DIRECTORY python_worker COMMAND_ERROR_IS_FATAL ANY)
  file(READ python_worker.zip digits HEX)
  string(REGEX REPLACE "(..)" "0x\\1,\n" bytes ${digits})
  file(WRITE python_worker.inc ${bytes})
  return()
endif()

# Built without assay's flags: it runs in the user's interpreter, which has no sanitizer run-time.
add_library(assay_fault_reporter MODULE python/fault_reporter.c)
target_link_options(assay_fault_reporter PRIVATE -s)
set_target_properties(assay_fault_reporter PROPERTIES SKIP_BUILD_RPATH ON
  LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

# A glob with CONFIGURE_DEPENDS would be checked again on every call of ./assay. A new module is
# imported by an old one, and the change to that one packs both.
set(package ${PROJECT_SOURCE_DIR}/python/assay)
file(GLOB_RECURSE worker_sources ${package}/*.py)
list(APPEND worker_sources python/__main__.py)
add_custom_command(OUTPUT python_worker.inc
  COMMAND ${CMAKE_COMMAND} -DREPORTER=$<TARGET_FILE:assay_fault_reporter>
    -DPACKAGE=${package} -P ${CMAKE_CURRENT_LIST_FILE}
  DEPENDS assay_fault_reporter ${worker_sources} ${CMAKE_CURRENT_LIST_FILE}
  VERBATIM)
target_sources(assay_backends PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/python_worker.inc)
