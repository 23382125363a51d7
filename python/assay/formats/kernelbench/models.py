"""Constructs a problem's model or an answer as KernelBench does, but with dropout off."""

from __future__ import annotations

import functools
import inspect
import random
import sys
from collections.abc import Callable, Iterable
from inspect import Parameter, Signature
from typing import Any

import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from .source import is_dropout_rate

# KernelBench's default.
SEED = 42
DROPOUTS = ("dropout", "feature_dropout", "alpha_dropout", "feature_alpha_dropout")


class Mode(TorchDispatchMode):  # type: ignore[no-untyped-call]
    def __init__(self) -> None:
        super().__init__()  # type: ignore[no-untyped-call]

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        # Otherwise the first call imports torch._dynamo, which takes seconds.
        return False

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        return self.call(func, args, kwargs or {})

    def call(self, func: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        raise NotImplementedError


class OnCpu(TorchFunctionMode):
    """Some problems put their inputs on a GPU themselves."""

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        def on_cpu(value: Any) -> Any:
            is_gpu = isinstance(value, (str, torch.device)) and str(value).startswith("cuda")
            return "cpu" if is_gpu else value

        if func is Tensor.cuda:
            return args[0]
        return func(*map(on_cpu, args), **{key: on_cpu(x) for key, x in (kwargs or {}).items()})


def op_name(func: Any) -> str:
    return str(func.overloadpacket.__name__)


def is_random(func: Any) -> bool:
    return torch.Tag.nondeterministic_seeded in func.tags


def storage_of(tensor: Tensor) -> int:
    return int(tensor.untyped_storage()._cdata)


def tensors_in(value: Any) -> list[Tensor]:
    return [leaf for leaf in tree_leaves(value) if isinstance(leaf, Tensor)]


def with_names(function: Callable[..., Any], names: Iterable[str]) -> Callable[..., Any]:
    """Tells assay that `function`, which takes any keywords, needs just these."""
    parameters = [Parameter(name, Parameter.KEYWORD_ONLY) for name in names]
    vars(function)["__signature__"] = Signature(parameters)
    return function


@functools.cache
def turn_off_dropout() -> None:
    """For the rest of the process. A mode would add its cost to every timed call."""

    def unchanged(input: Tensor, *_: Any, **__: Any) -> Tensor:
        return input

    for name in DROPOUTS:
        for owner in (torch, torch._VF):
            vars(owner).update({name: unchanged, name + "_": unchanged})

    attention: Any = nn.functional.scaled_dot_product_attention

    def attention_without_dropout(*args: Any, **kwargs: Any) -> Any:
        kwargs.pop("dropout_p", None)
        # The fifth argument is the rate.
        return attention(*(0.0 if i == 4 else each for i, each in enumerate(args)), **kwargs)

    vars(nn.functional)["scaled_dot_product_attention"] = attention_without_dropout


def seed_generators(seed: int = SEED) -> None:
    torch.default_generator.manual_seed(seed)
    if torch.cuda.is_initialized():  # type: ignore[no-untyped-call]
        torch.cuda.manual_seed_all(seed)
    random.seed(seed)
    if (numpy := sys.modules.get("numpy")) is not None:
        numpy.random.seed(seed)


def init_arguments(namespace: dict[str, Any]) -> list[Any]:
    """An answer may apply a dropout rate in a kernel of its own, so it gets 0 for one."""
    seed_generators()
    with OnCpu():
        arguments = list(namespace["get_init_inputs"]() or ())
    names = list(inspect.signature(namespace["Model"].__init__).parameters)[1:]
    names += [""] * len(arguments)
    return [0.0 if is_dropout_rate(name, x) else x for name, x in zip(names, arguments)]


def construct(kind: Callable[..., nn.Module], arguments: list[Any]) -> nn.Module:
    turn_off_dropout()
    seed_generators()
    with torch.no_grad():
        model = kind(*arguments)
    for module in model.modules():
        if isinstance(module, nn.modules.dropout._DropoutNd):
            module.p = 0.0
        elif isinstance(module, (nn.RNNBase, nn.MultiheadAttention)):
            module.dropout = 0.0
    return model


def construct_problem(namespace: dict[str, Any]) -> nn.Module:
    return construct(namespace["Model"], init_arguments(namespace))


def own_inputs(namespace: dict[str, Any]) -> list[Any]:
    with OnCpu():
        inputs = namespace["get_inputs"]()
    return [inputs] if isinstance(inputs, Tensor) else list(inputs)
