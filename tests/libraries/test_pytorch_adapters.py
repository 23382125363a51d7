"""The PyTorch adapters still fit the catalogue, and the manual's PyTorch cases still fail.
scripts/check_libraries.py does the same at length, and for the other libraries."""

import json
import re
import subprocess
import sys
import tomllib

import pytest
from check_libraries import ADAPTERS, LIBRARIES, catalogue, kernel_flags
from support import ROOT, report_in, run

CASES = 10


@pytest.fixture(autouse=True)
def avx2(monkeypatch):
    """Other instruction sets have other kernels, with other faults."""
    monkeypatch.setenv("ATEN_CPU_CAPABILITY", "avx2")
    monkeypatch.setenv("ONEDNN_MAX_CPU_ISA", "AVX2")


def examples_of(library):
    entries = tomllib.loads((ADAPTERS / f"{library}_faults.toml").read_text())["known"]
    return [entry.get("example") for entry in entries]


@pytest.mark.parametrize("library", LIBRARIES)
def test_a_page_has_the_examples_of_its_list(library):
    page = (ROOT / f"docs/real-libraries/{library}.md").read_text()
    cases = set(re.findall(r"`(\w+ \w+=\w+\[[^`]*)`", page))
    assert set(examples_of(library)) - {None} <= cases
    # ONNX Runtime's page also has cases of assay's own ops.
    assert {case for case in cases if case.split()[0] in catalogue()} <= set(examples_of(library))


def test_the_adapters_pass_apart_from_known_faults(tmp_path):
    words = [sys.executable, ROOT / "scripts/check_libraries.py", "--library", "pytorch"]
    words += ["--python", sys.executable, "--cases", str(CASES), "--jobs", "1", "--out", tmp_path]
    done = subprocess.run([*words, "--min-judged", "0"], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr

    runs = [json.loads(path.read_text())["fuzz"] for path in tmp_path.glob("*/report.json")]
    judged = {tally["kernel"] for each in runs for tally in each["tallies"] if tally["judged"]}
    assert judged == {
        flag.removeprefix("--kernel=")
        for adapter in LIBRARIES["pytorch"].adapters
        for flag in kernel_flags(adapter, catalogue())
    }


def op_of(case):
    return case.split()[0].removesuffix("_backward")


@pytest.mark.parametrize(("adapter", "flags"), LIBRARIES["pytorch"].adapters.items())
def test_each_case_of_the_page_fails(tmp_path, adapter, flags):
    cases = [x for x in examples_of("pytorch") if x and kernel_flags(adapter, [op_of(x)])]
    (tmp_path / "page.case").write_text("\n".join(cases))
    kernels = kernel_flags(adapter, [op_of(case) for case in cases])
    flags = [*flags, "--python", sys.executable, "--out", "assay-out"]
    run(tmp_path, "replay", "page.case", *kernels, *flags, status=1)
    assert {failure["case"] for failure in report_in(tmp_path)["fuzz"]["failures"]} == set(cases)
