"""Syntax, arguments and launches mean what they do to Triton's compiler."""

import pytest
import torch
import triton
import triton.language as tl
from assay.worker import interpreter
from assay.worker.errors import Declined
from assay.worker.interpreter.call import Call

TWO = tl.constexpr(2.0)
exp2 = tl.exp2


def stored(kernel, *arguments, size=4, **named):
    out = torch.zeros(size, dtype=torch.float64)
    kernel[(1,)](out, *arguments, **named)
    return out.tolist()


def test_logical_operators_work_on_blocks():
    @triton.jit
    def kernel(out, ON: tl.constexpr):
        at = tl.arange(0, 4)
        tl.store(
            out + at, (ON and at > 0 and at < 3) + 2 * (at == 0 or not at < 3) + 4 * (1 < at < 3)
        )

    assert stored(kernel, True) == [2, 1, 5, 2]
    assert stored(kernel, False) == [2, 0, 4, 2]


def test_min_and_max_work_on_blocks():
    @triton.jit
    def kernel(out):
        at = tl.arange(0, min(4, 8))
        tl.store(out + at, max(min(at, 2), 1))

    assert stored(kernel) == [1, 1, 2, 2]


def test_a_loop_variable_is_a_tensor():
    @triton.jit
    def kernel(out):
        for i in range(2):
            tl.store(out + i.to(tl.int64), (i - 3) // 2)
        for j in tl.static_range(2, 4):
            tl.store(out + j + tl.arange(0, j - 1) * 0, (j - 5) // 2)

    assert stored(kernel) == [-1, -1, -2, -1]


def test_scalars_have_the_compiler_s_types():
    @triton.jit
    def kernel(out, tiny, wide: tl.float64, count, long: tl.int64):
        one, _ = 1.0, 0
        tl.store(out, (1 + tiny) - 1 + ((one + 1e-9) - 1) + tiny.to(tl.float16))
        tl.store(out + 1, (1 + wide) - 1)
        tl.store(out + 2, count * count)
        tl.store(out + 3, long * long)

    assert stored(kernel, 2.0**-30, 2.0**-30, 2**16, 2**16) == [0, 2**-30, 0, 2**32]


def test_constexprs_aliases_and_closures():
    three = tl.constexpr(3)

    @triton.jit
    def kernel(out, N: tl.constexpr = 4):
        at = tl.arange(0, N.value)
        tl.store(out + at, exp2(TWO * at) + three)

    assert stored(kernel) == [4, 7, 19, 67]


def test_a_masked_load_gives_zeros_as_every_gpu_does():
    @triton.jit
    def kernel(out, x):
        at = tl.arange(0, 4)
        tl.store(out + at, tl.load(x + at, at < 1))

    assert stored(kernel, torch.ones(1)) == [1, 0, 0, 0]


def test_a_block_is_no_condition():
    @triton.jit
    def kernel(out):
        if tl.arange(0, 4) > 9:
            tl.store(out, 1)

    with pytest.raises(TypeError, match="more than one value"):
        stored(kernel)


@triton.jit
def count_programs(total, n):
    tl.atomic_add(total, 1)


def test_grids():
    total = torch.zeros(1)
    count_programs[lambda meta: [len(range(meta["n"])), 2]](total, 3, num_warps=8)
    assert total == 6
    with pytest.raises(RuntimeError, match="at most 65535"):
        count_programs[(1, 65536)](total, 0)
    with pytest.raises(Declined, match="too slow in Triton's interpreter"), Call(is_limited=True):
        count_programs[(10**6,)](total, 0)


def test_waiting_for_a_later_program_is_declined():
    @triton.jit
    def kernel(flag):
        if tl.program_id(0) == 1:
            tl.atomic_xchg(flag, 1)
        while tl.atomic_cas(flag, 1, 1) == 0:
            pass

    with pytest.raises(Declined, match="waits for a later one"), Call():
        kernel[(2,)](torch.zeros(1, dtype=torch.int32))


@pytest.mark.parametrize(("reset", "first_call"), [(None, 1 + 2 + 8 + 1), (["total"], 1)])
def test_each_autotune_config_runs_once(reset, first_call):
    configs = [triton.Config({"N": n}, num_warps=w) for n in (1, 2, 4, 8) for w in (1, 2)]

    @triton.autotune(configs, key=[], reset_to_zero=reset)
    @triton.heuristics({"M": lambda named: named["N"]})
    @triton.jit
    def kernel(total, N: tl.constexpr, M: tl.constexpr):
        tl.static_assert(N != 4)
        tl.atomic_add(total, M)

    totals = []
    for call in interpreter.each_config():
        with call:
            totals.append(torch.zeros(1))
            kernel[(1,)](totals[-1])
    assert totals == [1, 2, 8, 8, first_call]
