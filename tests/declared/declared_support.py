"""Runs assay on a definition that a test writes."""

import sys
import textwrap

from support import BUILD, report_in, run

SCALE = """
@assay.op("x[n], factor: float in (2.0, 0.3) -> out[n]"{keywords})
def scale(x, factor):
    return (x.float() * factor).to(x.dtype)
"""


def plugin(name):
    """A kernel for `scale` that starts no second interpreter."""
    return ("--kernel", f"plugin:{BUILD}/lib/libdeclared_plugin.so:{name}")


def functions(*names):
    return [word for name in names for word in ("--kernel", f"python:ops.py:{name}")]


def define(folder, source):
    (folder / "ops.py").write_text("import assay, torch\n" + textwrap.dedent(source))


def assay(folder, command, *flags, status=0):
    flags = ("--define", "ops.py", "--python", sys.executable, *flags)
    return run(folder, command, *flags, status=status)


def fuzz(folder, *flags, cases=100, status=0):
    flags = ("--seed", "1", "--jobs", "1", "--cases", str(cases), *flags)
    assay(folder, "fuzz", *flags, status=status)
    return report_in(folder)["fuzz"]


def by_function(items):
    return {item["kernel"].rpartition(":")[2]: item for item in items}
