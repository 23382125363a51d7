"""What passes, what only warns, and what the report says of it."""

from declared_support import assay, by_function, define, functions, fuzz
from support import report_in

MATMUL = """
@assay.op("a[m, k], b[k, n] -> out[m, n]")
def product(a, b):
    return (a.float() @ b.float()).to(a.dtype)

def tf32(a, b):
    cut = lambda x: (x.contiguous().view(torch.int32) & -8192).view(torch.float32)
    return cut(a) @ cut(b)

def hides_nan(a, b):
    return product(a, b).nan_to_num(0, torch.inf, -torch.inf)

def makes_nan(a, b):
    return product(a, b) * (a[:, :1] / a[:, :1])
"""
F32 = ("--dtype", "f32", "--tier", "small")


def test_a_failure_names_the_allowance_that_would_pass_it(tmp_path):
    define(tmp_path, MATMUL)
    result = fuzz(tmp_path, *functions("tf32", "hides_nan", "makes_nan"), *F32, status=1)
    failures = by_function(result["failures"])
    assert set(failures) == {"tf32", "makes_nan"}
    assert "This case passes with --allow tf32" in failures["tf32"]["message"]
    assert "--allow" not in failures["makes_nan"]["message"]
    assert by_function(result["tallies"])["hides_nan"]["warned"] > 0
    assert any(
        "hides_nan disagrees on special values, as in: product" in n for n in result["notes"]
    )

    flags = ("--special-values", "fail")
    result = fuzz(tmp_path, *functions("hides_nan"), *F32, *flags, status=1)
    assert "--special-values fail" in result["failures"][0]["replay"]
    fuzz(tmp_path, *functions("tf32"), *F32, "--allow", "tf32")


def test_tolerances_stand_beside_the_verdict(tmp_path):
    define(tmp_path, MATMUL)
    case = ("product a=f32[1,1]:[1.0009] b=f32[1,1]:[1]", *functions("tf32"), "--out", "assay-out")
    assert "with --rtol 0.001" in assay(tmp_path, "replay", *case, "--rtol", "1e-3").stdout
    assay(tmp_path, "replay", *case, "--atol", "8e-4", status=1)
    assert "--atol 0.0008" in report_in(tmp_path)["fuzz"]["failures"][0]["replay"]


def test_the_report_says_what_was_not_proved(tmp_path):
    define(
        tmp_path,
        """
        @assay.op("x[m, n] -> out[m]")
        def middle(x):
            return x.float().exp().median(-1).values.to(x.dtype)

        @assay.op("x[n] -> out[n]")
        def branching(x):
            h = x.float()
            return x.clone() if (h / 3 * 3 - h).sum() > 0 else x.clone()

        @assay.op("x[n] -> out[n]")
        def narrow(x):
            return x * x + x

        @assay.op("x[n] -> out[n]")
        def spectrum(x):
            return torch.fft.fft(x.float()).real.to(x.dtype)
        """,
    )
    flags = ("--kernel", "libtorch", "--op", "middle,branching,narrow,spectrum", "--tier", "small")
    result = fuzz(tmp_path, *flags, cases=40, status=2)
    tallies = {tally["op"]: tally for tally in result["tallies"]}
    assert tallies["middle"]["sampled_elements"] > tallies["middle"]["elements"] / 2
    assert tallies["branching"]["unproven_elements"] > tallies["branching"]["elements"] / 2
    assert "no element of spectrum was proved" in report_in(tmp_path)["summary"]
    notes = "\n".join(result["notes"])
    for phrase in ["median", "branching: some cases are unproven", "narrow: the reference does 16"]:
        assert phrase in notes


