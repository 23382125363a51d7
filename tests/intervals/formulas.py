"""Small references that reach every rule and every lowering between them."""

import math
from collections.abc import Callable
from typing import NamedTuple

import torch
import torch.nn.functional as F


class Formula(NamedTuple):
    function: Callable
    shapes: list
    has_gradient: bool


FORMULAS = {}
M = (4, 6)
ROWS = torch.tensor([3, 0, 2, 0])
CLASSES = torch.tensor([5, -100, 2, 0])
COLUMNS = torch.tensor([[0, 5, 0], [1, 2, 3], [4, 4, 4], [2, 0, 1]])
DISTINCT = torch.tensor([[0, 5, 1], [1, 2, 3], [4, 0, 2], [2, 0, 1]])
MASK = torch.ones(M, dtype=torch.bool).tril(1)


def add(name, function, *shapes, grad=True):
    assert name not in FORMULAS
    FORMULAS[name] = Formula(function, list(shapes or [M]), grad)


def named(module, names, wrap=lambda f: f, *shapes, grad=True):
    for name in names.split():
        add(name, wrap(getattr(module, name)), *shapes, grad=grad)


def positive(x):
    return x.abs() + 0.25


def fraction(x):
    return x.sin() * 0.4 + 0.5


named(torch, "exp exp2 expm1 sigmoid tanh erf erfc sin cos tan sinh cosh atan asinh abs neg square")
named(torch, "log log2 log10 log1p sqrt rsqrt reciprocal", lambda f: lambda x: f(positive(x)))
named(torch, "asin acos atanh logit", lambda f: lambda x: f(fraction(x)))
named(torch, "floor ceil round trunc sign frac nan_to_num isnan isinf isfinite", grad=False)
named(F, "gelu silu mish softplus elu selu celu relu relu6 leaky_relu hardtanh hardswish glu")
# PyTorch's gradient has 1/6 as an f32, even in f64.
add("hardsigmoid", F.hardsigmoid, grad=False)
named(F, "logsigmoid softsign softshrink hardshrink normalize")
named(torch, "add sub mul rsub maximum minimum fmax fmin logaddexp hypot", lambda f: f, M, (6,))
named(torch, "lt le gt ge eq ne logical_and logical_or logical_xor", lambda f: f, M, M, grad=False)
named(torch, "div xlogy", lambda f: lambda a, b: f(a, positive(b)), M, M)
named(torch, "remainder fmod floor_divide", lambda f: lambda x: f(x, 0.75), grad=False)
add("copysign", torch.copysign, M, M, grad=False)
add("acosh", lambda x: (x.abs() + 2).acosh())
add("gelu_tanh", lambda x: F.gelu(x, approximate="tanh"))
add("prelu", F.prelu, M, (6,))
add("threshold", lambda x: F.threshold(x, 0.5, -2))
add("clamp", lambda x: x.clamp(-0.3, 0.7))
add("where", lambda a, b: torch.where(a > b, a * 3, b), M, M)
add("whole_powers", lambda x: (x**3, x**4, positive(x) ** -2))
add("powers", lambda a, b: (positive(a) ** 1.7, positive(a) ** b.sin(), 1e4 ** b.cos()), M, M)
add("addcmul", lambda a, b, c: a.addcmul(b, c, value=0.3).addcdiv(b, positive(c)), M, M, M)
add("lerp", lambda a, b: a.lerp(b, 0.1), M, M)
add("round_decimals", lambda x: x.round(decimals=1), grad=False)

named(torch, "sum mean prod amax amin var std logsumexp nansum", lambda f: lambda x: f(x, 1))
named(torch, "cumsum cumprod logcumsumexp softmax log_softmax", lambda f: lambda x: f(x, 0))
named(torch, "max min cummax cummin sort", lambda f: lambda x: f(x, 0)[0])
named(torch, "argmax argmin argsort count_nonzero any all", lambda f: lambda x: f(x, 1), grad=False)
add("over_all", lambda x: (x.sum(), x.mean(), x.max(), x.min(), x.var(), x.norm(), x.trace()))
add("over_two", lambda x: (x.sum((0, 2)), *torch.var_mean(x, (2, 0), keepdim=True)), (2, 3, 4))
add("norms", lambda x: (x.norm(1, 1), x.norm(3, 0), x.norm(math.inf, 1)))
add("topk", lambda x: (x.topk(2)[0], x.topk(3, 0, largest=False)[0], x.kthvalue(2)[0]))
add("masked_softmax", lambda x: x.masked_fill(~MASK, -math.inf).softmax(-1))
add("cdist", lambda a, b: torch.cdist(a, b, 1), M, M, grad=False)

add("layer_norm", lambda x, w, b: F.layer_norm(x, (6,), w, b), M, (6,), (6,))
add("rms_norm", lambda x, w: F.rms_norm(x, (6,), w, 1e-6), M, (6,))
add("group_norm", lambda x, w, b: F.group_norm(x, 2, w, b), (2, 4, 3), (4,), (4,))
add("instance_norm", F.instance_norm, (2, 3, 5))
add("batch_norm", lambda x, w, b: F.batch_norm(x, None, None, w, b, True), M, (6,), (6,))
add("fixed_batch_norm", lambda x, w: F.batch_norm(x, w.detach(), positive(w).detach(), w), M, (6,))

