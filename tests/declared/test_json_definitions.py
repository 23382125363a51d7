"""Definitions, workloads and solutions in the JSON of FlashInfer-Bench and SOL-ExecBench."""

import json
import struct
import subprocess
import sys
import textwrap

import pytest
import torch
from assay.formats.definitions.declaring import Declarer
from assay.formats.definitions.definition import Definition
from assay.formats.definitions.program import Program
from assay.formats.definitions.reading import read_object
from assay.formats.definitions.solution import Solution
from assay.worker.errors import Unusable
from support import report_in, run

PYTHON = ["--python", sys.executable]
VAR = {"type": "var"}
LFS_POINTER = "version https://git-lfs.example/spec/v1\noid sha256:00\nsize 12\n"


def const(value):
    return {"type": "const", "value": value}


def expr(text):
    return {"type": "expr", "expression": text}


def tensor(dtype, *shape, **more):
    return {"dtype": dtype, "shape": list(shape), **more}


def number(dtype):
    return {"dtype": dtype, "shape": None}


SCALE = {
    "name": "scale-v1.0",
    "axes": {"M": VAR, "N": const(8), "half": expr("N / 2")},
    "inputs": {"A": tensor("bfloat16", "M", "N"), "alpha": number("float32")},
    "outputs": {"low": tensor("bfloat16", "M", "half"), "sums": tensor("float32", "M")},
    "reference": "def run(A, alpha):\n    return A[:, :4].float() * alpha, A.float().sum(1)\n",
}
POOL_SOURCE = """
def run(cache, kv_indptr, kv_indices):
    ends = kv_indptr.tolist()
    rows = [cache[kv_indices[a:b].long()].float().sum(0) for a, b in zip(ends, ends[1:])]
    return __import__("torch").stack(rows)
"""
POOL = {
    "name": "pool",
    "axes": {"batch_size": VAR, "num_pages": VAR, "ends": VAR, "used": VAR, "d": const(16)},
    "constraints": ["ends == batch_size + 1", "used == kv_indptr[-1].item()"],
    "inputs": {
        "cache": tensor("float16", "num_pages", "d"),
        "kv_indptr": tensor("int32", "ends"),
        "kv_indices": tensor("int32", "used"),
    },
    "outputs": {"out": tensor("float32", "batch_size", "d")},
    "reference": POOL_SOURCE,
}
PERMUTE = {
    "name": "permute",
    "axes": {"n": VAR, "twice": expr("2 * n")},
    "custom_inputs_entrypoint": "make",
    "inputs": {"order": tensor("int64", "twice"), "back": tensor("int64", "twice")},
    "outputs": {"out": tensor("int64", "twice")},
    "reference": textwrap.dedent("""
        import torch
        def make(axes, device):
            order = torch.randperm(axes["twice"], device=device)
            return {"order": order, "back": order.argsort()}
        def run(order, back):
            return order[back]
        """),
}


def write(path, *objects):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(
        "\n".join(each if isinstance(each, str) else json.dumps(each) for each in objects)
    )
    return path


def write_integers(path, **tensors):
    header, data = {}, b""
    for key, values in tensors.items():
        ends = [len(data), len(data) + 4 * len(values)]
        header[key] = {"dtype": "I32", "shape": [len(values)], "data_offsets": ends}
        data += struct.pack(f"<{len(values)}i", *values)
    text = json.dumps(header).encode()
    write(path).write_bytes(struct.pack("<Q", len(text)) + text + data)


def declare(folder, fields, *workloads):
    path = write(folder / "definition.json", fields)
    if workloads:
        write(folder / "workload.jsonl", *workloads)
    definition = Definition(path, read_object(path))
    return Declarer(definition, Program(definition)).declaration()


def scale_workload(rows, alpha):
    inputs = {"A": {"type": "random"}, "alpha": {"type": "scalar", "value": alpha}}
    return {"uuid": "a", "axes": {"M": rows}, "inputs": inputs}


def pool_workload(name):
    stored = {
        key: {"type": "safetensors", "path": f"./blob/{name}.safetensors", "tensor_key": key}
        for key in ("kv_indptr", "kv_indices")
    }
    axes = {"batch_size": 2, "num_pages": 9, "ends": 3, "used": 4}
    return {"definition": "pool", "workload": {"uuid": name, "axes": axes, "inputs": stored}}


def solution(definition, entry, **sources):
    files = [{"path": f"{name}.py", "content": text} for name, text in sources.items()]
    return {"definition": definition, "spec": {"entry_point": entry}, "sources": files}


def test_axes_numbers_and_workloads_become_a_signature_and_rows(tmp_path):
    op = declare(tmp_path, SCALE, scale_workload(3, 0.5), "", scale_workload(7, 2))
    assert (op.name, op.dtype) == ("scale_v1_0", "bf16")
    assert op.signature == "A[M, 8], alpha: float in (0.5, 2.0) -> low[M, 4], sums: f32[M]"
    assert op.bench == [dict(M=3, alpha=0.5), dict(M=7, alpha=2.0)]


