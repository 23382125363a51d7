"""What assay finds out about a problem, and how it constructs an answer."""

import runpy
import textwrap

import pytest
import torch
from assay.formats import kernelbench
from assay.formats.kernelbench.answers import Answer
from assay.formats.kernelbench.models import DROPOUTS, turn_off_dropout
from assay.worker.errors import Declined, Unusable
from kernelbench_support import BLOCK, problem_text, write


@pytest.fixture(autouse=True)
def restored_torch(monkeypatch):
    """The loader turns dropout off and sets one thread for the rest of its process."""
    for owner in (torch, torch._VF):
        for name in DROPOUTS:
            monkeypatch.setattr(owner, name, getattr(owner, name))
            monkeypatch.setattr(owner, name + "_", getattr(owner, name + "_"))
    attention = torch.nn.functional.scaled_dot_product_attention
    monkeypatch.setattr(torch.nn.functional, "scaled_dot_product_attention", attention)
    turn_off_dropout.cache_clear()
    threads = torch.get_num_threads()
    yield
    torch.set_num_threads(threads)


def declare(folder, *parts, **keywords):
    return kernelbench.declare(write(folder, "problem.py", problem_text(*parts, **keywords)))


@pytest.mark.parametrize(
    ("problem", "signature", "where"),
    [
        pytest.param(
            ("m = 2**30; shape = (m, 2**20)", "torch.rand(*shape), 0.5", "x * s", "x, s"),
            "x[m, shape_1] -> out[m, shape_1]",
            "",
            id="petabytes, a tuple and a number",
        ),
        pytest.param(
            (
                "b, c, n, window = 64, 48, 4096, 5",
                "torch.rand(b, 3, n)",
                "F.max_pool1d(self.norm(self.conv(x)), 3)",
                "x",
                "self.conv = nn.Conv1d(3, c, window, 2, bias=False); "
                "self.norm = nn.GroupNorm(4, c, affine=False)",
            ),
            "x[b, 3, n], conv_weight[c, 3, 5]? -> out[b, c, (n-3)//6]",
            "c >= 4 and c % 4 == 0 and n >= 9",
            id="groups, a window and a pool",
        ),
        pytest.param(
            ("n, k = 64, 32", "torch.rand(n), torch.rand(k, 2)", "x + y.flatten()", "x, y"),
            "x[2*k], y[k, 2] -> out[2*k]",
            "",
            id="sizes that are tied",
        ),
        pytest.param(
            ("m, n = 8, 100", "torch.rand(m, n)", "x.flatten(), x.argmax(1)"),
            "x[m, n] -> out0[m*n], out1: i64[m]",
            "",
            id="a product and two outputs",
        ),
        pytest.param(
            (
                "m, n = 64, 1000",
                "torch.rand(m, n), torch.randint(0, n, (m,)), torch.randint(0, 2, (m,)).bool()",
                "F.cross_entropy(x, y, reduction='none') * keep",
                "x, y, keep",
            ),
            "x[m, n], y: i64 index(n)[m], keep: bool[m] -> out[m]",
            "",
            id="labels and a mask",
        ),
    ],
)
def test_sizes_become_dims_with_limits(tmp_path, problem, signature, where):
    declared = declare(tmp_path, *problem)
    assert (declared.signature, declared.where) == (signature, where)


@pytest.mark.parametrize(
    ("drawn", "forward", "holds"),
    [
        ("torch.rand(n, n)", "x.log()", lambda x: x.min() >= 0),
        ("torch.rand(n, n).cuda()", "F.cross_entropy(x * 2, x)", lambda x: x.min() >= 0),
        ("torch.rand(n, n, device='cuda') + 1", "1 / x", lambda x: x.min() >= 1),
        ("torch.rand(n, n).softmax(1)", "x", lambda x: x.sum(1).allclose(torch.ones(5))),
        ("torch.rand(n, n).triu()", "x", lambda x: x.equal(x.triu())),
        ("(torch.rand(n, n) > 0.5).float()", "x", lambda x: x.equal(x * x)),
        ("torch.randint(0, 2, (n, n)) * 2.0 - 1", "x", lambda x: (x.abs() == 1).all()),
    ],
)
def test_an_input_keeps_its_domain(tmp_path, drawn, forward, holds):
    make = declare(tmp_path, "n = 4096", drawn, forward).make["x"]
    assert all(holds(make(n=5)) for _ in range(10))


def test_plain_noise_may_be_anything_and_a_triangle_may_be_signed(tmp_path):
    inputs = "torch.rand(n, n) * 4 - 1, torch.rand(n, n).triu()"
    declared = declare(tmp_path, "n = 4096", inputs, "x @ y", "x, y")
    assert declared.problem["own_values"] == {"x": ["uniform", -1, 3]}
    assert list(declared.make) == ["y"]
    assert min(declared.make["y"](n=5).min() for _ in range(10)) < 0


def test_a_problem_that_does_not_run_is_explained(tmp_path):
    with pytest.raises(Unusable, match=r"(?s)does not run at its own sizes.*NameError"):
        declare(tmp_path, "n = 8", "torch.rand(n)", "x + missing")


