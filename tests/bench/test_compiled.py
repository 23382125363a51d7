"""The kernel `compiled` on the built-in ops, with a stand-in for the slow compiler."""

import json
import shutil
import sys
from pathlib import Path

import pytest
from support import report_in, run

COMPILER = """
import functools, os, sys, time, torch, unittest.mock

def compile(function, **options):
    shapes = set()

    @functools.wraps(function)
    def compiled(*arguments):
        shape = getattr(arguments[0], "shape", None)
        if shape not in shapes:
            time.sleep(float(os.environ.get("COMPILE_SECONDS", 0)))
        shapes.add(shape)
        return function(*arguments)

    return compiled

def autoload():
    sys.modules["torch._dynamo"] = unittest.mock.Mock()
    torch.compile = compile
"""
WITH_VARYING_SIZES = {"embedding_bag_sparse_backward", "table_batched_embedding_bag_update"}
CASES = Path(__file__).with_name("formulas.case")
PYTHON = ["--python", sys.executable]


@pytest.fixture(autouse=True)
def stand_in(tmp_path, monkeypatch):
    (package := tmp_path / "site/compiler-1.dist-info").mkdir(parents=True)
    (package / "METADATA").write_text("Name: compiler\nVersion: 1\n")
    (package / "entry_points.txt").write_text("[torch.backends]\ncompiler = stand_in:autoload\n")
    (package.parent / "stand_in.py").write_text(COMPILER)
    monkeypatch.setenv("PYTHONPATH", str(package.parent))


def test_every_formula_is_right(tmp_path):
    ops = {op["name"] for op in json.loads(run(tmp_path, "list", "--json").stdout)["ops"]}
    (tmp_path / "corpus").mkdir()
    shutil.copy(CASES, tmp_path / "corpus")
    flags = ["--corpus", "corpus", "--cases", "1", "--seed", "1", "--tier", "small", "--jobs", "1"]
    run(tmp_path, "fuzz", "--kernel", "compiled", *flags, *PYTHON)
    tallies = report_in(tmp_path)["fuzz"]["tallies"]
    assert {each["op"] for each in tallies if each["judged"]} == ops - WITH_VARYING_SIZES


def test_compiling_is_neither_timed_nor_a_hang(tmp_path):
    (tmp_path / "rows").write_text(
        "sum self=f32[4,8]:normal(1,0,1)\nsum self=f32[4,9]:normal(1,0,1)\n"
    )
    flags = ["--suite", "rows", "--op", "sum", "--peer", "compiled", "--timeout", "2s", *PYTHON]
    run(tmp_path, "bench", *flags, "--kernel", "cpu", environment={"COMPILE_SECONDS": "3"})
    rows = report_in(tmp_path)["bench"]["rows"]
    timings = [each for row in rows for each in row["timings"] if each["kernel"] == "compiled"]
    assert [each["status"] for each in timings] == ["timed", "timed"]
    assert all(each["seconds"]["high"] < 3 and "speedup" in each for each in timings)
