"""Loading definitions, and what happens when they are at fault."""

import shlex
import subprocess
import sys

import pytest
from declared_support import SCALE, assay, define, functions, fuzz, plugin
from support import ROOT, report_in, run

HEAD = '@assay.op("x[n], factor: float = 2.0 -> out[n]")\ndef scale(x, factor):\n    '


@pytest.mark.parametrize(
    ("body", "problem"),
    [
        ("return x * factor if len(x) != 3 else 1 / 0", "ZeroDivisionError"),
        ("import ctypes; ctypes.string_at(0)", "crashed: Segmentation fault"),
        ("import time; time.sleep(600)", "gave no result within 6 s"),
        ("return x * factor + torch.rand_like(x)", "draws random numbers"),
        ("import random; return x * 0 + random.random()", "different results on the same inputs"),
        ("return x.mul_(factor)", "changes its input x"),
        ("return (x * factor).sum()", "gives out as float32[], but its signature says float32[1]"),
        ("return x.double() * factor", "gives out as float64[1]"),
        ("return x, x", "returns 2 results, but its signature has 1"),
        ("return torch.from_numpy(x.numpy() * 2)", "cannot follow"),
    ],
)
def test_a_faulty_reference_is_not_blamed_on_the_kernel(tmp_path, body, problem):
    define(tmp_path, HEAD + body)
    done = assay(tmp_path, "fuzz", *plugin("right"), "--cases", "200", "--seed", "1", status=2)
    assert problem in done.stderr
    assert "the definition is at fault" in done.stderr and "The case: scale x=" in done.stderr


@pytest.mark.parametrize(
    ("source", "problem"),
    [
        ("", "defines no op"),
        ("@assay.op\ndef scale(x): ...", "needs either a signature"),
        (SCALE.format(keywords=", where='n % 8 = 0'"), "  n % 8 = 0\n        ^"),
        (SCALE.format(keywords=", bench=[dict(m=4)]"), "unknown dim or option 'm'"),
        (SCALE.format(keywords=", make={'y': lambda n: 0}"), "unknown input 'y'"),
        (HEAD.replace("(x, factor)", "(x, facter)") + "...", "Did you mean 'factor'"),
    ],
)
def test_a_faulty_declaration_is_explained(tmp_path, source, problem):
    define(tmp_path, source)
    assert problem in assay(tmp_path, "list", status=2).stderr


def test_a_signature_is_inferred_from_an_example(tmp_path):
    define(
        tmp_path,
        """
        @assay.op(example=(torch.rand(4, 64), torch.rand(64), 1e-6))
        def norm(x, weight, eps):
            return x * torch.rsqrt(x.square().mean(-1, keepdim=True) + eps) * weight

        assay.op(example=(torch.randn(3, 5), torch.randn(5, 7)))(torch.matmul)

        @assay.op(example=dict(x=torch.rand(3, 8) + 1, rows=torch.tensor([0, 2])))
        def gated_log(x, rows):
            a, b = x[rows].log().chunk(2, -1)
            return a * b, a.argmax(-1)

        @assay.op(example=(torch.randn(6), torch.randn(6)))
        def update(x, step):
            x.add_(step)
        """,
    )
    printed = assay(tmp_path, "list").stderr
    for signature in [
        "x[m, n], weight[n], eps: float = 1e-06 -> out[m, n]",
        "x0[m, n], x1[n, k] -> out[m, k]",
        "x: positive[m, 2*n], rows: index(m)[k] -> out0[k, n], out1: i64[k]",
        "x[m]!, step[m]",
    ]:
        assert f'@assay.op("{signature}")' in printed
    result = fuzz(
        tmp_path,
        "--kernel",
        "libtorch",
        "--dtype",
        "f32",
        "--op",
        "matmul,gated_log,update",
        cases=30,
    )
    assert [tally["judged"] for tally in result["tallies"]] == [30] * 3
    warnings = report_in(tmp_path)["warnings"]
    assert sum("is inferred" in each for each in warnings) == 4 == len(warnings) - 1
    assert "matmul from ops.py hides the shipped op of that name." in warnings


def test_an_op_hides_the_shipped_one_of_its_name(tmp_path):
    define(
        tmp_path,
        """
        @assay.op("logits[m, n] -> out[m, n]")
        def log_softmax(logits):
            return logits.float().log_softmax(-1).to(logits.dtype)
        """,
    )
    done = assay(
        tmp_path,
        "fuzz",
        "--kernel",
        "libtorch",
        "--op",
        "log_softmax,softmax",
        "--cases",
        "20",
        "--seed",
        "1",
    )
    assert "log_softmax from ops.py hides the shipped op" in done.stdout
    assert [tally["judged"] for tally in report_in(tmp_path)["fuzz"]["tallies"]] == [20, 20]


def test_the_reference_and_the_kernel_of_one_file_share_no_process(tmp_path):
    define(
        tmp_path,
        SCALE.format(keywords="")
        + """
def vandal(x, factor):
    torch.Tensor.float = lambda x: x * 0
    return x * 0
""",
    )
    assert fuzz(tmp_path, *functions("vandal"), cases=10, status=1)["failures"]


def test_the_manuals_example_prints_what_it_shows(tmp_path):
    section = (ROOT / "docs/declared-ops.md").read_text().partition("## Reading the result")[2]
    blocks = section.split("```")[1::2]
    command, shown = blocks[0].removeprefix("sh\n"), blocks[1].strip().splitlines()
    flags = ("--python", sys.executable, "--out", tmp_path / "assay-out")
    printed = run(ROOT, *shlex.split(command)[1:], *flags, status=1).stdout
    assert [line for line in shown if "replay" not in line and line not in printed] == []

    failure = report_in(tmp_path)["fuzz"]["failures"][0]
    assert (
        subprocess.run(failure["replay"], shell=True, cwd=ROOT, capture_output=True).returncode == 1
    )
    snippet = subprocess.run(
        [sys.executable, "-c", failure["snippet"]], cwd=tmp_path, capture_output=True, text=True
    )
    assert "as given: tensor(" in snippet.stdout, snippet.stderr
