# The rules for `cmake --install` and CPack. docs/install.md shows the layout.

include(CMakePackageConfigHelpers)

# Always lib/ and not lib64/, which CMake on Debian does not search: the tree moves between systems.
set(package_folder lib/cmake/assay)
set(documents_folder share/doc/assay)

function(assay_export export)
  foreach(name IN LISTS ARGN)
    set_target_properties(assay_${name} PROPERTIES EXPORT_NAME ${name})
    install(TARGETS assay_${name} EXPORT ${export} COMPONENT kernels
      ARCHIVE DESTINATION lib INCLUDES DESTINATION include)
  endforeach()
  install(EXPORT ${export} NAMESPACE assay:: DESTINATION ${package_folder} COMPONENT kernels)
endfunction()

# `wheel` is only installed by name, because it repeats a part of `tool`.
set(wheel_options EXCLUDE_FROM_ALL)

# assay_bundle(COMPONENT CODE) runs CODE at install time, with the functions of Bundle.cmake.
function(assay_bundle component code)
  install(CODE "
    include([[${CMAKE_CURRENT_FUNCTION_LIST_DIR}/Bundle.cmake]])
    set(licences_folder ${documents_folder}/licences)
    ${code}" COMPONENT ${component} ${${component}_options})
endfunction()

# assay_install_binary(TARGET FOLDER RPATH COMPONENT...) leaves RPATH as the installed file's only
# search path. install(TARGETS) would reserve room for it with empty entries, and through those the
# program in the build tree would load libraries from the current folder.
function(assay_install_binary target folder rpath)
  set_property(TARGET ${target} APPEND PROPERTY BUILD_RPATH ${rpath})
  # Unlike RUNPATH, RPATH also serves the libraries' libraries and users' torch ops, and a foreign
  # LibTorch in LD_LIBRARY_PATH cannot override it.
  target_link_options(${target} PRIVATE LINKER:--disable-new-dtags)
  set(file "\$ENV{DESTDIR}\${CMAKE_INSTALL_PREFIX}/${folder}/$<TARGET_FILE_NAME:${target}>")
  foreach(component IN LISTS ARGN)
    set(options COMPONENT ${component} ${${component}_options})
    install(PROGRAMS $<TARGET_FILE:${target}> DESTINATION ${folder} ${options})
    install(CODE "file(RPATH_SET FILE \"${file}\" NEW_RPATH [[${rpath}]])" ${options})
  endforeach()
endfunction()

assay_export(assayTargets core reference cpu plugin)
install(DIRECTORY core/include/ reference/include/ optimized/cpu/include/
  DESTINATION include COMPONENT kernels)
if(TARGET assay::cuda)
  assay_export(assayCudaTargets cuda_host cuda)
  install(DIRECTORY optimized/cuda/include/ DESTINATION include COMPONENT kernels)
endif()

# Under assay/, so that it cannot replace another version in a shared prefix.
find_path(ASSAY_DLPACK_INCLUDE_DIR dlpack/dlpack.h HINTS ${dlpack_DIR}/../../../include)
if(ASSAY_DLPACK_INCLUDE_DIR)
  set(dlpack_header ${ASSAY_DLPACK_INCLUDE_DIR}/dlpack/dlpack.h)
  install(FILES ${dlpack_header} DESTINATION include/assay/dlpack COMPONENT kernels)
  assay_bundle(kernels "install_licences([[${dlpack_header}]])")
endif()

# A folder each, for these land on the search path of users' programs, which may have a LibTorch or
# a newer C++ library of their own.
foreach(library fmt::fmt hwy::hwy)
  get_target_property(type ${library} TYPE)
  if(type STREQUAL SHARED_LIBRARY)
    assay_bundle(kernels "bundle_files(lib/assay/kernels [[$<TARGET_SONAME_FILE:${library}>]])")
  elseif(type STREQUAL STATIC_LIBRARY)
    assay_bundle(kernels "bundle_files(lib/assay/kernels [[$<TARGET_FILE:${library}>]])")
  endif()
endforeach()
execute_process(COMMAND ${CMAKE_CXX_COMPILER} -print-file-name=libstdc++.so.6
  OUTPUT_VARIABLE cxx_library OUTPUT_STRIP_TRAILING_WHITESPACE)
if(EXISTS "${cxx_library}")
  assay_bundle(kernels "bundle_files(lib/assay/cxx [[${cxx_library}]])")
endif()

configure_package_config_file(cmake/assayConfig.cmake.in assayConfig.cmake
  INSTALL_DESTINATION ${package_folder} NO_SET_AND_CHECK_MACRO)
write_basic_package_version_file(assayConfigVersion.cmake COMPATIBILITY SameMajorVersion)
install(FILES ${PROJECT_BINARY_DIR}/assayConfig.cmake ${PROJECT_BINARY_DIR}/assayConfigVersion.cmake
  DESTINATION ${package_folder} COMPONENT kernels)

if(ASSAY_BUILD_TOOL)
  assay_install_binary(assay bin $ORIGIN/../lib/assay/tool tool wheel)
  assay_install_binary(assay_torch lib $ORIGIN/assay/tool tool)
  set(program "[[${LibTorch_LIBRARY_DIR}]] [[$<TARGET_FILE:assay>]]")
  assay_bundle(tool "find_tool_libraries(${program} [[$<TARGET_FILE:assay_torch>]])
    bundle_files(lib/assay/tool \${tool_libraries})")
  # The wheel fetches its libraries, so scripts/wheel_hook.py needs only their names.
  assay_bundle(wheel "find_tool_libraries(${program})
    list(JOIN tool_libraries \"\\n\" lines)
    file(WRITE \${CMAKE_INSTALL_PREFIX}/libraries.txt \${lines})")

  # Code of these is compiled into the program.
  set(compiled_in ${cxx_library} ${LibTorch_CPU_LIBRARY})
  foreach(header CLI/CLI.hpp benchmark/benchmark.h boost/version.hpp dlpack/dlpack.h dnnl.hpp
      fmt/format.h hwy/highway.h nlohmann/json.hpp pugixml.hpp rapidcheck.h toml++/toml.h)
    find_file(path_of_${header} ${header} NO_CACHE)
    if(path_of_${header})
      list(APPEND compiled_in ${path_of_${header}})
    endif()
  endforeach()
  if(TARGET assay::cuda)
    list(APPEND compiled_in $<TARGET_FILE:CUDA::cudart_static>)
  endif()
  list(JOIN compiled_in "]] [[" compiled_in)
  foreach(component tool wheel)
    assay_bundle(${component} "install_licences([[${compiled_in}]])")
  endforeach()

  install(FILES README.md DESTINATION ${documents_folder} COMPONENT tool)
  install(DIRECTORY docs examples DESTINATION ${documents_folder} COMPONENT tool
    USE_SOURCE_PERMISSIONS PATTERN __pycache__ EXCLUDE PATTERN build EXCLUDE)
endif()

if(PROJECT_IS_TOP_LEVEL)
  set(CPACK_GENERATOR TGZ)
  set(CPACK_SYSTEM_NAME linux-${CMAKE_SYSTEM_PROCESSOR})
  set(CPACK_SOURCE_GENERATOR "")
  include(CPack)
endif()
