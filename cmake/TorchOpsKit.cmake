# Makes the kit from which `import assay.torch_ops` builds the ops for the user's PyTorch. It is
# lib/assay/torch_ops, in the build tree and in the install component `torch_ops`:
#
#   include/      the binding's sources and the kernels' headers
#   others/       nlohmann/json.hpp, which PyTorch's headers include and pip's PyTorch lacks
#   kernels.o     the kernels, with all that they need but the C, C++ and OpenMP libraries
#   libstdc++.a   for the few functions that an old system's libstdc++.so lacks
#   kit.json      whether the kernels include CUDA's, and a digest of all the files
#
# With -P, this file is the step that writes the kit.

if(CMAKE_SCRIPT_MODE_FILE)
  set(in_kit WORKING_DIRECTORY ${KIT} COMMAND_ERROR_IS_FATAL ANY)
  # The compiler's own tools, since a machine with only conda's compiler has no others.
  foreach(tool nm objcopy)
    execute_process(COMMAND ${COMPILER} -print-prog-name=${tool} OUTPUT_VARIABLE ${tool}
      OUTPUT_STRIP_TRAILING_WHITESPACE)
  endforeach()
  file(REMOVE_RECURSE ${KIT})
  file(COPY ${HEADER_FOLDERS} DESTINATION ${KIT}/include
    FILES_MATCHING PATTERN *.hpp PATTERN library.cpp PATTERN kit EXCLUDE)
  file(COPY ${JSON_FOLDER}/ DESTINATION ${KIT}/others/nlohmann)

  # Only assay's own symbols stay global, so that our fmt cannot be mixed with PyTorch's, nor our
  # CUDA runtime with another. That needs the groups of inline functions dissolved.
  execute_process(COMMAND ${COMPILER} -r -nostdlib -o kernels.o -Wl,--force-group-allocation
    -Wl,--whole-archive ${ARCHIVES} -Wl,--no-whole-archive ${RUNTIMES} -lgcc ${in_kit})
  # Outside its group, a "unique" variable would clash with the binding's copy, and stay global.
  execute_process(COMMAND ${nm} kernels.o OUTPUT_VARIABLE symbols ${in_kit})
  string(REGEX MATCHALL " u [^\n]+" unique "${symbols}")
  list(TRANSFORM unique REPLACE " u " "--weaken-symbol=")
  execute_process(COMMAND ${objcopy} ${unique} --strip-debug kernels.o ${in_kit})
  execute_process(COMMAND ${objcopy} --wildcard --keep-global-symbol=_ZN5assay*
    --keep-global-symbol=_ZNK5assay* kernels.o ${in_kit})
  execute_process(COMMAND ${objcopy} --strip-debug --enable-deterministic-archives ${CXX_LIBRARY}
    libstdc++.a ${in_kit})

  file(GLOB_RECURSE files RELATIVE ${KIT} ${KIT}/*)
  execute_process(COMMAND ${CMAKE_COMMAND} -E sha256sum ${files} OUTPUT_VARIABLE digests
    ${in_kit})
  string(SHA256 digest "${digests}")
  file(WRITE ${KIT}/kit.json "{\"digest\": \"${digest}\", \"cuda\": ${CUDA}}\n")
  return()
endif()

if(ASSAY_SANITIZE)
  return()
endif()
execute_process(COMMAND ${CMAKE_CXX_COMPILER} -print-file-name=libstdc++.a
  OUTPUT_VARIABLE cxx_library OUTPUT_STRIP_TRAILING_WHITESPACE)
if(NOT CMAKE_CXX_COMPILER_ID STREQUAL GNU OR CMAKE_CXX_COMPILER_VERSION VERSION_LESS 12
    OR NOT IS_ABSOLUTE "${cxx_library}")
  message(NOTICE "assay: the kit for `import assay.torch_ops` is left out, because it needs "
    "g++ 12 or later with libstdc++.a.")
  return()
endif()
find_package(nlohmann_json 3.12 REQUIRED)
get_target_property(json_hints nlohmann_json::nlohmann_json INTERFACE_INCLUDE_DIRECTORIES)
find_path(json_folder json.hpp HINTS ${json_hints} PATH_SUFFIXES nlohmann REQUIRED NO_CACHE)

assay_add_library(kit_support kit/fmt.cpp kit/highway.cpp)
target_link_libraries(assay_kit_support PRIVATE fmt::fmt hwy::hwy)

set(kit ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/assay/torch_ops)
set(libraries assay_cpu assay_core assay_kit_support)
set(header_folders core/include/ optimized/cpu/include/ optimized/torch/)
set(runtimes)
set(cuda false)
if(TARGET assay::cuda)
  list(APPEND libraries assay_torch_cuda assay_cuda assay_cuda_host)
  list(APPEND header_folders optimized/cuda/include/)
  set(runtimes $<TARGET_FILE:CUDA::cudart_static>)
  set(cuda true)
endif()
list(TRANSFORM libraries REPLACE ".+" "$<TARGET_FILE:\\0>" OUTPUT_VARIABLE archives)
list(TRANSFORM header_folders PREPEND ${PROJECT_SOURCE_DIR}/)
# A new header is included by an old one, and the change to that one copies both.
list(TRANSFORM header_folders APPEND *.hpp OUTPUT_VARIABLE patterns)
file(GLOB_RECURSE headers ${patterns})

add_custom_command(OUTPUT ${kit}/kit.json
  COMMAND ${CMAKE_COMMAND} -DKIT=${kit} -DCOMPILER=${CMAKE_CXX_COMPILER}
    -DCXX_LIBRARY=${cxx_library} -DCUDA=${cuda} "-DARCHIVES=${archives}" "-DRUNTIMES=${runtimes}"
    "-DHEADER_FOLDERS=${header_folders}" -DJSON_FOLDER=${json_folder} -P ${CMAKE_CURRENT_LIST_FILE}
  DEPENDS ${libraries} ${headers} library.cpp ${CMAKE_CURRENT_LIST_FILE}
  VERBATIM)
add_custom_target(assay_torch_kit DEPENDS ${kit}/kit.json)
add_dependencies(assay_torch assay_torch_kit)

# Only the wheel has the Python package that uses the kit, so a plain install leaves it out.
install(DIRECTORY ${kit} DESTINATION lib/assay COMPONENT torch_ops EXCLUDE_FROM_ALL)
set(others ${cxx_library} $<TARGET_FILE:fmt::fmt> $<TARGET_FILE:hwy::hwy> ${json_folder}/json.hpp
  ${runtimes})
install(CODE "
  include([[${CMAKE_CURRENT_LIST_DIR}/Licences.cmake]])
  set(licences_folder lib/assay/torch_ops/licences)
  install_licences([[${others}]])" COMPONENT torch_ops EXCLUDE_FROM_ALL)
