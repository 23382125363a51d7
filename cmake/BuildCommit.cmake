# assay_add_build_commit(TARGET) gives TARGET the header build_commit.hpp. It is remade when HEAD
# moves and not on every build, so that an up-to-date build has nothing to do.

# With an explicit path, git does not pick up a repository that encloses an unpacked source archive,
# and does not refuse a checkout that belongs to another user.
set(assay_rev_parse git --git-dir=.git rev-parse)

if(CMAKE_SCRIPT_MODE_FILE)
  execute_process(COMMAND ${assay_rev_parse} --short=12 HEAD
    OUTPUT_VARIABLE commit OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET RESULT_VARIABLE failed)
  if(failed)
    set(commit unknown)
  endif()
  file(WRITE ${header} "#pragma once\ninline constexpr const char* kBuildCommit = \"${commit}\";\n")
  return()
endif()

function(assay_add_build_commit target)
  execute_process(COMMAND ${assay_rev_parse} --path-format=absolute --git-path logs/HEAD
    WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}
    OUTPUT_VARIABLE head_log OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
  if(NOT EXISTS "${head_log}")
    set(head_log)
  endif()
  set(header ${CMAKE_CURRENT_BINARY_DIR}/build_commit.hpp)
  add_custom_command(OUTPUT ${header}
    COMMAND ${CMAKE_COMMAND} -Dheader=${header} -P ${CMAKE_CURRENT_FUNCTION_LIST_FILE}
    DEPENDS ${head_log}
    WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}
    VERBATIM)
  target_sources(${target} PRIVATE ${header})
  target_include_directories(${target} PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
endfunction()
