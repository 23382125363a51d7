"""Shipped ops are found however a model spells them, and the program takes the rows."""

import re

import pytest
import torch
import torch.nn.functional as F
from capture_support import STRICT, capture, captured, layouts
from support import BUILD, report_in, run
from torch import nn

pytestmark = STRICT
X = torch.ones(2, 3)


@pytest.fixture(autouse=True)
def no_declarations(monkeypatch):
    """Other tests of this process declare norms, which would hide the shipped ones."""
    monkeypatch.setattr("assay.capturing.session.DECLARATIONS", [])


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.mix = nn.Linear(8, 8)
        self.attention = nn.Softmax(-1)

    def forward(self, x):
        return self.attention(self.mix(x) @ x.mT) @ x


class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.layers = nn.Sequential(Block(), Block(), Block())

    def forward(self, x):
        return self.layers(x).transpose(1, 2).softmax(1)


ROWS = {
    "softmax 2x5x5 f32 layers.*.attention (3 calls)": "softmax self=f32[2,5,5] dim=-1",
    "softmax 2x8x5 f32 Model (1 call)": "softmax self=f32[2,8,5]s[40,1,8] dim=1",
}


@pytest.mark.parametrize("device", ["cpu", "meta"])
@pytest.mark.parametrize("mode", [torch.enable_grad, torch.no_grad, torch.inference_mode])
def test_equal_calls_are_one_row_that_says_where_and_how_often(device, mode):
    with torch.device(device), mode():
        model = Model()
        suite = captured("softmax", lambda: model(torch.ones(2, 5, 8)), model)
    assert {row.label: case for row, case in zip(suite.rows, layouts(suite), strict=True)} == ROWS
    assert suite.rows[0].places == {f"layers.{n}.attention": 1 for n in range(3)}


def test_labels_are_the_names_of_rows_in_reports(tmp_path):
    suite = captured("softmax", lambda: Model()(torch.ones(2, 5, 8)))
    assert repr(suite).splitlines()[:3] == [
        "Suite of softmax: 2 rows from 4 calls",
        "  softmax 2x5x5 f32 layers.*.attention (3 calls)",
        "      softmax self=f32[2,5,5]:normal(1,0,1) dim=-1",
    ]
    suite.save(tmp_path / "model.suite")
    run(tmp_path, "bench", "--suite", "model.suite")
    assert [row["workload"] for row in report_in(tmp_path)["bench"]["rows"]] == list(ROWS)


def test_any_name_of_a_module_gives_a_label_of_its_own(tmp_path):
    model = nn.ModuleDict({'a"\n# \udc80é': nn.Softmax(0)})
    [layer] = model.values()
    suite = captured("softmax", lambda: (layer(X), layer(X.T.contiguous().T)), model)
    first, second = (row.label for row in suite.rows)
    assert first != second
    assert re.fullmatch(r"softmax 2x3 f32 a' # é \(1 call\) #\w{8}", first)
    suite.save(tmp_path / "odd.suite")
    assert run(tmp_path, "replay", "odd.suite", "--kernel", "reference").stdout.count("passed") == 2


class Tagged(torch.Tensor):
    pass


