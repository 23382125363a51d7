"""Loads libassay_torch.so from ASSAY_BUILD_DIR, or from build/release."""

import os
from pathlib import Path

import pytest
import torch

ROOT = Path(__file__).resolve().parents[2]
LIBRARY = Path(os.environ.get("ASSAY_BUILD_DIR", ROOT / "build/release")) / "lib/libassay_torch.so"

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
