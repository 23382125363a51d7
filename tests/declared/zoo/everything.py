"""All of the zoo in one file, so that one run can check many ops."""

import importlib
from pathlib import Path

import kit

for path in sorted(Path(__file__).parent.glob("*.py")):
    if path.stem not in ("everything", "kit"):
        importlib.import_module(path.stem)

globals().update({kernel.name: kernel.function for kernel in kit.KERNELS})
