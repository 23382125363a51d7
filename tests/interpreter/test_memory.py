"""Accesses outside a tensor."""

import contextlib
import inspect
import re

import pytest
import torch
import triton
import triton.language as tl
from assay.worker.errors import FatalFault
from assay.worker.interpreter.call import Call


@triton.jit
def touch(x_ptr, offset, HOW: tl.constexpr):
    pointers = x_ptr + offset + tl.zeros((2, 1), tl.int32)
    if HOW == "load":
        tl.load(pointers.T)
    if HOW == "store":
        tl.store(pointers, 1)
    if HOW == "atomic_add":
        tl.atomic_add(pointers, 1)
    if HOW == "atomic_max":
        tl.atomic_max(pointers, 1.0)
    if HOW == "masked":
        tl.store(pointers, 1, offset < 0)


def fault_of(kernel, *arguments, **operands):
    with pytest.raises(FatalFault) as raised, Call() as call:
        for name, operand in operands.items():
            call.add_operand(name, operand)
        # A wrapper with a fallback must not hide the fault.
        with contextlib.suppress(Exception):
            kernel[(1,)](*arguments)
    assert raised.value.kind == "memory"
    return str(raised.value)


@pytest.mark.parametrize("how", ["load", "store", "atomic_add", "atomic_max"])
def test_the_message_has_the_line_the_argument_and_the_offset(how):
    message = fault_of(touch, torch.zeros(5), 5, how)
    found = re.fullmatch(
        r".*test_memory.py:(\d+): [a-z ]+ x_ptr\[5\], 1 element past the end of a tensor that it "
        r"allocated, in program \(0, 0, 0\) of touch",
        message,
    )
    assert f"tl.{how}(" in inspect.findsource(touch.fn)[0][int(found[1]) - 1]


def test_an_operand_ends_where_its_elements_do():
    x = torch.zeros(4, 8)[1:3, :3]
    assert "x_ptr[-1], 1 element before the start of the operand x" in fault_of(
        touch, x, -1, "load", x=x
    )
    assert "x_ptr[4], 2 elements past the end" in fault_of(touch, x[1], 4, "load", x=x)
    assert "x_ptr[3], in a gap between" in fault_of(touch, x, 3, "load", x=x)
    with Call() as call:
        call.add_operand("x", x)
        touch[(1,)](x[0], 10, "store")
        touch[(1,)](x, 99, "masked")
    assert x.tolist() == [[0, 0, 0], [0, 0, 1]]


def test_an_access_into_another_argument_is_outside():
    @triton.jit
    def kernel(first, second, offset):
        tl.store(first + offset, 1)

    first, second = torch.zeros(4), torch.zeros(4)
    offset = (second.data_ptr() - first.data_ptr()) // 4
    assert f"writes first[{offset}]" in fault_of(kernel, first, second, offset)
    assert not second.any()


def test_a_pointer_may_come_from_either_of_two_tensors():
    @triton.jit
    def kernel(pair, offset):
        tl.store(tl.where(tl.arange(0, 2) == 0, pair[0], pair[1] + offset), 1)

    pair = torch.zeros(1), torch.zeros(3)
    kernel[(1,)](pair, 2)
    assert [each.tolist() for each in pair] == [[1], [0, 0, 1]]
    assert "writes pair[1][3]" in fault_of(kernel, pair, 3)


def test_descriptors_and_empty_tensors():
    @triton.jit
    def kernel(x, rows):
        tl.make_tensor_descriptor(x, [rows, 4], [4, 1], [4, 4]).load([0, 0])

    kernel[(1,)](torch.zeros(2, 4), 2)
    assert "reads x[8]" in fault_of(kernel, torch.zeros(2, 4), 3)
    assert "of an empty tensor" in fault_of(touch, torch.zeros(0), 0, "load")