SPELLINGS = {
    "softmax self=f32[2,3] dim=1": [
        lambda: torch.softmax(X, 1),
        lambda: torch.softmax(input=X, axis=1),
        lambda: X.softmax(dim=1),
        lambda: F.softmax(X, 1),
        lambda: F.softmin(X, 1),
        lambda: F.softmax(X.as_subclass(Tagged), 1),
        lambda: F.softmax(X.bfloat16(), 1, dtype=torch.float32),
        lambda: nn.Softmax(1)(X),
        lambda: torch.special.softmax(X, 1),
        lambda: torch.ops.aten.softmax(X, 1),
        lambda: torch.ops.aten._softmax.default(X, 1, False),
        torch.compile(lambda: X.softmax(1)),
    ],
    "log_softmax self=f32[2,2]s[3,1]+4 dim=0": [
        lambda: nn.LogSoftmax(0)(X[:, 1:]),
        lambda: X[:, 1:].log_softmax(0),
    ],
    "sum self=f32[2,3] dim=[1] keepdim=true": [
        lambda: X.sum(1, True),
        lambda: torch.sum(X, axis=(1,), keepdims=True),
        lambda: torch.sum(X, [1], True, out=torch.empty(2, 1)),
    ],
    "sum self=bool[2,3]": [lambda: X.bool().sum(), lambda: X.bool().sum(None)],
    "mean self=f16[2,3]s[0,1] dim=[0,1]": [lambda: X[0].half().expand(2, 3).mean((0, 1))],
    "amax self=f32[2,3]": [X.amax, X.max, lambda: (torch.max(X), X.max(0), torch.max(X, X))],
    "amin self=f32[2,3] dim=[-1]": [lambda: torch.amin(X, -1)],
    "layer_norm self=f32[6] weight=f32[6] bias=f32[6]": [
        lambda: nn.LayerNorm(6)(X.flatten()),
        lambda: nn.LayerNorm([2, 3])(X),
        lambda: torch.native_layer_norm(X, [2, 3], X, X, 1e-5),
    ],
    "rms_norm self=bf16[2,3] eps=1.1920928955078125e-07": [
        lambda: nn.RMSNorm(3, elementwise_affine=False)(X.bfloat16()),
        lambda: F.rms_norm(X.bfloat16(), [3], eps=2**-23),
    ],
    "embedding_bag weight=f32[2,3] indices=i64[4] offsets=i64[2] mode=1 padding_idx=1": [
        lambda: nn.EmbeddingBag(2, 3, padding_idx=-1)(torch.eye(2).long()),
        lambda: F.embedding_bag(torch.eye(2).long(), X, padding_idx=1),
        lambda: torch.embedding_bag(
            X, torch.arange(4) % 2, torch.arange(2), False, 1, False, None, False, -1
        ),
    ],
}


@pytest.mark.parametrize("case", SPELLINGS)
def test_every_spelling_gives_the_same_row(case):
    for number, spelling in enumerate(SPELLINGS[case]):
        suite = captured(case.split()[0], spelling)
        assert (layouts(suite), suite.rows[0].calls) == ([case], 1), number


def train_every_op():
    ops = torch.ops.assay
    x = torch.rand(4, 6, requires_grad=True)
    indices, offsets = torch.tensor([0, 3, 3, 1, 2]), torch.tensor([0, 1, 1])
    x.softmax(1), x.log_softmax(0), x.sum(1), x.mean(), x.amax(0, True), x.amin(1)
    F.embedding_bag(indices, x, offsets, mode="max")
    F.embedding_bag(indices, x, offsets, mode="sum", sparse=True, per_sample_weights=x[0, :5])
    ops.embedding_bag(x, indices[:4].view(2, 2).int(), None, padding_idx=3)
    F.rms_norm(x, [6]), ops.layer_norm(x, None, x[0])
    ops.cgf_softmax(x, 1), ops.broadcasted_reduce(x, 0, "max")
    ops.batch_index_select_dim0(x.flatten(), indices, [4, 1], [4, 4], [2, 4])
    ops.group_index_select_dim0([x, x[0]], [indices, offsets])
    tables, bags = [x, x[:, :2]], (indices, torch.tensor([0, 3, 5]))
    ops.table_batched_embedding_bag(tables, *bags, 0, x[0, :5])
    ops.quantized_embedding_bag([torch.zeros(4, 9, dtype=torch.uint8)] * 2, 4, *bags)
    ops.table_batched_embedding_bag_update(
        [torch.ones(4, 6)], [torch.ones(4)], x[:2].detach(), *bags, 0.1, "rowwise_adagrad"
    )


def test_every_shipped_op_is_captured_as_the_program_lists_it(tmp_path):
    from assay.capturing.session import find_op

    torch.ops.load_library(BUILD / "lib/libassay_torch.so")
    schemas = re.findall(r"^ +(\w+)\((Tensor.*)\) ->", run(tmp_path, "list").stdout, re.MULTILINE)
    assert len(schemas) >= 24
    rows = 0
    for name, schema in schemas:
        assert re.findall(r"(\w+)(?:=(\S+?))?(?:, |$)", schema) == [
            (each.name, "" if each.default is None else repr(each.default).replace("'", '"'))
            for each in find_op(name)[0].parameters
        ]
        suite = captured(name, train_every_op)
        suite.save(tmp_path / f"{name}.case")
        rows += len(suite.rows)
    assert rows == len(schemas) + 3, "embedding_bag has three rows, and its dense gradient two"
    assert run(tmp_path, "replay", ".", "--kernel", "reference").stdout.count(": passed") == rows


def bag_values(indices, offsets, rows=100_000, **keywords):
    table = torch.ones(rows, 1, device=indices.device)
    suite = captured("embedding_bag", lambda: F.embedding_bag(indices, table, offsets, **keywords))
    return re.findall(r"(?:indices|offsets)=\S+?:(\S+)", suite.rows[0].case)


