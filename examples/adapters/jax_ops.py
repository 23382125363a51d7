"""JAX's functions for the catalogue, each under `jit`. Needs `--arrays numpy --allow ftz`."""

import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

Array = Any


def jitted(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compiles the function for each case, with its options as constants."""

    @functools.wraps(function)
    def kernel(*arguments: Any) -> Any:
        options = [i for i, x in enumerate(arguments) if not isinstance(x, np.ndarray)]
        return jax.tree.map(np.array, jax.jit(function, static_argnums=options)(*arguments))

    return kernel


def as_i64(function: Callable[..., Any]) -> Callable[..., Any]:
    """JAX's indices are i32."""

    @functools.wraps(function)
    def kernel(*arguments: Any) -> Any:
        *values, indices = jax.tree.leaves(function(*arguments))
        return [*values, indices.astype(np.int64)]

    return kernel


@jitted
def elu(self: Array, alpha: float) -> Any:
    return jax.nn.elu(self, alpha)


@jitted
def gelu(self: Array, approximate: str) -> Any:
    return jax.nn.gelu(self, approximate == "tanh")


@jitted
def silu(self: Array) -> Any:
    return jax.nn.silu(self)


@jitted
def softplus(self: Array) -> Any:
    return jax.nn.softplus(self)


@jitted
def mish(self: Array) -> Any:
    return jax.nn.mish(self)


@jitted
def glu(self: Array) -> Any:
    return jax.nn.glu(self)


@jitted
def layer_norm(self: Array, eps: float) -> Any:
    # The default algorithm is documented to cancel.
    return jax.nn.standardize(self, epsilon=eps, algorithm="stable")


@jitted
def matmul(self: Array, other: Array) -> Any:
    return self @ other


@jitted
def bmm(self: Array, mat2: Array) -> Any:
    return self @ mat2


@jitted
def int_mm(self: Array, mat2: Array) -> Any:
    return jnp.matmul(self, mat2, preferred_element_type=jnp.int32)


@jitted
def grouped_mm(self: Array, mat2: Array, offsets: Array) -> Any:
    return lax.ragged_dot(self, mat2, jnp.diff(offsets))


@jitted
def conv2d(
    self: Array, weight: Array, stride: int, padding: int, dilation: int, groups: int
) -> Any:
    dims = self.ndim - 2
    return lax.conv_general_dilated(
        self,
        weight,
        [stride] * dims,
        [(padding, padding)] * dims,
        rhs_dilation=[dilation] * dims,
        feature_group_count=groups,
    )


conv1d = conv2d


@jitted
def max_pool2d(self: Array, kernel_size: int, stride: int, padding: int) -> Any:
    window, strides = (1, 1, kernel_size, kernel_size), (1, 1, stride, stride)
    pads = [(0, 0), (0, 0), (padding, padding), (padding, padding)]
    return lax.reduce_window(self, -np.inf, lax.max, window, strides, pads)


def attend(q: Array, k: Array, v: Array, **options: Any) -> Any:
    q, k, v = (x.swapaxes(1, 2) for x in (q, k, v))
    return jax.nn.dot_product_attention(q, k, v, **options).swapaxes(1, 2)


@jitted
def scaled_dot_product_attention(
    query: Array,
    key: Array,
    value: Array,
    attn_mask: Array | None,
    is_causal: bool,
    enable_gqa: bool,
) -> Any:
    return attend(query, key, value, bias=attn_mask, is_causal=is_causal)


@jitted
def sliding_window_attention(q: Array, k: Array, v: Array, scale: float, window: int) -> Any:
    # JAX puts the first query at the first key.
    earlier = k.shape[2] - q.shape[2]
    q = jnp.pad(q, ((0, 0), (0, 0), (earlier, 0), (0, 0)))
    return attend(q, k, v, scale=scale, local_window_size=(window - 1, 0))[:, :, earlier:]


@as_i64
@jitted
def topk(self: Array, k: int) -> Any:
    return lax.top_k(self, k)


@as_i64
@jitted
def argmax(self: Array, dim: int) -> Any:
    return jnp.argmax(self, dim)


@as_i64
@jitted
def sort(self: Array, dim: int, descending: bool) -> Any:
    return jnp.sort(self, dim, descending=descending), jnp.argsort(self, dim, descending=descending)


@jitted
def cumsum(self: Array, dim: int) -> Any:
    return jnp.cumsum(self, dim)


@jitted
def cumprod(self: Array, dim: int) -> Any:
    return jnp.cumprod(self, dim)


@jitted
def logcumsumexp(self: Array, dim: int) -> Any:
    return lax.cumlogsumexp(self, dim % self.ndim)


@jitted
def segment_sum(self: Array, offsets: Array) -> Any:
    segments = jnp.searchsorted(offsets[1:], jnp.arange(len(self)), side="right")
    return jax.ops.segment_sum(self, segments, len(offsets) - 1, indices_are_sorted=True)


@jitted
def quantize_fp8(self: Array, scale: Array) -> Any:
    return jnp.clip(self / scale, -448, 448).astype(jnp.float8_e4m3fn)
