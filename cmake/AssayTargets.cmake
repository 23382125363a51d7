# Settings that all of assay's targets share.

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
# libassay_torch.so and a plug-in may each hold their own build of the kernels in one process.
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)

function(assay_configure_target target)
  # Ops are built with designated initialisers that leave optional members out.
  set(flags -Wall -Wextra -Wpedantic -Wno-missing-field-initializers)
  if(ASSAY_WERROR)
    list(APPEND flags -Werror)
  endif()
  cmake_path(RELATIVE_PATH CMAKE_CURRENT_SOURCE_DIR BASE_DIRECTORY ${PROJECT_SOURCE_DIR}
    OUTPUT_VARIABLE folder)
  # Without these flags, the rest of the program comes from the release build's compiler cache.
  if(ASSAY_SANITIZE AND (ASSAY_SANITIZE_TOOL OR folder MATCHES "^(core|reference|optimized)"))
    list(APPEND flags -fsanitize=address,undefined -fno-sanitize-recover=all -O1 -g1 -UNDEBUG
      -fno-var-tracking -fno-omit-frame-pointer --param=asan-instrumentation-with-call-threshold=0)
    target_link_options(${target} PUBLIC -fsanitize=address,undefined)
  endif()
  target_compile_options(${target} PRIVATE "$<$<COMPILE_LANGUAGE:C,CXX>:${flags}>")
endfunction()

# assay_unify_folders(TARGET [FOLDER...]) compiles the sources of each FOLDER as one unit, or all of
# them if none is named. Most of the build's time goes into headers that a folder's files share,
# LibTorch's above all. A file with flags of its own stays apart.
function(assay_unify_folders target)
  if(NOT ARGN)
    set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
    return()
  endif()
  foreach(folder IN LISTS ARGN)
    assay_unify_folders_as(${target} ${folder} ${folder})
  endforeach()
endfunction()

# assay_unify_folders_as(TARGET UNIT FOLDER...) compiles the sources of all the FOLDERs as one unit.
function(assay_unify_folders_as target unit)
  set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
  get_target_property(sources ${target} SOURCES)
  foreach(source IN LISTS sources)
    cmake_path(GET source PARENT_PATH folder)
    if(NOT folder)
      set(folder top)
    endif()
    if(folder IN_LIST ARGN)
      set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${unit})
    endif()
  endforeach()
endfunction()

# assay_unify_kernels(UNIT SOURCE...) writes UNIT, which includes each .cu SOURCE. CMake's own unity
# builds take no CUDA before 3.31, and cannot compile one file in two languages.
function(assay_unify_kernels unit)
  list(TRANSFORM ARGN REPLACE ".+" "#include \"\\0\"\n")
  string(JOIN "" includes ${ARGN})
  file(CONFIGURE OUTPUT ${unit} CONTENT "${includes}" @ONLY)
endfunction()

# assay_add_library(NAME SOURCE...) makes the static library assay_NAME, also called assay::NAME.
function(assay_add_library name)
  add_library(assay_${name} STATIC ${ARGN})
  add_library(assay::${name} ALIAS assay_${name})
  target_compile_features(assay_${name} PUBLIC cxx_std_20)
  assay_configure_target(assay_${name})
endfunction()

# assay_publish_headers(TARGET) gives TARGET's users the headers in this folder's include/.
function(assay_publish_headers target)
  target_include_directories(${target} PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>)
endfunction()

# assay_add_plugin(NAME SOURCE...) makes libNAME.so, for `--kernel plugin:`.
function(assay_add_plugin name)
  add_library(${name} MODULE ${ARGN})
  assay_configure_target(${name})
  target_link_libraries(${name} PRIVATE assay::plugin)
endfunction()