named(F, "mse_loss l1_loss smooth_l1_loss huber_loss cosine_similarity", lambda f: f, M, M)
add("soft_margin_loss", lambda x: F.soft_margin_loss(x, MASK.to(x.dtype) * 2 - 1))
add("bce", lambda a, b: F.binary_cross_entropy(fraction(a), fraction(b)), M, M)
add("bce_with_logits", lambda a, b: F.binary_cross_entropy_with_logits(a, fraction(b)), M, M)
add("kl_div", lambda a, b: F.kl_div(a, fraction(b), reduction="batchmean"), M, M)
add("cross_entropy", lambda x: F.cross_entropy(x, CLASSES, label_smoothing=0.1))
add("row_losses", lambda x: F.cross_entropy(x, CLASSES, positive(x[0]).detach(), reduction="none"))
add("nll_loss2d", lambda x: F.nll_loss(x, COLUMNS), (4, 6, 3))

add("matmul", torch.matmul, (2, 3, 7), (2, 7, 4))
add("linear", F.linear, M, (5, 6), (5,))
add("baddbmm", lambda c, a: c.baddbmm(a, a.mT, beta=0.3, alpha=2), (2, 3, 3), (2, 3, 5))
add("addbmm", lambda c, a: c.addbmm(a, a.mT), (3, 3), (2, 3, 5))
add("vectors", lambda a, v: (a @ v, v @ v, a.addr(a[:, 0], v), a[:, 1].addmv(a, v)), M, (6,))
add("conv1d", lambda x, w: F.conv1d(x, w, padding=2, dilation=2), (2, 2, 7), (3, 2, 3))
add("conv2d", lambda x, w, b: F.conv2d(x, w, b, 2, 1, groups=2), (2, 4, 5, 4), (6, 2, 3, 2), (6,))
add("conv3d", F.conv3d, (1, 2, 3, 3, 3), (2, 2, 2, 2, 2))
add(
    "transposed",
    lambda x, w: F.conv_transpose2d(x, w, None, 2, 1, 1, 2),
    (1, 4, 3, 3),
    (4, 3, 3, 2),
)
add(
    "attention",
    lambda q, k, v: F.scaled_dot_product_attention(q, k, v, is_causal=True, enable_gqa=True),
    *[(1, 4, 5, 4), (1, 2, 5, 4), (1, 2, 5, 4)],
)
add(
    "masked_attention",
    lambda q, k, v: F.scaled_dot_product_attention(q, k, v, MASK.triu(3)),
    *[(1, 1, 4, 4), (1, 1, 6, 4), (1, 1, 6, 4)],
)

IMAGE = (1, 2, 5, 6)
named(
    F,
    "avg_pool2d avg_pool3d max_pool3d adaptive_avg_pool2d adaptive_avg_pool3d adaptive_max_pool2d",
    lambda f: lambda x: f(x, 2),
    IMAGE,
)
add("max_pool2d", lambda x: F.max_pool2d(x, (3, 2), 2, 1, (1, 2), ceil_mode=True), IMAGE)
add("nearest", lambda x: F.interpolate(x, scale_factor=2), IMAGE)
add("fold", lambda x: F.fold(F.unfold(x, 2), (5, 6), 2), IMAGE)
add("pads", lambda x: [F.pad(x, (2, 1), mode) for mode in ("reflect", "replicate", "circular")])
add("constant_pad", lambda x: F.pad(x, (2, -1, 0, 1), value=0.1))
add("views", lambda x: (x.T[1:, ::2] * 3, x.unfold(1, 3, 2), x.diagonal(), x[2].expand(2, 6)))
add("moves", lambda x: (x.flip(0), x.roll(2, 1), x.tril(), x.triu(1), x.repeat(2, 1)))
add("joins", lambda a, b: (torch.cat([a, b * 3], 1), torch.stack([a, b], 1)), M, M)
add("gather", lambda x: (x.gather(1, COLUMNS), x.index_select(0, ROWS), x[MASK], x[:, -ROWS]))
add("index", lambda x: (x[ROWS, :, ROWS], x[:, ROWS[:, None], COLUMNS]), (4, 4, 6))
add("embedding", lambda x: F.embedding(ROWS, x, padding_idx=2, scale_grad_by_freq=True))
add("repeat_interleave", lambda x: x.repeat_interleave(ROWS, 0))
add("scatter", lambda a, b: (a.scatter(1, DISTINCT, b), a.scatter_add(1, COLUMNS, b)), M, (4, 3))
add("index_add", lambda a, b: (a.index_add(0, ROWS, b), a.index_put((ROWS,), b, True)), M, M)
add("index_copy", lambda a: (a.index_copy(0, ROWS[:3], a[1:]), a.index_fill(1, ROWS, 2)))
add("masked", lambda x: (x.masked_select(MASK), x.masked_scatter(MASK, x * 3)))
for reduce in ("sum", "mean", "amax", "amin", "prod"):
    add(
        f"scatter_{reduce}",
        lambda a, b, how=reduce: a.scatter_reduce(1, COLUMNS, b, how, include_self=False),
        *[M, (4, 3)],
        grad=reduce != "prod",
    )
add("factories", lambda x: x * torch.arange(6).to(x) + torch.eye(4, 6, dtype=x.dtype))
add("ranges", lambda x: x + torch.linspace(0, 1, 6, dtype=x.dtype) + torch.full_like(x, 0.1))


def rotate(x, angle):
    turn = torch.polar(torch.ones_like(angle), angle.detach())
    return torch.view_as_real(torch.view_as_complex(x.reshape(4, 3, 2)) * turn) + angle[..., None]


add("complex_rotation", rotate, M, (4, 3))
