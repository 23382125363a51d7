"""SwiGLU, GELU, and dropout with its noise passed in."""

import math
from functools import partial

import torch
import torch.nn.functional as F
from assay.catalogue.activations import gelu, swiglu
from kit import HALVES, HandWritten, right, truncate, without_tail, wrong

SQRT_HALF = math.sqrt(0.5)
SQRT_2_OVER_PI = math.sqrt(2 / math.pi)
CUBIC = 0.044715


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


@wrong("swiglu", "rounds the sigmoid to f16, where it underflows", dtypes=("f16",))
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


@right("relu")
def relu_select(x):
    return torch.where(x < 0, 0, x)


@wrong("relu", "keeps only what is above 1e-4")
def relu_with_threshold(x):
    return torch.where(x > 1e-4, x, 0)


@right("leaky_relu")
def leaky_relu_two_parts(x, negative_slope):
    return (x.float().clamp(min=0) + negative_slope * x.float().clamp(max=0)).to(x.dtype)


@wrong("leaky_relu", "takes the larger of x and slope * x, which fails for a slope above 1")
def leaky_relu_maximum(x, negative_slope):
    return torch.maximum(x.float(), negative_slope * x.float()).to(x.dtype)


@right("squared_relu")
def squared_relu_product(x):
    return (x.float() * x.float().clamp(min=0)).to(x.dtype)


@wrong("squared_relu", "truncates the result instead of rounding it", dtypes=HALVES)
def squared_relu_truncated(x):
    return truncate(squared_relu_product(x.float()), x.dtype)


@right("elu")
def elu_two_parts(x, alpha):
    return (x.float().clamp(min=0) + alpha * x.float().clamp(max=0).expm1()).to(x.dtype)


@wrong("elu", "divides the exponent by alpha, as CELU does")
def elu_as_celu(x, alpha):
    return F.celu(x.float(), alpha).to(x.dtype)


@right("quick_gelu")
def quick_gelu_divide(x):
    return (x.float() / (1 + torch.exp(-1.702 * x.float()))).to(x.dtype)


@wrong("quick_gelu", "has 1.7 for 1.702")
def quick_gelu_short_constant(x):
    return (x.float() * torch.sigmoid(1.7 * x.float())).to(x.dtype)


@right("silu")
def silu_exp2(x):
    return (x.float() / (1 + torch.exp2(x.float() * -math.log2(math.e)))).to(x.dtype)


@wrong("silu", "gives 0 below -8")
def silu_cut_off(x):
    return torch.where(x < -8, 0, silu_exp2(x))


def stable_softplus(h):
    return h.clamp(min=0) + torch.log1p(torch.exp(-h.abs()))


@right("softplus")
def softplus_stable(x, beta, threshold):
    h = x.float()
    return torch.where(h * beta > threshold, h, stable_softplus(h * beta) * (1 / beta)).to(x.dtype)


@wrong("softplus", "compares x with the threshold, and not beta * x")
def softplus_unscaled_threshold(x, beta, threshold):
    h = x.float()
    return torch.where(h > threshold, h, stable_softplus(h * beta) / beta).to(x.dtype)


@right("mish")
def mish_stable(x):
    return (x.float() * torch.tanh(stable_softplus(x.float()))).to(x.dtype)


@wrong("mish", "takes the tanh as a quotient of exponentials, which overflow")
def mish_overflow(x):
    e = x.float().exp()
    return (x.float() * (e * (e + 2) / (e * (e + 2) + 2))).to(x.dtype)


@right("softcap")
def softcap_reciprocal(x, cap):
    return (torch.tanh(x.float() * (1 / cap)) * cap).to(x.dtype)


@wrong("softcap", "divides in 16 bits", dtypes=HALVES)
def softcap_narrow_quotient(x, cap):
    return (torch.tanh((x / cap).float()) * cap).to(x.dtype)
