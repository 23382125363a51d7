"""Infers a signature from example arguments, by running the reference on other sizes too."""

from __future__ import annotations

import itertools
import json
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor

from .dtype_names import dtype_name
from .errors import Unusable, describe
from .reference import name_example

DIM_NAMES = "mnkdhwbcegijlpqrstuv"
LARGEST_MINIMUM = 16
CASE_DTYPES = (torch.bfloat16, torch.float16, torch.float32, torch.float64)
# How a size of the example changes, by its value.
Sizes = dict[int, int]


class Run(NamedTuple):
    sizes: Sizes
    outputs: list[Tensor]
    changed: set[str]


class Inference:
    def __init__(self, reference: Callable[..., Any], example: Any) -> None:
        self.reference = reference
        self.by_name = isinstance(example, Mapping)
        self.limits: list[str] = []
        self.example = name_example(reference, example)
        self.tensors = {
            name: x.detach().cpu() for name, x in self.example.items() if isinstance(x, Tensor)
        }
        # Equal sizes are taken to be one dim, and a size of 1 to be fixed.
        self.extents = list(
            dict.fromkeys(n for x in self.tensors.values() for n in x.shape if n > 1)
        )
        floats = {x.dtype for x in self.tensors.values()}
        self.dtype = next((dtype for dtype in CASE_DTYPES if dtype in floats), None)

    def index_limit(self, x: Tensor) -> int | None:
        """For integers that look like positions: the smallest dim that holds them all."""
        if x.dtype not in (torch.int32, torch.int64) or x.numel() == 0 or x.min() < 0:
            return None
        return min((n for n in self.extents if n > x.max()), default=None)

    def resized(self, name: str, sizes: Sizes, is_signed: bool) -> Tensor:
        x = self.tensors[name]
        shape = [sizes.get(n, n) for n in x.shape]
        count = torch.Size(shape).numel()
        made = x.flatten()[torch.arange(count) % max(x.numel(), 1)].reshape(shape)
        if (limit := self.index_limit(x)) is not None:
            return made % sizes.get(limit, limit)
        return -made if is_signed else made

    def run(self, sizes: Sizes, negated: str = "", dtype: torch.dtype | None = None) -> Run:
        inputs = {name: self.resized(name, sizes, name == negated) for name in self.tensors}
        if dtype is not None:
            inputs = {
                name: x.to(dtype) if x.dtype == self.dtype else x for name, x in inputs.items()
            }
        before = {name: x._version for name, x in inputs.items()}
        arguments = {**self.example, **inputs}
        returned = (
            self.reference(**arguments) if self.by_name else self.reference(*arguments.values())
        )
        results = (
            returned
            if isinstance(returned, (tuple, list))
            else []
            if returned is None
            else [returned]
        )
        changed = {name for name, x in inputs.items() if x._version != before[name]}
        outputs = [y for y in results if not any(y is inputs[name] for name in changed)]
        if not all(isinstance(y, Tensor) for y in outputs):
            raise Unusable("its reference must return tensors")
        return Run(sizes, outputs, changed)

    def try_run(
        self, sizes: Sizes, negated: str = "", dtype: torch.dtype | None = None
    ) -> Run | None:
        try:
            return self.run(sizes, negated, dtype)
        except Exception:
            return None

    def follows_dtype(self, first: Run) -> bool:
        """False if the reference is tied to the example's dtype, as by a module's weights."""
        if isinstance(self.reference, torch.nn.Module) and self.reference.state_dict():
            return False
        other = torch.bfloat16 if self.dtype == torch.float32 else torch.float32
        run = self.try_run({}, dtype=other)
        wanted = [other if y.dtype == self.dtype else y.dtype for y in first.outputs]
        return run is not None and [y.dtype for y in run.outputs] == wanted

    def candidates(self, dims: dict[int, str]) -> Iterator[tuple[str, Callable[[Sizes], int]]]:
        """Ways to write a size, from the plainest on."""

        def term(n: int, times: int = 1, over: int = 1, plus: int = 0) -> Callable[[Sizes], int]:
            return lambda sizes: sizes.get(n, n) * times // over + plus

        def pair(a: int, b: int, is_sum: bool) -> Callable[[Sizes], int]:
            return lambda sizes: (
                sizes.get(a, a) + sizes.get(b, b) if is_sum else sizes.get(a, a) * sizes.get(b, b)
            )

        yield from ((name, term(n)) for n, name in dims.items())
        for n, name in dims.items():
            for c in range(1, 9):
                yield f"{name}+{c}", term(n, plus=c)
                yield f"{name}-{c}", term(n, plus=-c)
                yield f"{c + 1}*{name}", term(n, times=c + 1)
                yield f"{name}//{c + 1}", term(n, over=c + 1)
        for a, b in itertools.combinations_with_replacement(dims, 2):
            yield f"{dims[a]}*{dims[b]}", pair(a, b, False)
            yield f"{dims[a]}+{dims[b]}", pair(a, b, True)

    def output_shapes(self, runs: list[Run], dims: dict[int, str]) -> list[list[str]] | None:
        """None if some size follows no rule that is tried."""
        shapes = []
        for outputs in zip(*(run.outputs for run in runs)):
            if len({y.dim() for y in outputs}) > 1:
                return None
            shape = []
            for seen in zip(*(y.shape for y in outputs)):
                fits = (
                    text
                    for text, size in self.candidates(dims)
                    if all(size(run.sizes) == n for run, n in zip(runs, seen))
                )
                text = str(seen[0]) if len(set(seen)) == 1 else next(fits, "")
                if not text:
                    return None
                shape.append(re.sub(r"\(2\*(\w)\)//2", r"\1", text))
            shapes.append(shape)
        return shapes

    def runs_from(self, n: int, least: int, step: int, first: Run) -> list[Run] | None:
        """Runs with the size `n` changed, if the reference takes all that are tried."""
        runs = []
        for other in (least, least + step, least + 2 * step, n + step):
            run = self.try_run({n: other})
            if run is None or len(run.outputs) != len(first.outputs):
                return None
            runs.append(run)
        return runs

    def free_dims(self, first: Run) -> tuple[dict[int, str], dict[int, str], list[Run]]:
        """The sizes that can change, how inputs write each, and the runs that show it."""
        names = (name for name in DIM_NAMES if name not in self.example)
        dims: dict[int, str] = {}
        written: dict[int, str] = {}
        runs = [first]
        for n in self.extents:
            # Even sizes come last, or a reference that only needs two rows would get no odd tail.
            for step, least in itertools.product((1, 2), range(1, min(n, LARGEST_MINIMUM) + 1)):
                if n % step != 0 or least * step > n:
                    continue
                passed = self.runs_from(n, least * step, step, first)
                name = f"({step}*?)" if step > 1 else "?"
                if passed and self.output_shapes([*runs, *passed], {**dims, n: name}) is not None:
                    written[n] = letter = next(names)
                    dims[n] = name.replace("?", letter)
                    runs += passed
                    self.limits += [f"{letter} >= {least}"] if least > 1 else []
                    break
        return dims, written, runs

    def tensor_text(self, name: str, dims: dict[int, str], first: Run) -> str:
        x = self.tensors[name]
        words = [] if x.dtype == self.dtype else [dtype_name(x.dtype)]
        if (limit := self.index_limit(x)) is not None:
            words = [*([] if x.dtype == torch.int64 else words), f"index({dims.get(limit, limit)})"]
        elif x.dtype in CASE_DTYPES and bool((x > 0).all()):
            # torch.rand is positive by chance, so this is kept only if a negative value does harm.
            signed = self.try_run({}, negated=name)
            if signed is None or any(y.float().isnan().any() for y in signed.outputs):
                words.append("positive")
        elif not x.is_floating_point() and x.dtype != torch.bool and x.numel() > 0:
            words.append(f"range({int(x.min())}, {int(x.max())})")
        sizes = [dims.get(n, str(n)) for n in x.shape]
        return declaration(name, words, sizes) + ("!" if name in first.changed else "")

    def signature(self) -> tuple[str, dict[str, Any]]:
        first = self.run({})
        if not self.follows_dtype(first):
            self.dtype = None
        dims, letters, runs = self.free_dims(first)
        parameters = []
        for name, value in self.example.items():
            if name in self.tensors:
                parameters.append(self.tensor_text(name, dims, first))
            elif type(value) is bool:
                parameters.append(f"{name}: bool in ({value},)")
            elif type(value) in (int, float, str):
                text = json.dumps(value)
                parameters.append(f"{name}: {type(value).__name__} = {text}")
            else:
                raise Unusable(
                    f"{name} is a {type(value).__name__}. "
                    "An example holds only tensors, numbers, bools and strings"
                )
        shapes = self.output_shapes(runs, dims) or []
        outputs = []
        for number, (y, sizes) in enumerate(zip(first.outputs, shapes)):
            name = "out" if len(shapes) == 1 else f"out{number}"
            outputs.append(
                declaration(name, [] if y.dtype == self.dtype else [dtype_name(y.dtype)], sizes)
            )
        row = {letter: n if dims[n] == letter else n // 2 for n, letter in letters.items()}
        return " -> ".join(", ".join(part) for part in (parameters, outputs) if part), row


def declaration(name: str, words: Sequence[str], sizes: Sequence[str]) -> str:
    plain = (
        size[1:-1] if size.startswith("(") and size.endswith(")") and size.count("(") == 1 else size
        for size in sizes
    )
    return f"{name}{': ' if words else ''}{' '.join(words)}[{', '.join(plain)}]"


def infer(reference: Callable[..., Any], example: Any) -> tuple[str, dict[str, Any], list[str]]:
    """The signature, the example's own sizes as a row to time, and limits on the dims."""
    try:
        inference = Inference(reference, example)
        return *inference.signature(), inference.limits
    except Exception as error:
        raise Unusable(f"has an example that gives no signature:\n{describe(error)}") from None
