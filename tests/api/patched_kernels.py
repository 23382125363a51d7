"""Kernels that double their input, until a test patches what they read."""

import ctypes
import dataclasses
import functools
import threading
import types

import torch

FACTOR = 2
WEIGHT = torch.rand(()) + 1
UNSET = object()
LOCK = threading.Lock()
LIBM = ctypes.CDLL("libm.so.6")
LOCKED = types.SimpleNamespace(lock=LOCK, factor=2)


@dataclasses.dataclass
class Config:
    factor: int = 2


CONFIG = Config()


def multiply(x, factor=UNSET):
    with LOCK:
        return x * (FACTOR if factor is UNSET else factor)


def calls_multiply(x):
    return multiply(x)


class Scale(torch.nn.Module):
    offset = 0

    def __init__(self, factor):
        super().__init__()
        self.factor = torch.nn.Parameter(torch.tensor(float(factor)))

    def forward(self, x):
        return x * self.factor + self.offset


class Multiply(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        return x * FACTOR


@torch.no_grad()
def triples(x):
    return x * 3


@torch.no_grad()
def doubles(x):
    return x * 2


def calls_doubles(x):
    return doubles(x)


def with_default(x, config=CONFIG):
    return x * config.factor


def with_attribute(x):
    return x * with_attribute.factor


with_attribute.factor = 2


def with_lock(x):
    return x * LOCKED.factor


def with_library(x):
    LIBM.fabs.restype = ctypes.c_double
    return x * LIBM.fabs(ctypes.c_double(-FACTOR))


@functools.singledispatch
def dispatches(x):
    raise TypeError


@dispatches.register
def _(x: torch.Tensor):
    return x * FACTOR


@torch.library.custom_op("api_test::per_device", mutates_args=())
def per_device(x: torch.Tensor) -> torch.Tensor:
    raise TypeError


per_device.register_kernel("cpu")(lambda x: x * FACTOR)


def weighted_by_default(x, weight=WEIGHT):
    return weight * x


def closure(factor):
    return lambda x: x * factor


weighted_by_closure = torch.no_grad()(closure(WEIGHT))
