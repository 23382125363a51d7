"""Kernels that regroup their reference stay inside its intervals, and faulty ones do not."""

import math

import pytest
import torch
import torch.nn.functional as F
from hard_data import DTYPES, PATTERNS, draw
from probe import PROVED, SAMPLED, UNPROVEN, derive, enclose

LOG2_E = math.log2(math.e)


def in_order(x):
    return sum(x.unbind(-1)).unsqueeze(-1)


def welford_norm(x):
    mean = squares = 0
    for count, column in enumerate(x.split(1, -1), 1):
        delta = column - mean
        mean = mean + delta / count
        squares = squares + delta * (column - mean)
    return (x - mean) / (squares / x.shape[-1] + 1e-5).sqrt()


def folded_norm(x):
    variance, mean = torch.var_mean(x, -1, correction=0, keepdim=True)
    rstd = (variance + 1e-5).rsqrt()
    return torch.addcmul(-mean * rstd, x, rstd)


def online_softmax(x):
    top, total = x[:, :1], 0
    for column in x.split(1, -1):
        new_top = torch.maximum(top, column)
        total = total * (top - new_top).exp() + (column - new_top).exp()
        top = new_top
    return torch.exp2((x - top) * LOG2_E) * total.reciprocal()


def plain_softmax(x):
    weights = (x - x.amax(-1, keepdim=True)).exp()
    return weights / weights.sum(-1, keepdim=True)


def layer_norm(x):
    return F.layer_norm(x, x.shape[-1:])


def whole(x):
    return (x * 8).round()


# Each has a reference, a kernel and the inputs' shapes.
REGROUPED = {
    "welford": (layer_norm, welford_norm, [(4, 33)]),
    "folded_norm": (layer_norm, folded_norm, [(4, 3)]),
    "folded_norm_of_one": (layer_norm, folded_norm, [(9, 1)]),
    "online_softmax": (lambda x: x.softmax(-1), online_softmax, [(4, 33)]),
    "silu": (F.silu, lambda x: x / (1 + torch.exp2(x * -LOG2_E)), [(200,)]),
    "softplus": (F.softplus, lambda x: torch.where(x > 20, x, (1 + x.exp()).log()), [(200,)]),
    "one_plus_weight": (lambda x, w: x * (1 + w), lambda x, w: x + x * w, [(200,), (200,)]),
    "split_k": (
        lambda a, b, c: F.linear(a, b, c),
        lambda a, b, c: sum((a[:, k::3] @ b.T[k::3] for k in range(3)), c),
        [(5, 7), (6, 7), (6,)],
    ),
    "scale_before_product": (
        lambda a, b, s: whole(a) @ whole(b) * s,
        lambda a, b, s: (whole(a) * s) @ whole(b),
        [(9, 2), (2, 9), (9, 1)],
    ),
    "running_mean_of_one_term": (
        lambda x: F.pad(x, (0, 7)).sum(-1) / 8,
        lambda x: math.prod((1 - 1 / k for k in range(2, 9)), start=x[:, 0]),
        [(40, 1)],
    ),
    "scale_before_sum": (
        lambda x: whole(x).sum(-1, keepdim=True) / 70,
        lambda x: in_order(whole(x) * (1 / 70)),
        [(4, 70)],
    ),
}


def through_f32(function):
    return lambda *inputs: function(*(x.float() for x in inputs)).to(inputs[0].dtype)


@pytest.mark.parametrize("name", REGROUPED)
def test_a_regrouped_kernel_lies_inside(name):
    reference, kernel, shapes = REGROUPED[name]
    for dtype in DTYPES:
        for seed, pattern in enumerate(PATTERNS):
            inputs = draw(pattern, shapes, dtype, seed)
            enclosure = enclose(through_f32(reference), *inputs, dtype=dtype)
            assert not enclosure.outside(through_f32(kernel)(*inputs)).any(), (dtype, pattern)


def gradients(function, upstream, *inputs):
    leaves = [x.detach().requires_grad_() for x in inputs]
    return torch.autograd.grad(function(*leaves), leaves, upstream)


def test_an_overflow_does_not_require_nan():
    x = torch.tensor([-1000.0, -100.0])
    enclosure = enclose(lambda x: gradients(lambda h: h / (1 + (-h).exp()), x, x), x)
    assert not enclosure.outside(torch.zeros(2)).any()


def test_sums_of_whole_numbers_and_masks_are_exact():
    x = torch.ones(50_000)
    assert enclose(torch.sum, x).outside(torch.tensor(49_999.0))
    masked = enclose(lambda mask: mask + (1 - mask) * -1e9, x[:1])
    assert masked.outside(torch.tensor([1.00001]))


