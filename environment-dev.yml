# What `scripts/test` and `.ci/run` need on top of environment.yml. PyTorch must match its LibTorch.
name: assay-dev
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.13
  - pytorch=2.14.1=cpu*
  - numpy=2.5
  - pytest=9.1
  - pytest-xdist=3.8
  - cloudpickle=3.1
  - py-rattler=0.26
  - hatchling=1.32
  - ipython=9
  - pip=26
  - cuda-cuobjdump=13.0
  - cuda-nvdisasm=13.0
  - clang-tools=22.1
  - clang-22=22.1  # The compiler's own headers, which clang-tidy needs.
  - actionlint=1.7.12
  - mypy=1.20
  - ruff=0.16.9
  - shellcheck=0.11.0
  - gdb=17.1
  - binutils=2.46  # addr2line, for the source lines of a crash.
