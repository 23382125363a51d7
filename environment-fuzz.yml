# What `scripts/fuzz-parsers` needs on top of environment.yml: a compiler with libFuzzer.
name: assay-fuzz
channels:
  - conda-forge
  - nodefaults
dependencies:
  - clang-22=22.1
  - compiler-rt=22.1
