"""The catalogue's index and page, and how its ops enter a run. tests/declared/zoo has kernels."""

import builtins
import dis
import json
import subprocess
import sys
from types import CodeType

import pytest
import update_catalogue
from assay import catalogue
from assay.declaration import DECLARATIONS
from support import report_in, run, run_line

PYTHON = ("--python", sys.executable)
QUICK = ("--seed", "1", "--jobs", "1", "--tier", "small", "--cases", "12", "--dtype", "f32")
NO_PYTHON = {"ASSAY_PYTHON": "/no/such/python"}

KERNELS = """
import torch

def silu(x):
    return x * torch.sigmoid(x)

def squared_relu(input):
    return input * input
"""


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "mine.py").write_text(KERNELS)
    return tmp_path


def listing(folder, *arguments):
    return json.loads(run(folder, "list", "--json", *arguments, environment=NO_PYTHON).stdout)


def judged(folder):
    tallies = report_in(folder)["fuzz"]["tallies"]
    return {(each["op"], each["kernel"].rpartition(":")[2]) for each in tallies if each["judged"]}


def test_the_index_and_the_page_are_up_to_date():
    for path, text in update_catalogue.derived_files().items():
        assert path.read_text() == text, "Run scripts/update_catalogue.py."


def test_every_op_is_listed_with_a_summary_and_rows_to_time(tmp_path):
    names = [each.name for each in catalogue.load()]
    assert len(names) >= 60
    assert [each["name"] for each in listing(tmp_path)["catalogue"]] == names
    shown = run(tmp_path, "list").stdout
    assert all(f"    {name}(" in shown for name in names)

    detailed = listing(tmp_path, *names)
    assert all(each["summary"] and each["family"] for each in detailed["catalogue"])
    assert all(each.bench for each in catalogue.load())
    assert {row["op"] for row in detailed["workloads"]} >= set(names)


def globals_used_by(code):
    yield from (each.argval for each in dis.get_instructions(code) if each.opname == "LOAD_GLOBAL")
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from globals_used_by(constant)


def test_a_listed_definition_declares_the_same_op_and_lacks_no_name(tmp_path):
    for entry, shipped in zip(listing(tmp_path)["catalogue"], catalogue.load(), strict=True):
        code, names = compile(entry["definition"], entry["name"], "exec"), {}
        exec(code, names)
        assert set(globals_used_by(code)) <= {*names, *vars(builtins)}, entry["name"]
        copy = DECLARATIONS.pop()
        for field in ("name", "signature", "where", "bench", "grad"):
            assert getattr(copy, field) == getattr(shipped, field)
        assert copy.make.keys() == shipped.make.keys()


def test_importing_the_catalogue_declares_nothing():
    assert catalogue.reference("silu") not in [each.reference for each in DECLARATIONS]
    with pytest.raises(ValueError, match="no op 'sillu'"):
        catalogue.reference("sillu")


@pytest.mark.parametrize("kernel", ["cpu", "libtorch"])
def test_runs_that_name_no_op_of_the_catalogue_need_no_python(tmp_path, kernel):
    names = {each.name for each in catalogue.load()}
    built_in = {op["name"] for op in listing(tmp_path)["ops"]}
    run(tmp_path, "fuzz", "--kernel", kernel, *QUICK, environment=NO_PYTHON)
    assert not {op for op, _ in judged(tmp_path)} & (names - built_in)
    rows = ("--workload", "log_softmax 256x1024 f32")
    run(tmp_path, "bench", "--kernel", kernel, *rows, environment=NO_PYTHON)


def test_a_kernel_names_its_op_and_the_reference_follows_it(folder):
    kernels = ("libtorch", "python:mine.py:silu", "python:mine.py:squared_relu")
    run(folder, "fuzz", *(f"--kernel={each}" for each in kernels), *PYTHON, *QUICK, status=1)
    ops = ("silu", "squared_relu")
    assert judged(folder) == {(op, kernel) for op in ops for kernel in (op, "libtorch")}

    failure = report_in(folder)["fuzz"]["failures"][0]
    assert failure["op"] == "squared_relu"
    run_line(folder, failure["replay"], status=1)
    printed = subprocess.check_output([sys.executable, "-I", "-c", failure["snippet"]], text=True)
    assert "as given: tensor([0.])" in printed


def test_a_kernel_is_timed_and_gated_beside_the_reference(folder):
    (folder / "rows.txt").write_text("silu self=f32[64,64]:normal(1,0,1)\n")
    flags = ("--kernel", "python:mine.py:silu", *PYTHON, "--suite=rows.txt", "--dtype=f32")
    run(folder, "bench", *flags, environment={"TORCHDYNAMO_DISABLE": "1"})
    [row] = report_in(folder)["bench"]["rows"]
    assert [each["kernel"] for each in row["timings"]][1:] == ["libtorch", "compiled"]
    assert row["timings"][0]["speedup"]

    run(folder, "gate", *flags, "--baseline", "libtorch", "--threshold=10000%", "--cases=2")
    assert [each["workload"] for each in report_in(folder)["gate"]["rows"]] == [row["workload"]]


def test_a_users_op_hides_one_of_the_catalogue(folder):
    (folder / "ops.py").write_text(
        "import assay\n"
        "@assay.op('x[n] -> out[n]')\n"
        "def squared_relu(x):\n"
        "    return (x.float() * x.float()).to(x.dtype)\n"
    )
    # As the only op that is defined, it is also that of a function with another op's name.
    kernels = ("--kernel=python:mine.py:squared_relu", "--kernel=python:mine.py:silu")
    run(folder, "fuzz", "--define", "ops.py", *kernels, *PYTHON, *QUICK, status=1)
    report = report_in(folder)
    assert "squared_relu from ops.py hides the shipped op" in report["warnings"][0]
    failed = {(each["op"], each["kernel"]) for each in report["fuzz"]["failures"]}
    assert failed == {("squared_relu", "python:mine.py:silu")}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("fuzz", "--op", "silu"), "assay has no kernel for a declared op"),
        (("bench", "--op", "silu"), "assay has no kernel for a declared op"),
        (("replay", "silu self=f32[1]"), "assay has no kernel for a declared op"),
        (
            ("fuzz", "--kernel", "compiled", "--op", "embedding_bag_sparse_backward", *PYTHON),
            "'compiled' has none of these ops",
        ),
        (("fuzz", "--op", "sillu"), "Did you mean 'silu'?"),
        (("fuzz", "--op", "rotary"), "apply_rotary_pos_emb"),
        (("list", "nothing_like_it"), "`assay list` shows the ops"),
        (("fuzz", "--op", "silu", "--kernel", "libtorch"), "/no/such/python"),
    ],
)
def test_mistakes_are_named(tmp_path, arguments, message):
    assert message in run(tmp_path, *arguments, status=2, environment=NO_PYTHON).stderr
