# Turns the Python worker and its native library into python_worker.inc and python_native.inc, which
# host.cpp includes, so that the program needs no file beside it. With -P, this file is that step.

set(packed_folders catalogue formats recorder worker)

if(CMAKE_SCRIPT_MODE_FILE)
  function(write_bytes source target)
    file(READ ${source} digits HEX)
    string(REGEX REPLACE "(..)" "0x\\1,\n" bytes ${digits})
    file(WRITE ${target} ${bytes})
  endfunction()

  file(REMOVE_RECURSE python_worker)
  file(COPY ${CMAKE_CURRENT_LIST_DIR}/__main__.py DESTINATION python_worker)
  list(TRANSFORM packed_folders PREPEND ${PACKAGE}/)
  file(COPY ${PACKAGE}/__init__.py ${PACKAGE}/declaration.py ${packed_folders}
    DESTINATION python_worker/assay FILES_MATCHING PATTERN *.py PATTERN __pycache__ EXCLUDE)
  execute_process(
    COMMAND ${CMAKE_COMMAND} -E tar cf ../python_worker.zip --format=zip --mtime=2000-01-01
      __main__.py assay
    WORKING_DIRECTORY python_worker COMMAND_ERROR_IS_FATAL ANY)
  write_bytes(python_worker.zip python_worker.inc)
  write_bytes(${NATIVE} python_native.inc)
  return()
endif()

# Built without assay's flags: it runs in the user's interpreter, which has no sanitizer run-time.
add_library(assay_python_native MODULE python/native/allocators.c python/native/fault_reporter.c
  python/native/float_mode.c python/native/guarded_blocks.c)
target_compile_definitions(assay_python_native PRIVATE _GNU_SOURCE)
target_compile_options(assay_python_native PRIVATE -O2)
target_link_libraries(assay_python_native PRIVATE m pthread ${CMAKE_DL_LIBS})
target_link_options(assay_python_native PRIVATE -s LINKER:-Bsymbolic)
set_target_properties(assay_python_native PROPERTIES SKIP_BUILD_RPATH ON
  LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

# A glob with CONFIGURE_DEPENDS would be checked again on every call of ./assay. A new module is
# imported by an old one, and the change to that one packs both.
set(package ${PROJECT_SOURCE_DIR}/python/assay)
list(TRANSFORM packed_folders REPLACE .+ ${package}/\\0/*.py)
file(GLOB_RECURSE worker_sources ${packed_folders})
list(APPEND worker_sources python/__main__.py ${package}/__init__.py ${package}/declaration.py)
add_custom_command(OUTPUT python_worker.inc python_native.inc
  COMMAND ${CMAKE_COMMAND} -DNATIVE=$<TARGET_FILE:assay_python_native>
    -DPACKAGE=${package} -P ${CMAKE_CURRENT_LIST_FILE}
  DEPENDS assay_python_native ${worker_sources} ${CMAKE_CURRENT_LIST_FILE}
  VERBATIM)
target_sources(assay_backends PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/python_worker.inc)