@pytest.mark.parametrize(
    ("constraint", "where"),
    [
        ("M % half == 0", "M % 4 == 0"),
        ("A.shape[0] > N ** 2 or len(A) in [1, 2]", "(M > 64 or M in (1, 2))"),
        ("A.shape[-1] == N and M / 2 <= N", "M <= 16"),
        ("alpha < 1", "alpha < 1"),
    ],
)
def test_a_constraint_on_sizes_becomes_where(tmp_path, constraint, where):
    assert declare(tmp_path, SCALE | {"constraints": [constraint]}).where == where


def test_a_workload_that_breaks_a_constraint_is_named(tmp_path):
    fields = SCALE | {"constraints": ["M > 3"]}
    op = declare(tmp_path, fields, scale_workload(3, 1), scale_workload(4, 1))
    assert op.bench == [dict(M=4, alpha=1.0)]
    assert "workload.jsonl:1 does not meet M > 3" in op.warnings[0]


def test_page_lists_stay_in_proportion_and_an_empty_cache_is_no_workload(tmp_path):
    def workload(pages, used):
        return {"axes": {"batch_size": 1, "num_pages": pages, "ends": 2, "used": used}}

    fields = POOL | {"axes": POOL["axes"] | {"page_size": const(16)}}
    op = declare(tmp_path, fields, workload(0, 2), workload(2, 8))
    assert op.where == "ends == batch_size + 1 and used <= 4 * (num_pages)"
    assert len(op.bench) == 1 and "does not meet num_pages >= 1" in op.warnings[0]
    assert declare(tmp_path, fields, workload(2, 9)).where == "ends == batch_size + 1"


def test_a_constraint_on_values_is_met_or_named(tmp_path):
    hook = declare(tmp_path, SCALE | {"constraints": ["(A >= 0).all()"]}).make["A"]
    assert all(hook(5, 1.0).min() >= 0 for _ in range(20))
    hook = declare(tmp_path, SCALE | {"constraints": ["A.sum() == 1e9"]}).make["A"]
    with pytest.raises(Unusable, match=r"no values that meet the constraint 'A.sum\(\)"):
        hook(5, 1.0)


def test_inputs_that_hold_positions_get_valid_values(tmp_path):
    axes = dict(b=VAR, num_pages=VAR, width=VAR, page_size=const(4), num_experts=const(5))
    inputs = {
        "cache": tensor("float32", "num_pages", "page_size"),
        "block_table": tensor("int32", "b", "width", description="Values of -1 are padding."),
        "seq_lens": tensor("int32", "b"),
        "topk_ids": tensor("int64", "b", "3"),
        "row_ids": tensor("int64", "b"),
        "codes": tensor("int8", "b"),
    }
    outputs = {"out": tensor("float32", "b")}
    op = declare(tmp_path, SCALE | dict(axes=axes, inputs=inputs, outputs=outputs))
    for part in ["i32 index(num_pages, -1)[b, width]", "i64 index(5)[b, 3]", "codes: i8[b]"]:
        assert part in op.signature
    assert "'row_ids' may hold, so assay takes index(num_pages)" in op.warnings[0]
    assert op.make["seq_lens"](500, 9, 2).unique().tolist() == list(range(1, 9))
    assert all(len(set(row)) == 3 for row in op.make["topk_ids"](500, 9, 2).tolist())


def test_an_input_that_the_reference_writes_is_judged_as_an_output(tmp_path):
    writes = "def run(A, alpha):\n    A[0] = alpha\n"
    assert "A[M, 8]!" in declare(tmp_path, SCALE | {"reference": writes}).signature
    copies = "def run(A, alpha):\n    A = A.clone()\n    A[0] = alpha\n"
    assert "!" not in declare(tmp_path, SCALE | {"reference": copies}).signature


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"inputs": {"A": tensor("float4_e2m1", "M")}}, "'A' is float4_e2m1, which assay lacks"),
        ({"inputs": {"A": tensor("float32", "K")}}, "'K' is no axis"),
        ({"axes": {"M": expr("N"), "N": expr("M")}}, "M -> N -> M"),
        ({"axes": {"M": VAR, "N": const(7), "half": expr("N / 2")}}, "gives 3.5"),
        ({"axes": {"M": VAR, "N": const(2**30), "half": const(1)}}, "derives bounds for at most"),
        ({"axes": {"M": {"type": "const"}}}, "the axis 'M' lacks 'value'"),
        ({"constraints": ["N == 9"]}, "do not meet its constraint 'N == 9'"),
        ({"constraints": ["M.bit_count() == 1"]}, "cannot draw cases that meet"),
        ({"constraints": ["M =="]}, "not a Python expression"),
        ({"reference": "def other(): ..."}, "defines no function 'run'"),
        ({"reference": None}, "lacks 'reference'"),
        ({"outputs": []}, "'outputs' of the definition must be an object"),
    ],
)
def test_a_mistake_is_named(tmp_path, change, cause):
    with pytest.raises(Unusable) as error:
        declare(tmp_path, SCALE | change)
    assert cause in str(error.value)


