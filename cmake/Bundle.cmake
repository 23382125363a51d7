# Copies other projects' libraries into the installed tree. It runs at install time.

cmake_policy(VERSION 3.25...4.4)
include(${CMAKE_CURRENT_LIST_DIR}/Licences.cmake)

# bundle_files(FOLDER FILE...) keeps links as links. conda's libgomp.so.1 is one to libomp.so, and
# two copies would be two thread pools.
function(bundle_files folder)
  file(INSTALL ${ARGN} DESTINATION ${CMAKE_INSTALL_PREFIX}/${folder} FOLLOW_SYMLINK_CHAIN
    MESSAGE_NEVER)
  install_licences(${ARGN})
  set(CMAKE_INSTALL_MANIFEST_FILES ${CMAKE_INSTALL_MANIFEST_FILES} PARENT_SCOPE)
endfunction()

# find_tool_libraries(LIBTORCH_FOLDER PROGRAM [MODULE...]) sets `tool_libraries` to all that they load.
function(find_tool_libraries libtorch_folder program)
  # assay needs nothing of it, but users' torch ops are linked to it.
  file(GLOB umbrella ${libtorch_folder}/libtorch.so)
  file(GET_RUNTIME_DEPENDENCIES EXECUTABLES ${program} MODULES ${ARGN} LIBRARIES ${umbrella}
    RESOLVED_DEPENDENCIES_VAR libraries CONFLICTING_DEPENDENCIES_PREFIX rivals
    # glibc must match the machine's loader, and these two NVIDIA libraries must match its driver.
    PRE_EXCLUDE_REGEXES "^ld-linux" "^lib(c|dl|m|mvec|pthread|resolv|rt|util|cuda|nvidia-ml)\\.so")

  # Of two files with one name, the program loads LibTorch's, and the system's only as a last resort.
  foreach(name IN LISTS rivals_FILENAMES)
    file(GLOB choices ${libtorch_folder}/${name})
    set(own ${rivals_${name}})
    list(FILTER own EXCLUDE REGEX "^(/usr)?/lib")
    list(APPEND choices ${own} ${rivals_${name}})
    list(GET choices 0 choice)
    list(APPEND libraries ${choice})
  endforeach()

  # MKL opens the code for the CPU at hand on its first call, from its own folder.
  set(cpu_code)
  foreach(library IN LISTS libraries)
    if(library MATCHES "^(.*)/libmkl_core\\.so")
      file(GLOB cpu_code ${CMAKE_MATCH_1}/libmkl_*)
      list(FILTER cpu_code INCLUDE REGEX "/libmkl_(vml_.*|def|mc[0-9]*|avx[0-9]*)\\.so[.0-9]*$")
    endif()
  endforeach()

  set(tool_libraries ${libraries} ${umbrella} ${cpu_code} PARENT_SCOPE)
endfunction()
