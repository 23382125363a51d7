"""Loads libassay_torch.so from ASSAY_BUILD_DIR, or from build/release.

With ASSAY_TEST_IMPORT=1, the tests run on the ops of `import assay.torch_ops` instead.
"""

import importlib
import os
from pathlib import Path

import pytest
import torch
from support import BUILD, ROOT

if os.environ.get("ASSAY_TEST_IMPORT"):
    importlib.import_module("assay.torch_ops")
    (LIBRARY,) = (Path(path) for path in torch.ops.loaded_libraries if "libassay_torch" in path)
else:
    LIBRARY = BUILD / "lib/libassay_torch.so"
    torch.ops.load_library(LIBRARY)


@pytest.fixture(autouse=True)
def seed():
    torch.manual_seed(0)


@pytest.fixture
def library():
    return LIBRARY.resolve()


@pytest.fixture
def root():
    return ROOT
