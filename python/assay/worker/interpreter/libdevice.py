"""libdevice's functions of floats, computed in f64. The interpreter has none of them."""

from __future__ import annotations

import math
import re
from typing import Any, Callable

import numpy as np
import torch

Function = Callable[..., Any]


def from_torch(function: Function) -> Function:
    return lambda values: function(torch.from_numpy(values)).numpy()


def round_half_away(x: Any) -> Any:
    whole = np.trunc(x)
    return np.where(np.abs(x - whole) >= 0.5, whole + np.sign(x), whole)


def gamma(x: Any) -> Any:
    sign = np.where((x < 0) & (np.floor(x) % 2 == 1), -1.0, 1.0)
    size = np.exp(torch.lgamma(torch.from_numpy(x)).numpy())
    return np.where((x < 0) & (x == np.floor(x)), np.nan, np.where(x == 0, 1 / x, sign * size))


AS_IN_NUMPY = (
    *("cbrt", "ceil", "copysign", "cos", "cosh", "exp", "exp2", "expm1", "fabs", "floor", "fmod"),
    *("hypot", "isinf", "isnan", "log", "log10", "log1p", "log2", "rint", "signbit", "sin"),
    *("sinh", "sqrt", "tan", "tanh", "trunc"),
)
INVERSES = ("sin", "cos", "tan", "tan2", "sinh", "cosh", "tanh")
FUNCTIONS: dict[str, Function] = {
    **{name: getattr(np, name) for name in AS_IN_NUMPY},
    **{f"a{name}": getattr(np, f"arc{name}") for name in INVERSES},
    **{
        name: from_torch(getattr(torch.special, name))
        for name in ("erf", "erfc", "erfcx", "erfinv")
    },
    "exp10": lambda x: 10.0**x,
    "fdim": lambda x, y: np.maximum(x - y, 0),
    "fma": lambda x, y, z: x * y + z,
    "ldexp": lambda x, n: np.ldexp(x, n.astype(np.int32)),
    "lgamma": from_torch(torch.lgamma),
    "normcdf": from_torch(lambda x: torch.special.erfc(-x / math.sqrt(2)) / 2),
    "normcdfinv": from_torch(torch.special.ndtri),
    "rcbrt": lambda x: 1 / np.cbrt(x),
    "rsqrt": lambda x: 1 / np.sqrt(x),
    "saturate": lambda x: np.fmin(np.fmax(x, 0), 1),
    "tgamma": gamma,
    **dict.fromkeys(("finite", "isfinite"), np.isfinite),
    **dict.fromkeys(("pow", "powi"), np.power),
    **dict.fromkeys(("round", "llround"), round_half_away),
    **dict.fromkeys(("nearbyint", "llrint"), np.rint),
    **dict.fromkeys(("fdivide", "fdiv", "ddiv"), np.divide),
    **dict.fromkeys(("fadd", "dadd"), np.add),
    **dict.fromkeys(("fsub", "dsub"), np.subtract),
    **dict.fromkeys(("fmul", "dmul"), np.multiply),
    **dict.fromkeys(("frcp", "drcp"), np.reciprocal),
    **dict.fromkeys(("fsqrt", "dsqrt"), np.sqrt),
    "frsqrt": lambda x: 1 / np.sqrt(x),
    "float2int": np.rint,
    "abs": np.abs,
}


def function_for(symbol: str) -> Function | None:
    """For a symbol of NVIDIA's, such as __nv_fast_expf, or of AMD's, such as __ocml_exp_f32."""
    name = re.sub(r"^__(nv_(fast_)?|ocml_)|_rn$|_f(32|64)$", "", symbol)
    return FUNCTIONS.get(name) or FUNCTIONS.get(re.sub("[fd]$", "", name))
