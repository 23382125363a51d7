# The interpreter in which scripts/test-install tries the wheel. uv only installs PyTorch faster.
name: assay-user
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.11
  - uv=0
