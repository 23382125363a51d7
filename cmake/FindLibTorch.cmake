# Defines LibTorch::LibTorch, and LibTorch::CUDA, which is empty for a LibTorch without CUDA.
#
# It takes the PyTorch of the interpreter LibTorch_PYTHON if that is set. Otherwise it searches
# CMAKE_PREFIX_PATH for a conda environment, an unpacked LibTorch or pip's `torch` folder, and last
# asks python3. TorchConfig.cmake is not used, because it demands the development files of
# LibTorch's own dependencies.

set(LibTorch_PYTHON "" CACHE STRING "A Python interpreter whose PyTorch to build against")

function(libtorch_find)
  find_path(LibTorch_INCLUDE_DIR ATen/ATen.h PATH_SUFFIXES include ${ARGN})
  find_library(LibTorch_CPU_LIBRARY torch_cpu PATH_SUFFIXES lib ${ARGN})
  find_library(LibTorch_C10_LIBRARY c10 PATH_SUFFIXES lib ${ARGN})
endfunction()

function(libtorch_find_in_python python)
  execute_process(
    COMMAND ${python} -c "import importlib.util as u; print(u.find_spec('torch').origin)"
    OUTPUT_VARIABLE origin OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET RESULT_VARIABLE failed)
  if(NOT failed)
    cmake_path(GET origin PARENT_PATH package)
    libtorch_find(PATHS ${package} NO_DEFAULT_PATH)
  endif()
endfunction()

if(NOT LibTorch_PYTHON STREQUAL "${LibTorch_LAST_PYTHON}")
  foreach(libtorch_part INCLUDE_DIR CPU_LIBRARY C10_LIBRARY CUDA_LIBRARY)
    unset(LibTorch_${libtorch_part} CACHE)
  endforeach()
  set(LibTorch_LAST_PYTHON "${LibTorch_PYTHON}" CACHE INTERNAL "")
endif()

if(LibTorch_PYTHON)
  libtorch_find_in_python(${LibTorch_PYTHON})
  set(libtorch_advice "'${LibTorch_PYTHON}' is not a Python interpreter that has PyTorch.")
else()
  libtorch_find()
  if(NOT LibTorch_CPU_LIBRARY)
    libtorch_find_in_python(python3)
  endif()
  set(libtorch_advice "Set LibTorch_PYTHON to an interpreter that has PyTorch, or add LibTorch to \
CMAKE_PREFIX_PATH. -DASSAY_BUILD_TOOL=OFF builds only the kernels, which need neither.")
endif()

include(FindPackageHandleStandardArgs)
find_package_handle_standard_args(LibTorch
  REQUIRED_VARS LibTorch_CPU_LIBRARY LibTorch_C10_LIBRARY LibTorch_INCLUDE_DIR
  REASON_FAILURE_MESSAGE "${libtorch_advice}")

if(NOT LibTorch_FOUND OR TARGET LibTorch::LibTorch)
  return()
endif()
cmake_path(GET LibTorch_CPU_LIBRARY PARENT_PATH LibTorch_LIBRARY_DIR)

# PyTorch's own builds carry headers of fmt and oneDNN without their libraries. Those would hide the
# versions that assay links, so only LibTorch's folders are put on the include path.
set(libtorch_headers ${LibTorch_INCLUDE_DIR})
if(EXISTS ${LibTorch_INCLUDE_DIR}/fmt AND NOT EXISTS ${LibTorch_LIBRARY_DIR}/cmake/fmt)
  # Named after its source, so that a change of PyTorch changes the compile commands.
  string(MD5 libtorch_digest ${LibTorch_INCLUDE_DIR})
  set(libtorch_headers ${PROJECT_BINARY_DIR}/libtorch-${libtorch_digest})
  file(MAKE_DIRECTORY ${libtorch_headers})
  foreach(libtorch_part ATen c10 caffe2 torch)
    file(CREATE_LINK ${LibTorch_INCLUDE_DIR}/${libtorch_part} ${libtorch_headers}/${libtorch_part}
      SYMBOLIC)
  endforeach()
  # Its OpenMP has the same name as the compiler's, and is the one that a process gets.
  if(EXISTS ${LibTorch_LIBRARY_DIR}/libgomp.so.1 AND TARGET OpenMP::OpenMP_CXX)
    set_target_properties(OpenMP::OpenMP_CXX PROPERTIES
      INTERFACE_LINK_LIBRARIES ${LibTorch_LIBRARY_DIR}/libgomp.so.1)
  endif()
endif()

add_library(LibTorch::LibTorch INTERFACE IMPORTED)
target_include_directories(LibTorch::LibTorch INTERFACE
  ${libtorch_headers} ${libtorch_headers}/torch/csrc/api/include)
target_link_libraries(LibTorch::LibTorch INTERFACE ${LibTorch_CPU_LIBRARY} ${LibTorch_C10_LIBRARY})

add_library(LibTorch::CUDA INTERFACE IMPORTED)
find_library(LibTorch_CUDA_LIBRARY torch_cuda PATHS ${LibTorch_LIBRARY_DIR} NO_DEFAULT_PATH)
if(LibTorch_CUDA_LIBRARY)
  # No code refers to a symbol of this library. It must still be linked, because it registers its
  # kernels as it loads.
  target_link_libraries(LibTorch::CUDA INTERFACE
    -Wl,--push-state,--no-as-needed ${LibTorch_CUDA_LIBRARY} -Wl,--pop-state)
endif()