def answer_to(folder, problem, body, before=""):
    declared = kernelbench.declare(write(folder, "problem.py", problem))
    text = f"{before}\nclass ModelNew(nn.Module):{textwrap.indent(textwrap.dedent(body), '    ')}"
    kind = runpy.run_path(write(folder, "answer.py", text))["ModelNew"]
    return declared.reference, Answer(declared.problem, kind).target


def block_case(*given):
    torch.manual_seed(1)
    shapes = {"linear_weight": (3, 4), "linear_bias": (3,), "norm_weight": (3,), "norm_bias": (3,)}
    weights = {
        name: torch.randn(shape) if name in given else None for name, shape in shapes.items()
    }
    return {"x": torch.randn(5, 4), **weights, "batch_size": 5, "features": 4, "width": 3}


ALL_WEIGHTS = ("linear_weight", "linear_bias", "norm_weight", "norm_bias")
RIGHT_ANSWERS = {
    "other names, and a transposed copy": """
        def __init__(self, features, width, p):
            super().__init__()
            layer = nn.Linear(features, width)
            self.w, self.b = layer.weight.t().contiguous(), layer.bias.clone()
            self.gamma = nn.Parameter(torch.ones(1, width))
            self.beta = nn.Parameter(torch.zeros(1, width))
            self.keep = 1 - p
        def forward(self, x):
            y = F.batch_norm(x.abs() @ self.w + self.b, None, None, training=True)
            return (y * self.gamma + self.beta) * torch.bernoulli(torch.full_like(y, self.keep))
        """,
    "the same names, and other draws": """
        def __init__(self, features, width, p):
            super().__init__()
            torch.randn(7)
            self.norm, self.linear = nn.BatchNorm1d(width), nn.Linear(features, width)
        def forward(self, x):
            return self.norm(self.linear(x.abs()))
        """,
    "a weight that is changed in place": """
        def __init__(self, features, width, p):
            super().__init__()
            self.linear, self.norm = nn.Linear(features, width), nn.BatchNorm1d(width)
            self.linear.weight.data *= 2
            self.norm.weight.data *= 4
        def forward(self, x):
            y = F.batch_norm(self.linear(x.abs() / 2), None, None, self.norm.weight, training=True)
            return y / 4 + self.norm.bias
        """,
}


@pytest.mark.parametrize("body", RIGHT_ANSWERS.values(), ids=RIGHT_ANSWERS)
def test_both_models_get_the_same_weights(tmp_path, body):
    reference, answer = answer_to(tmp_path, BLOCK.format(batch=2**30), body)
    for given in ((), ALL_WEIGHTS, ("norm_weight",), ()):
        torch.testing.assert_close(answer(**block_case(*given)), reference(**block_case(*given)))


def test_an_answer_with_no_place_for_a_weight_declines_other_values_of_it(tmp_path):
    body = """
        def __init__(self, features, width, p):
            super().__init__()
            self.linear = nn.Linear(features, width)
        def forward(self, x):
            return F.batch_norm(self.linear(x.abs()), None, None, training=True)
        """
    reference, answer = answer_to(tmp_path, BLOCK.format(batch=8), body)
    case = block_case("linear_weight")
    torch.testing.assert_close(answer(**case), reference(**case))
    with pytest.raises(Declined, match=r"stands for norm\.weight"):
        answer(**block_case("norm_weight"))


def test_copied_globals_follow_the_case_unless_the_import_has_used_them(tmp_path):
    problem = problem_text("n = 64", "torch.rand(n)", "x / n")
    body = "\ndef forward(self, x):\n    assert len(x) == n\n    return x * {}"
    _, answer = answer_to(tmp_path, problem, body.format("(1 / n)"), "n = 64")
    assert answer(x=torch.ones(4), n=4)[0].tolist() == [0.25] * 4
    _, answer = answer_to(tmp_path, problem, body.format("SHARE"), "n = 64; SHARE = 1 / n")
    with pytest.raises(Declined, match="counts as a refusal"):
        answer(x=torch.ones(4), n=4)
    assert answer(x=torch.ones(64), n=64)[0].tolist() == [1 / 64] * 64


def test_an_error_is_a_refusal_only_at_other_sizes(tmp_path):
    problem = problem_text("n = 64", "torch.rand(n)", "x")
    _, answer = answer_to(tmp_path, problem, "\ndef forward(self, x): return x.view(63)")
    with pytest.raises(RuntimeError, match="63"):
        answer(x=torch.ones(64), n=64)
    _, answer = answer_to(tmp_path, problem, "\ndef forward(self, x): raise NotImplementedError")
    with pytest.raises(RuntimeError) as raised:
        answer(x=torch.ones(64), n=64)
    assert not isinstance(raised.value, NotImplementedError)
    _, answer = answer_to(tmp_path, problem, "\ndef forward(self, x): return misspelt")
    with pytest.raises(NameError):
        answer(x=torch.ones(4), n=4)


def test_a_model_that_keeps_state_or_writes_its_input_starts_afresh(tmp_path):
    forward = "x.add_(self.calls.add_(1))"
    layers = "self.register_buffer('calls', torch.zeros(()))"
    problem = problem_text("n = 64", "torch.rand(n)", forward, "x", layers)
    body = f"""
        def __init__(self): super().__init__(); {layers}
        def forward(self, x): return {forward}
        """
    x = torch.zeros(2)
    for function in answer_to(tmp_path, problem, body) * 2:
        assert function(x=x, n=2)[0].tolist() == [1, 1]
