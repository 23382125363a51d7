# Enables the CUDA language if there is a toolkit, and sets ASSAY_HAS_CUDA.

set(ASSAY_HAS_CUDA OFF)
if(NOT ASSAY_CUDA)
  return()
endif()

# nvcc would otherwise pick the system's compiler, whose C++ library may not be ours.
if(NOT CMAKE_CUDA_HOST_COMPILER)
  set(CMAKE_CUDA_HOST_COMPILER ${CMAKE_CXX_COMPILER} CACHE FILEPATH "The compiler that nvcc calls")
endif()
include(CheckLanguage)
check_language(CUDA)
if(NOT CMAKE_CUDA_COMPILER)
  message(NOTICE "assay: no working nvcc was found, so the CUDA kernels are left out.")
  return()
endif()

enable_language(CUDA)
if(CMAKE_CUDA_COMPILER_VERSION VERSION_LESS 12.5)
  message(NOTICE "assay: nvcc ${CMAKE_CUDA_COMPILER_VERSION} is older than 12.5, so the CUDA "
    "kernels are left out.")
  return()
endif()
find_package(CUDAToolkit REQUIRED)
if(CMAKE_VERSION VERSION_LESS 3.25.2)
  # This CMake version does not know the flag yet, and Debian 12 ships CMake 3.25.1.
  set(CMAKE_CUDA20_STANDARD_COMPILE_OPTION -std=c++20)
  set(CMAKE_CUDA20_EXTENSION_COMPILE_OPTION -std=c++20)
endif()
set(CMAKE_CUDA_STANDARD 20)
set(CMAKE_CUDA_STANDARD_REQUIRED ON)
set(CMAKE_CUDA_VISIBILITY_PRESET hidden)
set(ASSAY_HAS_CUDA ON)

set(ASSAY_CUDA_ARCHITECTURES "" CACHE STRING
  "The GPUs to build machine code for, such as 90 or 80,90. Empty means all that are supported")
string(REPLACE "," ";" assay_gpus "${ASSAY_CUDA_ARCHITECTURES}")
if(assay_gpus STREQUAL "")
  set(assay_gpus 80 90)
  if(CMAKE_CUDA_COMPILER_VERSION VERSION_GREATER_EQUAL 12.8)
    list(APPEND assay_gpus 100 120)
  endif()
endif()
foreach(gpu IN LISTS assay_gpus)
  if(NOT gpu MATCHES "^[0-9]+$" OR gpu LESS 80)
    message(FATAL_ERROR "ASSAY_CUDA_ARCHITECTURES has '${gpu}', but takes numbers from 80 on, such "
      "as 90 or 80,90.")
  endif()
endforeach()
list(TRANSFORM assay_gpus PREPEND sm_)
list(JOIN assay_gpus "," ASSAY_CUDA_CODE)

# assay_configure_cuda_target(TARGET) builds TARGET's .cu files for the supported GPUs.
function(assay_configure_cuda_target target)
  # One PTX serves all, which saves running the front end for each. Other GPUs compile it at load.
  set_target_properties(${target} PROPERTIES CUDA_ARCHITECTURES OFF)
  set(flags "SHELL:-gencode arch=compute_80,code=[${ASSAY_CUDA_CODE},compute_80]"
    -Xcompiler=-Wall,-Wextra -Xcompiler=-Wno-missing-field-initializers
    -Xptxas=-warn-spills,-warn-lmem-usage)
  if(ASSAY_WERROR)
    list(APPEND flags -Werror=all-warnings -Xptxas=-Werror)
  endif()
  target_compile_options(${target} PRIVATE "$<$<COMPILE_LANGUAGE:CUDA>:${flags}>")
endfunction()
