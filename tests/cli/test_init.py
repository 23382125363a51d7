"""assay init."""

import sys
import tomllib

import pytest
from support import report_in, run


def test_check_passes_on_what_it_writes_into_an_empty_folder(tmp_path):
    run(tmp_path, "init", "--python", sys.executable)
    # The condition keeps the benchmark's large rows out.
    run(tmp_path, "check", "--time", "200ms", "--where", "length < 3")
    [tally] = report_in(tmp_path)["fuzz"]["tallies"]
    assert tally["kernel"] == "python:example_kernel.py:softmax" and tally["judged"] > 0


def test_it_names_the_kernels_that_it_is_given(tmp_path):
    (tmp_path / 'é "\\.py').touch()
    specs = ['python:é "\\.py:A.apply', "plugin:a/libmine.so", "plugin:b/libmine.so"]
    run(tmp_path, "init", *[f"--kernel={spec}" for spec in specs], "--op=sum", "--dtype=f32,f16")
    kernels = tomllib.loads((tmp_path / "assay.toml").read_text())["kernels"]
    assert kernels == {
        name: {"kernel": spec, "op": "sum", "dtype": ["f32", "f16"]}
        for name, spec in zip(["A_apply", "libmine", "libmine_2"], specs, strict=True)
    }
    assert len(list(tmp_path.iterdir())) == 2


@pytest.mark.parametrize(
    ("name", "flags", "message"),
    [
        ("assay.toml", [], "assay.toml configures assay already"),
        ("example_kernel.py", [], "cannot create example_kernel.py: File exists"),
        ("mine.py", ["--kernel", "python:gone.py:f"], "with a file that exists"),
        ("mine.py", ["--op", "sum"], "Name it too"),
    ],
)
def test_a_refusal_changes_nothing(tmp_path, name, flags, message):
    (tmp_path / name).write_text("[tool.assay]")
    assert message in run(tmp_path, "init", *flags, status=2).stderr
    assert {file.name: file.read_text() for file in tmp_path.iterdir()} == {name: "[tool.assay]"}
