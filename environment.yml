# What `./assay` needs to build and run.
name: assay
channels:
  - conda-forge
  - nodefaults
dependencies:
  - libtorch=2.14.1=cpu*
  - onednn=3.13
  - benchmark=1.9.5
  - cli11=2.7.2
  - dlpack=1.3
  - fmt=12.1.0
  - gtest=1.17.0
  - libboost-devel=1.91.0
  - libhwy=1.4.0
  - nlohmann_json=3.12.0
  - pugixml=1.15
  - rapidcheck=2023.4.13
  - tomlplusplus=3.3.0
  - cuda-version=13.0
  - cuda-nvcc-impl=13.0
  - cuda-cudart-static=13.0
  - gxx=14
  - sysroot_linux-64=2.28  # The oldest glibc on which the wheel and the archive run.
  - cmake=4.4
  - ccache=4.14
  - ninja=1.13