def test_it_finds_two_faults_of_pytorch(tmp_path):
    """The references compute in f32, and the kernels are PyTorch's own in bf16."""
    define(
        tmp_path,
        """
        import torch.nn.functional as F

        class torchs:
            def layer_norm(x, weight, bias):
                return F.layer_norm(x, weight.shape, weight, bias)

            def attention(q, k, v):
                return F.scaled_dot_product_attention(q, k, v, is_causal=True, enable_gqa=True)

        @assay.op("x[m, d], weight[d], bias[d] -> out[m, d]", grad=["bias"])
        def layer_norm(x, weight, bias):
            return torchs.layer_norm(x.float(), weight.float(), bias.float()).to(x.dtype)

        assay.op(
            "q[b, g*kv, s, d], k[b, kv, s, d], v[b, kv, s, d] -> out[b, g*kv, s, d]", grad=["v"]
        )(torchs.attention)
        """,
    )
    flags = (
        "--grad",
        "--dtype",
        "bf16",
        "--tier",
        "small",
        "--op",
        "layer_norm_backward,attention_backward",
    )
    result = fuzz(
        tmp_path, *functions("torchs.layer_norm", "torchs.attention"), *flags, cases=150, status=1
    )
    failures = {failure["op"]: failure for failure in result["failures"]}
    assert failures["layer_norm_backward"]["worst"]["position"].startswith("grad_bias")
    assert failures["attention_backward"]["worst"]["position"].startswith("grad_v")
    assert (
        "The reference itself, run in the case's dtype, errs as much"
        in failures["attention_backward"]["message"]
    )

    ones = "layer_norm_backward x=bf16[2000,1] weight=bf16[1] bias=bf16[1]"
    ones += " grad_out=bf16[2000,1]:const(1)"
    assay(
        tmp_path,
        "replay",
        ones,
        "--grad",
        *functions("torchs.layer_norm"),
        "--out",
        "assay-out",
        status=1,
    )
    worst = report_in(tmp_path)["fuzz"]["failures"][0]["worst"]
    # Each of the two threads stalls at 256.
    assert (worst["expected"], worst["got"]) == ("2000", "512")


def test_a_kernel_may_round_its_options_first(tmp_path):
    define(
        tmp_path,
        """
        import math

        @assay.op("v: positive[n], beta: float = 0.999, step: int in (1, 2, 30) -> out[n]")
        def unbias(v, beta, step):
            return v / math.sqrt(1 - beta**step)

        def in_f32(v, beta, step):
            return v / (1 - torch.tensor(beta) ** step).sqrt()

        def in_f16(v, beta, step):
            return v / (1 - torch.tensor(beta).half().float() ** step).sqrt()
        """,
    )
    result = fuzz(tmp_path, *functions("in_f32", "in_f16"), *F32, cases=40, status=1)
    assert list(by_function(result["failures"])) == ["in_f16"]


def test_ties_may_go_either_way_but_an_index_may_not_repeat(tmp_path):
    define(
        tmp_path,
        """
        @assay.op("x[n] -> indices: i64[2]", where="n >= 2")
        def best_two(x):
            return x.topk(2).indices

        either = lambda x: len(x) - 1 - x.flip(0).sort(descending=True, stable=True).indices[:2]
        twice = lambda x: torch.tensor([0, 0])
        """,
    )
    flags = ("best_two x=f32[3]:[5,1,5]", *functions("either", "twice"), "--allow", "ftz")
    printed = assay(tmp_path, "replay", *flags, status=1).stdout
    assert "either: passed" in printed and "indices has the same index twice" in printed


def test_a_gradient_that_autograd_leaves_undefined_may_be_anything(tmp_path):
    define(
        tmp_path,
        """
        @assay.op("p[n] -> out[n]")
        def entropy(p):
            return torch.xlogy(p, p)

        safe = lambda p: p * p.clamp(min=1e-30).log()
        """,
    )
    case = "entropy_backward p=f32[2]:[0,0.5] grad_out=f32[2]:[1,1]"
    assay(tmp_path, "replay", case, *functions("safe"), "--grad", "--out", "assay-out")
    assert report_in(tmp_path)["fuzz"]["tallies"][0]["unproven_elements"] == 1
