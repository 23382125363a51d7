# Finds all that the kernels need. A project that includes assay may bring its own fmt and Highway.

if(NOT TARGET fmt::fmt)
  find_package(fmt 12 CONFIG QUIET)
endif()
if(NOT TARGET hwy::hwy)
  find_package(hwy 1.4 CONFIG QUIET)
endif()

set(assay_missing)
if(NOT TARGET fmt::fmt)
  list(APPEND assay_missing "fmt 12")
endif()
if(NOT TARGET hwy::hwy)
  list(APPEND assay_missing "Highway 1.4")
endif()
if(assay_missing)
  list(JOIN assay_missing " and " assay_missing)
  message(FATAL_ERROR "assay's kernels need ${assay_missing}, which CMake did not find. Do one of:\n"
    "  - micromamba create --prefix DIR --channel conda-forge fmt=12 libhwy=1.4\n"
    "    and configure with -DCMAKE_PREFIX_PATH=DIR\n"
    "  - define the targets fmt::fmt and hwy::hwy before adding assay\n"
    "  - use find_package(assay) on an installed assay, which brings both\n")
endif()

find_package(OpenMP REQUIRED COMPONENTS CXX)
