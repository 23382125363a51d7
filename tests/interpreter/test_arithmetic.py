"""The corrected interpreter against PyTorch, bit for bit."""

import math
import operator

import pytest
import torch
import triton
import triton.language as tl
from assay.worker.errors import Declined
from triton.language.extra import libdevice
from triton.language.extra.libdevice import rsqrt

NARROW = [torch.bfloat16, torch.float16]
FP8 = [torch.float8_e4m3fn, torch.float8_e5m2]


@triton.jit
def mapping(x, y, out, F: tl.constexpr, N: tl.constexpr):
    at = tl.arange(0, N)
    tl.store(out + at, F(tl.load(x + at), tl.load(y + at)))


def mapped(function, x, y=None, dtype=None):
    out = torch.empty(x.shape, dtype=dtype or x.dtype)
    mapping[(1,)](x, x if y is None else y, out, function, x.numel())
    return out


def assert_same(got, expected):
    torch.testing.assert_close(got.double(), expected.double(), rtol=0, atol=0, equal_nan=True)


def every(dtype):
    bits = {1: torch.int8, 2: torch.int16}[dtype.itemsize]
    return torch.arange(256**dtype.itemsize).to(bits).view(dtype)


def random(dtype, *sizes, seed=0):
    return torch.randn(sizes or 1024, generator=torch.Generator().manual_seed(seed)).to(dtype)


def same(x, _):
    return x


@pytest.mark.parametrize("dtype", NARROW + FP8)
def test_widening_is_exact(dtype):
    assert_same(mapped(same, every(dtype), dtype=torch.float32), every(dtype))


@pytest.mark.parametrize("dtype", NARROW + FP8)
def test_narrowing_rounds_to_nearest_even(dtype):
    exact = every(dtype).float().nan_to_num(0, 0, 0).sort().values.double()
    ties = ((exact + exact.roll(1)) / 2).float()
    for x in (ties, ties.nextafter(ties + math.inf), ties.nextafter(ties - math.inf)):
        assert_same(mapped(same, x, dtype=dtype), x.to(dtype))


def test_conversions_at_the_limits():
    x = torch.tensor([3.4e38, -math.inf, math.nan, -2.7])
    assert_same(mapped(same, x, dtype=torch.bfloat16), x.bfloat16())
    assert_same(mapped(same, x, dtype=FP8[0]), torch.tensor([448, -448, math.nan, -2.75]))
    assert mapped(same, x, dtype=torch.int32).tolist() == [2**31 - 1, -(2**31), 0, -2]
    assert mapped(same, torch.tensor([3, 257, 259, -1]), dtype=torch.bfloat16).tolist() == [
        3,
        256,
        260,
        -1,
    ]
    toward_zero = mapped(lambda x, _: x.to(tl.bfloat16, "rtz"), torch.tensor([1.999, -1.999]))
    assert toward_zero.tolist() == [2 - 2**-7, 2**-7 - 2]


@pytest.mark.parametrize("op", [operator.add, operator.sub, operator.mul, operator.lt, operator.ne])
def test_bf16_arithmetic(op):
    x, y = random(torch.bfloat16), random(torch.bfloat16, seed=1)
    assert_same(mapped(op, x, y), op(x, y))


def test_other_bf16_functions():
    x, y = random(torch.bfloat16), random(torch.bfloat16, seed=1)
    assert_same(
        mapped(lambda x, y: tl.where(x > 0.5, -x, tl.abs(y)), x, y),
        torch.where(x > 0.5, -x, y.abs()),
    )
    assert_same(mapped(tl.maximum, x, y), torch.maximum(x, y))
    assert_same(mapped(lambda x, y: tl.fma(x, y, y), x, y), (x.double() * y + y).bfloat16())


def test_maximum_and_clamp_drop_nan():
    x = torch.tensor([math.nan, 3.0])
    assert mapped(lambda x, _: tl.maximum(x, 1.0), x).tolist() == [1, 3]
    assert mapped(lambda x, _: tl.clamp(x, 1.0, 2.0), x).tolist() == [1, 2]


def test_integer_division_truncates():
    x, y = torch.tensor([7, -7, 7, -7]), torch.tensor([2, 2, -2, -2])
    assert mapped(operator.floordiv, x, y).tolist() == [3, -3, -3, 3]
    assert mapped(operator.mod, x, y).tolist() == [1, -1, 1, -1]


@pytest.mark.parametrize("name", ["tanh", "erfc", "log1p", "asin", "lgamma", "trunc", "exp2"])
def test_libdevice(name):
    x = random(torch.float32)
    expected = getattr(torch, name)(x.double()).float()
    assert_same(mapped(lambda x, _: getattr(libdevice, name)(x), x), expected)


