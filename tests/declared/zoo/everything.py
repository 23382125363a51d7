"""All of the zoo in one file, so that one run can check many ops.

A kernel is `kernels.NAME.OP`, because a function that has its op's name needs no --op.
"""

import importlib
from pathlib import Path
from types import SimpleNamespace

import kit

for path in sorted(Path(__file__).parent.glob("*.py")):
    if path.stem not in ("everything", "kit"):
        importlib.import_module(path.stem)

kernels = SimpleNamespace()
for kernel in kit.KERNELS:
    function = getattr(importlib.import_module(kernel.file.stem), kernel.name)
    setattr(kernels, kernel.name, SimpleNamespace(**{kernel.op: function}))
