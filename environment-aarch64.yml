# What scripts/test-aarch64 needs beside the build environment.
name: assay-aarch64
channels:
  - conda-forge
  - nodefaults
dependencies:
  - gxx_impl_linux-aarch64=14
  - qemu-execve-aarch64