def test_a_damaged_workload_is_named_by_its_line(tmp_path):
    with pytest.raises(Unusable, match=r"workload.jsonl:2:\d+: this is not valid JSON"):
        declare(tmp_path, SCALE, scale_workload(3, 1), '{"axes": ')
    with pytest.raises(Unusable, match=r"workload.jsonl:1 lacks 'M'"):
        declare(tmp_path, SCALE, {"axes": {}})


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_from_windows_reads_the_same(tmp_path, encoding):
    path = tmp_path / "saved.json"
    path.write_bytes(json.dumps(SCALE, indent=1).replace("\n", "\r\n").encode(encoding))
    assert read_object(path) == SCALE


def test_reordered_keys_and_a_size_with_a_point_change_nothing(tmp_path):
    inputs = dict(reversed(SCALE["inputs"].items()))
    saved = SCALE | {"inputs": inputs, "axes": SCALE["axes"] | {"N": const(8.0)}}
    assert declare(tmp_path, saved).signature == declare(tmp_path, SCALE).signature


def test_a_solution_stays_inside_its_folder_and_must_be_python(tmp_path):
    with pytest.raises(Unusable, match="outside the solution"):
        Solution(tmp_path, solution("x", "main.py::run", **{"../main": ""}))
    with pytest.raises(Unusable, match="only solutions in Python"):
        Solution(tmp_path, solution("x", "main.cu::run"))


@pytest.fixture
def data_set(tmp_path):
    for fields in (SCALE, POOL, PERMUTE):
        write(tmp_path / f"definitions/kind/{fields['name']}.json", fields)
    write(tmp_path / "workloads/kind/pool.jsonl", pool_workload("real"), pool_workload("pointer"))
    write_integers(tmp_path / "blob/real.safetensors", kv_indptr=[0, 1, 4], kv_indices=[8, 0, 3, 3])
    write(tmp_path / "blob/pointer.safetensors", LFS_POINTER)
    return tmp_path


def test_solutions_in_both_calling_styles_are_graded(data_set):
    # It would fail on a strided operand.
    fills = (
        "from .half import HALF\ndef fill(a, s, b, c):\n    a = a.view(-1).view(-1, 8).float()\n"
    )
    fills += "    b.copy_(a[:, :HALF] * s)\n    c.copy_(a.sum(1))\n"
    returns = "def run(m, s):\n    return (m[:, :4].float() * s).to(m.dtype), m.float().sum(1)\n"
    answers = {
        "fills.json": solution("scale-v1.0", "main.py::fill", main=fills, half="HALF = 4"),
        "scale-v1.0.py": returns,
        "scale-v1.0_wrong.py": returns.replace(":4", "4:"),
        "pool.json": solution("pool", "main.py::run", main=POOL_SOURCE),
        "drops.json": solution("pool", "main.py::run", main=POOL_SOURCE.replace("a:b", "a:b:2")),
        "permute.py": "import torch\ndef run(order, back):\n    return torch.arange(len(order))\n",
    }
    for name, content in answers.items():
        write(data_set / "solutions" / name, content)
    flags = [
        *PYTHON,
        "--no-timing",
        "--cases",
        "24",
        "--tier",
        "small",
        "--seed",
        "1",
        "--jobs",
        "1",
    ]
    cache = {"XDG_CACHE_HOME": str(data_set / "cache")}
    run(data_set, "grade", "definitions", "solutions", *flags, status=1, environment=cache)
    report = report_in(data_set)
    verdicts = {row["answer"]: row["verdict"] for row in report["grade"]["rows"]}
    wrong = {"scale-v1.0_wrong.py", "drops.json"}
    assert verdicts == {name: "wrong" if name in wrong else "right" for name in answers}
    failures = {each["op"]: each for each in report["fuzz"]["failures"]}
    assert failures["scale_v1_0"]["dtypes"] == ["bf16"]

    # The regression test needs no assay, and sees a fix to the solution.
    test = write(data_set / "regression.py", failures["pool"]["test"])
    assert subprocess.run([sys.executable, test], capture_output=True).returncode == 1
    write(data_set / "solutions/drops.json", answers["pool.json"])
    subprocess.run([sys.executable, test], check=True)
    exec(failures["scale_v1_0"]["snippet"], {"torch": torch})


def test_workloads_are_timed_and_checked_with_their_stored_inputs(data_set):
    wrong_on_stored = POOL_SOURCE.replace(
        "(rows)", "(rows) + (kv_indices.tolist() == [8, 0, 3, 3])"
    )
    files = ["definitions/kind/pool.json", write(data_set / "mine.py", wrong_on_stored)]
    run(data_set, "grade", *files, *PYTHON, "--cases", "4", "--dtype", "f32", status=1)
    report = report_in(data_set)
    assert report["fuzz"]["failures"] == []
    (row,) = report["bench"]["rows"]
    assert row["workload"].endswith("f32 #real")
    assert "pointer.safetensors is a Git LFS pointer" in report["warnings"][0]
