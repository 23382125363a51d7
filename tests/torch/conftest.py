"""Loads libassay_torch.so from ASSAY_BUILD_DIR, or from build/release."""

import pytest
import torch
from support import BUILD, ROOT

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