def test_pytorchs_bf16_layer_norm_stalls_in_the_bias_gradient():
    def norm(x, weight, bias):
        return F.layer_norm(x, (8,), weight, bias)

    inputs = draw("normal", [(400, 8), (8,), (8,)], torch.bfloat16)
    upstream = torch.ones_like(inputs[0])
    evaluation, results = derive(
        lambda *tensors: gradients(norm, *tensors), upstream, *inputs, dtype=torch.bfloat16
    )
    assert (results[2] == 256).all() and evaluation.outputs[2].outside(results[2]).all()
    assert (evaluation.outputs[2].low == 400).all()


def test_pytorchs_bf16_attention_sums_dv_over_heads_in_16_bits():
    def attention(*inputs):
        return F.scaled_dot_product_attention(*inputs, enable_gqa=True)

    shapes = [(1, 32, 2, 16), (1, 32, 2, 16), (1, 1, 2, 16), (1, 1, 2, 16)]
    inputs = draw("one_signed", shapes, torch.bfloat16)
    evaluation, results = derive(
        lambda *tensors: gradients(attention, *tensors), *inputs, dtype=torch.bfloat16
    )
    dv = evaluation.outputs[2]
    assert (dv.outside(results[2]) & (dv.proof == PROVED)).any()
    assert not dv.outside(gradients(through_f32(attention), *inputs)[2]).any()


def truncated(x):
    return (x.view(torch.int32) & -(1 << 13)).view(torch.float32)


def attend(q, k, v, narrow=lambda x: x):
    return narrow((q @ k.T).softmax(-1)) @ v


def bf16(x):
    return x.bfloat16().float()


def through_log_sum(x):
    return (x - x.logsumexp(-1, keepdim=True)).exp()


def in_base_two(x):
    weights = torch.exp2(x * LOG2_E - x.amax(-1, keepdim=True) * LOG2_E)
    return weights / weights.sum(-1, keepdim=True)


SQUARE = (16, 16)
LARGE = [draw("normal", [(64, 3)])[0] + 5000]
HALVES = draw("normal", [SQUARE] * 3, torch.bfloat16)
ALLOWED = [
    ("tf32", torch.mm, lambda a, b: truncated(a) @ truncated(b), draw("normal", [SQUARE] * 2)),
    ("fast_math", torch.tanh, lambda x: x.tanh() * (1 + 2**-11), draw("normal", [SQUARE])),
    ("fast_math", torch.log, lambda x: x.log() + 2**-21.5, [torch.tensor([1.0001])]),
    ("fast_math", torch.sin, lambda x: x.sin() + 2**-21.5, [torch.tensor([0.001])]),
    ("fast_math", lambda x: x.softmax(-1), in_base_two, LARGE),
    ("fast_math", plain_softmax, in_base_two, LARGE),
    ("logsumexp", lambda x: x.softmax(-1), through_log_sum, LARGE),
    ("logsumexp", plain_softmax, through_log_sum, LARGE),
    ("rounded_operands", attend, lambda *qkv: attend(*qkv, bf16), HALVES),
    ("rounded_operands", lambda a, b: a @ b * 0.3, lambda a, b: bf16(a * 0.3) @ b, HALVES[:2]),
    ("ftz", lambda x: x * 1e-20, torch.zeros_like, [torch.tensor([1e-20])]),
]


@pytest.mark.parametrize(("allowance", "reference", "kernel", "inputs"), ALLOWED)
def test_an_allowance_admits_its_kernel(allowance, reference, kernel, inputs):
    result = through_f32(kernel)(*inputs)
    strict, relaxed = (
        enclose(through_f32(reference), *inputs, dtype=result.dtype, **{allowance: allows})
        for allows in (False, True)
    )
    assert strict.outside(result).any()
    assert not relaxed.outside(result).any() and (relaxed.proof == PROVED).all()


def test_fast_math_leaves_a_row_with_a_huge_maximum_unproven():
    x = torch.tensor([[1.0, 2.0], [1e7, 1e7]])
    enclosure = enclose(lambda x: x.softmax(-1), x, fast_math=True)
    assert enclosure.proof.tolist() == [[PROVED] * 2, [UNPROVEN] * 2]


def test_chained_products_get_a_sampled_radius():
    def mlp(x, weight, activation=F.silu, narrow=bf16):
        for _ in range(4):
            x = narrow(activation(x) @ weight)
        return x

    x, weight = draw("normal", [(4, 64), (64, 64)], torch.bfloat16)
    inputs = x, weight / 4
    reference = through_f32(mlp)
    plain = enclose(reference, *inputs, dtype=torch.bfloat16, may_sample=False)
    assert (plain.proof == UNPROVEN).float().mean() > 0.5
    enclosure = enclose(reference, *inputs, dtype=torch.bfloat16)
    assert (enclosure.proof == SAMPLED).float().mean() > 0.5
    assert (enclosure.proof == UNPROVEN).float().mean() < 0.05
    for kernel in (mlp, lambda *tensors: mlp(*tensors, narrow=lambda h: h)):
        assert not enclosure.outside(through_f32(kernel)(*inputs)).any()
    assert enclosure.outside(through_f32(lambda *tensors: mlp(*tensors, F.relu))(*inputs)).any()