def test_indices_and_offsets_resemble_those_of_the_model():
    torch.manual_seed(1)
    uniform, even = torch.randint(100_000, [8000]), torch.arange(0, 8000, 20)
    assert bag_values(uniform, even) == ["index(2)", "even"]
    assert bag_values(uniform.to("meta"), even.to("meta")) == ["index(2)", "even"]
    assert bag_values(uniform % 50, torch.tensor([0, 7])) == ["first(2,50)", "[0,7]"]
    assert bag_values(torch.arange(8000), even)[0] == "walk(1)"
    hot = torch.multinomial(torch.arange(1, 100_001) ** -1.3, 8000, replacement=True)
    assert bag_values(hot, even)[0] == "zipf(2,1.3)"
    padded = uniform.clamp(min=1) * (torch.arange(8000) % 4 > 0)
    assert bag_values(padded, even, padding_idx=0)[0] == "index(2):sprinkle(102,0.25,0)"
    lengths = torch.tensor([0, 0, 1, 10, 20, 30, 39, 60]).repeat(50)
    assert bag_values(uniform, lengths.cumsum(0) - lengths)[1] == "ragged(3,0.25,1)"


@pytest.mark.parametrize(
    ("tensor", "reason"),
    [
        (X.cfloat(), "self is torch.complex64, which cases do not have"),
        (X.to_sparse(), "self is a sparse tensor"),
        (torch.ones([1] * 17), "self has more than 16 dims"),
    ],
)
def test_a_call_that_no_case_expresses_is_reported(tmp_path, tensor, reason):
    def total():
        X.sum(), tensor.sum(), tensor.sum()

    message = f"Skipped 2 calls from total: {reason}"
    suite = captured("sum", total, warning=message)
    assert (layouts(suite), suite.skipped) == (["sum self=f32[2,3]"], [message])
    suite.save(tmp_path / "sum.suite")
    assert (tmp_path / "sum.suite").read_text().startswith(f"# {message}\n")


@pytest.mark.parametrize(
    ("op", "work", "hint"),
    [
        (
            "softmax",
            lambda: F.scaled_dot_product_attention(X, X, X),
            "softmax is fused into scaled_dot_product_attention (1 call)",
        ),
        ("softmax", lambda: X.log_softmax(0), "near: torch.ops.aten.log_softmax (1 call)"),
        ("softmax", lambda: None, "Run the model inside the `with` block"),
        ("softmax", X.exp, "The most frequent were torch.ops.aten.exp (1 call)"),
        ("log_softmax", lambda: F.cross_entropy(X, X), "fused into cross_entropy_loss"),
        ("sum_backward", X.sum, "The 1 call of sum did not need this gradient"),
    ],
)
def test_a_capture_without_a_call_says_what_it_saw(tmp_path, op, work, hint):
    suite = captured(op, work, warning=f"No call of {op} was seen")
    assert hint in repr(suite)
    (tmp_path / "old.suite").write_text("kept")
    with pytest.raises(ValueError, match=re.escape(hint)):
        suite.save(tmp_path / "old.suite")
    assert (tmp_path / "old.suite").read_text() == "kept"


def test_a_shape_under_vmap_is_not_taken_for_the_real_one():
    assert not captured("sum", lambda: torch.vmap(torch.sum)(X), warning="under vmap").rows


def test_an_aten_op_is_seen_within_other_ops():
    inner = torch.ops.aten._log_softmax
    suite = captured("log_softmax", lambda: F.cross_entropy(X, X), calls=inner)
    assert layouts(suite) == ["log_softmax self=f32[2,3] dim=1"]


@pytest.mark.parametrize(
    ("arguments", "keywords", "message"),
    [
        (["sofmax"], {}, "Did you mean 'softmax'?"),
        ([Model(), "softmax"], {}, "model is a torch.nn.Module"),
        ([F.softmax], {}, "a function with @assay.op, and not softmax"),
        (["softmax"], {"calls": "softmax"}, "calls cannot be 'softmax'"),
        (["softmax"], {"calls": len}, "is no op of PyTorch"),
        (["softmax"], {"arguments": {"dims": "axis"}}, "Did you mean 'dim'?"),
    ],
)
def test_bad_arguments_are_refused(arguments, keywords, message):
    with pytest.raises((TypeError, ValueError), match=re.escape(message)):
        capture(*arguments, **keywords)
