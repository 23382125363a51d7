# The kernels and their tests alone, for scripts/test-aarch64. It needs no library built for Arm:
# fmt and Highway serve as headers, and GoogleTest is built from source.
cmake_minimum_required(VERSION 3.25)
project(assay_aarch64 LANGUAGES C CXX)

cmake_path(SET root NORMALIZE ${CMAKE_CURRENT_SOURCE_DIR}/../..)
include(${root}/cmake/AssayTargets.cmake)
find_package(OpenMP REQUIRED COMPONENTS CXX)

# Links, because the same folder holds the headers of another version of GoogleTest.
set(headers ${PROJECT_BINARY_DIR}/include)
file(MAKE_DIRECTORY ${headers})
foreach(library fmt hwy)
  file(CREATE_LINK ${HOST_HEADERS}/${library} ${headers}/${library} SYMBOLIC)
  add_library(${library}::${library} INTERFACE IMPORTED)
  target_include_directories(${library}::${library} INTERFACE ${headers})
endforeach()
target_compile_definitions(fmt::fmt INTERFACE FMT_HEADER_ONLY)

add_subdirectory(${root}/core core)
add_subdirectory(${root}/reference reference)
add_subdirectory(${root}/optimized/cpu cpu)
add_subdirectory(${GOOGLETEST_SOURCE} googletest EXCLUDE_FROM_ALL)

file(GLOB sources CONFIGURE_DEPENDS ${root}/tests/cpu/*.cpp)
add_executable(cpu_reference_tests ${sources})
target_compile_options(cpu_reference_tests PRIVATE -O0)
target_include_directories(cpu_reference_tests PRIVATE ${root})
target_link_libraries(cpu_reference_tests
  PRIVATE assay::cpu assay::reference OpenMP::OpenMP_CXX GTest::gmock_main)
