# A project of its own that uses assay's kernels, with no LibTorch. It takes an installed assay, or
# builds the kernels from a git repository:
#   cmake -S . -B build -DCMAKE_PREFIX_PATH=PREFIX
#   cmake -S . -B build -DASSAY_GIT_URL=URL -DASSAY_GIT_TAG=main
cmake_minimum_required(VERSION 3.25)
project(consumer LANGUAGES C CXX)

if(ASSAY_GIT_URL)
  include(FetchContent)
  FetchContent_Declare(assay GIT_REPOSITORY ${ASSAY_GIT_URL} GIT_TAG ${ASSAY_GIT_TAG})
  FetchContent_MakeAvailable(assay)
else()
  find_package(assay 0.1 REQUIRED)
  # A kernel for the installed program to check: assay check --kernel plugin:libmine.so
  add_library(mine MODULE ../softmax_plugin.c)
  target_link_libraries(mine PRIVATE assay::plugin m)
endif()

add_executable(consumer ../cpp_api.cpp)
target_link_libraries(consumer PRIVATE assay::cpu)
