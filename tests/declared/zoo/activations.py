"""SwiGLU, GELU, and dropout with its noise passed in."""

import math
from functools import partial

import assay
import torch
import torch.nn.functional as F
from kit import HALVES, HandWritten, right, truncate, without_tail, wrong

SQRT_HALF = math.sqrt(0.5)
SQRT_2_OVER_PI = math.sqrt(2 / math.pi)
CUBIC = 0.044715


@assay.op("gate[*batch, d], up[*batch, d] -> out[*batch, d]", bench=[dict(batch=[256], d=4096)])
def swiglu(gate, up):
    return (F.silu(gate.float()) * up.float()).to(gate.dtype)


@right("swiglu")
def swiglu_sigmoid(gate, up):
    g = gate.float()
    return (g * torch.sigmoid(g) * up.float()).to(gate.dtype)


@right("swiglu")
def swiglu_divide(gate, up):
    g = gate.float()
    return (g / (1 + torch.exp(-g)) * up.float()).to(gate.dtype)


@right("swiglu")
def swiglu_reciprocal(gate, up):
    g = gate.float()
    return (g * up.float() * (1 + torch.exp(-g)).reciprocal()).to(gate.dtype)


@wrong("swiglu", "rounds the sigmoid to 16 bits", dtypes=HALVES)
def swiglu_narrow_sigmoid(gate, up):
    return (gate.float() * torch.sigmoid(gate).float() * up.float()).to(gate.dtype)


@wrong("swiglu", "takes the sigmoid as e / (1 + e), which overflows")
def swiglu_overflow(gate, up):
    e = gate.float().exp()
    return (gate.float() * (e / (1 + e)) * up.float()).to(gate.dtype)


@wrong("swiglu", "clamps the sigmoid's argument to [-10, 10]")
def swiglu_clamped(gate, up):
    g = gate.float()
    return (g * torch.sigmoid(g.clamp(-10, 10)) * up.float()).to(gate.dtype)


@wrong("swiglu", "leaves zeros in the last partial tile")
def swiglu_lost_tail(gate, up):
    out = swiglu(gate, up)
    out[..., without_tail(out.shape[-1]) :] = 0
    return out


@right("swiglu", grad=True)
def swiglu_autograd(gate, up):
    def backward(dy, gate, up):
        dy, g = dy.float(), gate.float()
        s = torch.sigmoid(g)
        return dy * (g * s * (1 - s) + s) * up.float(), dy * (g * s)

    return HandWritten.apply(swiglu_sigmoid, backward, gate, up)


@wrong("swiglu", "treats the sigmoid as a constant in dgate", grad=True)
def swiglu_autograd_missing_term(gate, up):
    def backward(dy, gate, up):
        scaled = dy.float() * torch.sigmoid(gate.float())
        return scaled * up.float(), scaled * gate.float()

    return HandWritten.apply(swiglu_sigmoid, backward, gate, up)


@assay.op(
    'x[*batch, d], approximate: str in ("none", "tanh") -> out[*batch, d]',
    bench=[dict(batch=[256], d=4096)],
)
def gelu(x, approximate):
    return F.gelu(x.float(), approximate=approximate).to(x.dtype)


def s_curve(h, approximate, cubic=CUBIC):
    """The factor that rises from -1 to 1."""
    if approximate == "tanh":
        return torch.tanh(SQRT_2_OVER_PI * h * (1 + cubic * h * h))
    return torch.erf(h * SQRT_HALF)


@right("gelu")
def gelu_torch(x, approximate):
    return F.gelu(x, approximate=approximate)


@right("gelu")
def gelu_formula(x, approximate):
    h = x.float()
    return (0.5 * h * (1 + s_curve(h, approximate))).to(x.dtype)


@right("gelu")
def gelu_multiply_add(x, approximate):
    h = x.float()
    return (h * (0.5 * s_curve(h, approximate) + 0.5)).to(x.dtype)


@wrong("gelu", "always uses the tanh form")
def gelu_always_tanh(x, approximate):
    return gelu(x, "tanh")


@wrong("gelu", "uses x * sigmoid(1.702 x) for the tanh form")
def gelu_quick(x, approximate):
    h = x.float()
    return (h * torch.sigmoid(1.702 * h) if approximate == "tanh" else F.gelu(h)).to(x.dtype)


@wrong("gelu", "has 0.04475 for 0.044715", dtypes=("f32", "f16"))
def gelu_mistyped_constant(x, approximate):
    h = x.float()
    return (0.5 * h * (1 + s_curve(h, approximate, 0.04475))).to(x.dtype)


@wrong("gelu", "truncates the result instead of rounding it", dtypes=HALVES)
def gelu_truncated(x, approximate):
    return truncate(gelu(x.float(), approximate), x.dtype)


def gelu_gradient(dy, x, approximate):
    h = x.float()
    curve = s_curve(h, approximate)
    if approximate == "tanh":
        slope = (1 - curve * curve) * SQRT_2_OVER_PI * (1 + 3 * CUBIC * h * h)
    else:
        slope = SQRT_2_OVER_PI * torch.exp(-0.5 * h * h)
    return (dy.float() * (0.5 * (1 + curve) + 0.5 * h * slope),)


@right("gelu", grad=True)
def gelu_autograd(x, approximate):
    forward = partial(gelu_formula, approximate=approximate)
    return HandWritten.apply(forward, partial(gelu_gradient, approximate=approximate), x)


@wrong("gelu", "always takes the gradient of the tanh form", grad=True)
def gelu_autograd_always_tanh(x, approximate):
    forward = partial(gelu_formula, approximate=approximate)
    return HandWritten.apply(forward, partial(gelu_gradient, approximate="tanh"), x)


@assay.op(
    "x[m, n], noise: f32 range(0, 1)[m, n], p: float in (0.1, 0.25, 0.5) -> out[m, n]",
    bench=[dict(m=256, n=4096)],
)
def dropout(x, noise, p):
    return torch.where(noise >= p, x.float() / (1 - p), 0.0).to(x.dtype)


@right("dropout")
def dropout_reciprocal(x, noise, p):
    return (x.float() * (1 / (1 - p))).masked_fill(noise < p, 0).to(x.dtype)


@right("dropout")
def dropout_scaled_mask(x, noise, p):
    return (x.float() * ((noise >= p).float() / (1 - p))).to(x.dtype)


@right("dropout")
def dropout_mask_first(x, noise, p):
    return ((x * (noise >= p)).float() / (1 - p)).to(x.dtype)


@wrong("dropout", "scales by 1 + p")
def dropout_linear_scale(x, noise, p):
    return (x.float() * (1 + p) * (noise >= p)).to(x.dtype)


@wrong("dropout", "rounds the scale to 16 bits", dtypes=HALVES)
def dropout_narrow_scale(x, noise, p):
    return x * ((noise >= p).to(x.dtype) / (1 - p))


@wrong("dropout", "rounds the threshold down to a multiple of 1/256")
def dropout_byte_threshold(x, noise, p):
    return torch.where(noise >= int(p * 256) / 256, x.float() / (1 - p), 0.0).to(x.dtype)