def test_libdevice_by_other_names():
    x = torch.tensor([0.25, 2.5])
    assert mapped(lambda x, _: rsqrt(x), x)[0] == 2
    assert mapped(lambda x, _: tl.extra.cuda.libdevice.round(x), x).tolist() == [0, 3]
    assert mapped(lambda x, _: libdevice.pow(x, 2), x).tolist() == [0.0625, 6.25]
    assert mapped(lambda x, _: libdevice.div_rn(x, 2.0), x).tolist() == [0.125, 1.25]
    assert mapped(lambda x, _: libdevice.tgamma(x - 2.75), x).tolist() == pytest.approx(
        [math.gamma(-2.5), math.gamma(-0.25)]
    )


@pytest.mark.parametrize(
    "function",
    [
        lambda x, _: libdevice.add_rz(x, x),
        lambda x, _: tl.inline_asm_elementwise("mov.b32 $0, $1;", "=r,r", [x], tl.float32, True, 1),
    ],
)
def test_what_cannot_be_run_is_declined(function):
    with pytest.raises(Declined, match=r"test_arithmetic.py:\d+: Triton's interpreter cannot run"):
        mapped(function, torch.ones(2))


@triton.jit
def product(a, b, out, PRECISION: tl.constexpr):
    at = tl.arange(0, 32)[:, None] * 32 + tl.arange(0, 32)[None, :]
    tl.store(out + at, tl.dot(tl.load(a + at), tl.load(b + at), input_precision=PRECISION))


@pytest.mark.parametrize("dtype", [*NARROW, *FP8, torch.int8])
def test_dot(dtype):
    a, b = ((random(torch.float32, 32, 32, seed=seed) * 30).round().to(dtype) for seed in (0, 1))
    out = torch.empty(32, 32)
    product[(1,)](a, b, out, None)
    assert_same(out, a.double() @ b.double())


@pytest.mark.parametrize(("precision", "kept"), [(None, 0), ("tf32", 0), ("ieee", 2**-11)])
def test_dot_of_f32_is_in_tf32_by_default(precision, kept):
    out = torch.empty(32, 32)
    product[(1,)](torch.eye(32) * (1 + 2**-11), torch.eye(32), out, precision)
    assert out[0, 0] == 1 + kept


@triton.jit
def affine(a1, b1, a2, b2):
    return a1 * a2, b1 * a2 + b2


@triton.jit
def larger(x, y):
    result = y
    if x > y:
        result = x
    return result


def test_reductions():
    x = torch.tensor([256, 1, 1, 1], dtype=torch.bfloat16)
    assert mapped(lambda x, _: tl.sum(x, 0), x)[0] == 258
    assert mapped(lambda x, _: tl.argmax(-x, 0), x)[0] == 1
    assert mapped(lambda x, _: tl.reduce(-x, 0, larger), x)[0] == -1
    assert 0 <= mapped(lambda x, _: tl.argmax(x, 0), torch.full((4,), math.nan))[0] < 4
    assert mapped(lambda x, _: tl.max(x), torch.tensor([math.nan, 2.0]))[0] == 2

    def row_sums(x, _):
        return tl.broadcast_to(tl.sum(x.reshape(2, 2), -1, keep_dims=True), 2, 2).reshape(4)

    assert mapped(row_sums, torch.arange(4.0)).tolist() == [1, 1, 5, 5]
    assert mapped(row_sums, torch.arange(4.0).half()).tolist() == [1, 1, 5, 5]


def test_scans():
    a, b = torch.tensor([5.0, 2, -1, 3]), torch.tensor([1.0, 2, 3, 4])
    assert mapped(lambda a, b: tl.associative_scan((a, b), 0, affine)[1], a, b).tolist() == [
        1,
        4,
        -1,
        1,
    ]
    assert mapped(lambda x, _: tl.cumsum(x, 0, reverse=True), b).tolist() == [10, 9, 7, 4]
    assert mapped(lambda x, _: tl.cumprod(x, 0), a.bfloat16()).tolist() == [5, 10, -10, -30]
    assert mapped(lambda x, _: tl.associative_scan(x, 0, larger, True), a).tolist() == [5, 3, 3, 3]


@pytest.mark.parametrize("dtype", [*NARROW, torch.float32])
def test_atomic_add(dtype):
    @triton.jit
    def add(totals, before):
        at = tl.arange(0, 8)
        tl.store(before + at, tl.atomic_add(totals + at % 2, at * 0.5, at < 7), at < 7)

    totals, before = torch.ones(2, dtype=dtype), torch.zeros(8, dtype=dtype)
    add[(1,)](totals, before)
    assert (totals.tolist(), before.tolist()) == ([7, 5.5], [1, 1, 1, 1.5, 2, 3, 4, 0])
