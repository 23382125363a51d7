"""Answers the requests of backends/python/definition_session.cpp about one --define file."""

from __future__ import annotations

import ctypes
import functools
import importlib
import json
import os
import sys
from collections import Counter
from typing import Any, NoReturn

from ..declaration import DECLARATIONS, Declaration
from .arrays import Dense, dense_of_torch, library
from .channel import Channel, Message
from .errors import Unusable, advice_on_missing_modules, describe
from .function import Function
from .reference import Reference, reference_named
from .server import CompilerWatch
from .user_file import UserFile

# A reference is run twice on so many of its first cases, to see that it gives the same result.
REPEATED_CASES = 4
# Only the ops of other benchmarks have these.
FORMAT_FIELDS = ("dtype", "is_dense", "binds_by_position", "source", "problem", "warnings")


@functools.cache
def function_of(op: str, hook: str | None = None) -> Function:
    reference = reference_named(op)
    return reference.as_function() if hook is None else Function(reference.declaration.make[hook])


def call_by_name(function: Function, values: dict[str, Any], dims: dict[str, int]) -> Any:
    """A dim is passed only to an argument that has no default."""
    named = {each.name: each for each in function.named}
    taken = {
        name: value for name, value in values.items() if name in named or function.takes_any_name
    }
    needed = {
        name: dims[name]
        for name, each in named.items()
        if name in dims and each.default is each.empty
    }
    return function.bind({**needed, **taken}, threads=1)()


def type_text(dtype: Any, sizes: Any) -> str:
    return f"{str(dtype).removeprefix('torch.')}{list(sizes)}"


def bytes_of(tensor: Any) -> bytes:
    dense = tensor.resolve_neg().contiguous()
    return ctypes.string_at(dense.data_ptr(), dense.nbytes)


def plain_json(value: Any) -> Any:
    """For the values of bench rows, such as torch.bfloat16 and NumPy's integers."""
    return int(value) if hasattr(value, "__index__") else str(value)


def description_of(declaration: Declaration) -> Message:
    """What ops/declared/define.cpp makes an op from."""
    reference = Reference(declaration)
    path, line = declaration.origin
    return {
        "name": declaration.name,
        "origin": [os.path.realpath(path), line],
        "signature": reference.signature,
        "is_inferred": declaration.signature is None,
        "where": reference.where,
        "bench": json.loads(json.dumps(reference.bench, default=plain_json)),
        "grad": declaration.grad and [str(name) for name in declaration.grad],
        "reference": reference.as_function().describe(),
        "is_positional": reference.is_positional,
        "hooks": {str(name): Function(hook).describe() for name, hook in declaration.make.items()},
        **{key: value for key in FORMAT_FIELDS if (value := getattr(declaration, key))},
    }


class DefinitionServer:
    def __init__(self, file: UserFile) -> None:
        self.file = file
        self.torch: Any = None
        self.received = b""  # The elements of the request's tensors, end to end.
        self.outgoing: list[Dense] = []
        self.trace = b""
        self.recorded: Counter[str] = Counter()

    def serve(self, channel: Channel) -> NoReturn:
        channel.send({"process": os.getpid()})
        sys.meta_path.insert(0, CompilerWatch(channel))
        while True:
            text, _, self.received = channel.receive_bytes().partition(b"\0")
            request = json.loads(text)
            self.outgoing, self.trace = [], b""
            try:
                self.load()
                reply = getattr(self, request.pop("action"))(**request)
            except BaseException as error:
                subject = "" if isinstance(error, Unusable) else "raised an error:\n"
                channel.send({"error": subject + describe(error)})
                continue
            results = [result.type for result in self.outgoing]
            data = [*(result.data for result in self.outgoing), self.trace]
            channel.send({**reply, "results": results, "trace": len(self.trace)}, data)

    def load(self) -> None:
        if self.torch is not None:
            return
        if library("torch") is None:
            raise Unusable(f"needs torch, which is missing. {advice_on_missing_modules()}")
        try:
            self.file.load_definitions()
        except Unusable:
            raise
        except BaseException as error:
            advice = advice_on_missing_modules() if isinstance(error, ModuleNotFoundError) else ""
            raise Unusable(f"cannot be imported.\n{describe(error)}\n{advice}".strip()) from None
        self.recorder = importlib.import_module("assay.recorder")
        self.torch = library("torch")
        self.torch.set_num_threads(1)
        if "torch._dynamo" in sys.modules:
            self.torch.compiler.set_stance("force_eager")

    def describe(self) -> Message:
        return {"ops": [description_of(each) for each in DECLARATIONS]}

    def tensors_of(self, described: list[Message]) -> dict[str, Any]:
        """Fresh copies of the request's tensors."""
        tensors, start = {}, ctypes.cast(ctypes.c_char_p(self.received), ctypes.c_void_p).value or 0
        for each in described:
            tensor = self.torch.empty(
                each["sizes"], dtype=getattr(self.torch, each["dtype"]), device="cpu"
            )
            ctypes.memmove(tensor.data_ptr(), start, tensor.nbytes)
            start += tensor.nbytes
            tensors[each["name"]] = tensor
        return tensors

    def check_type(self, result: Any, wanted: Message, check_dtype: bool = True) -> None:
        name = wanted["name"]
        if not isinstance(result, self.torch.Tensor):
            raise Unusable(f"gives a {type(result).__name__} for {name}, and not a tensor")
        has_sizes = list(result.shape) == wanted["sizes"]
        if has_sizes and (not check_dtype or result.dtype == getattr(self.torch, wanted["dtype"])):
            return
        advice = "Cast it, as with .to(x.dtype), or state" if has_sizes else "Change it, or correct"
        raise Unusable(
            f"gives {name} as {type_text(result.dtype, result.shape)}, but its signature says "
            f"{type_text(wanted['dtype'], wanted['sizes'])}. {advice} the signature's type."
        )

    def make(
        self,
        op: str,
        input: str,
        seed: int,
        wanted: Message,
        values: Message,
        dims: Message,
        tensors: list[Message],
    ) -> Message:
        self.torch.default_generator.manual_seed(seed)
        importlib.import_module("random").seed(seed)
        if (numpy := sys.modules.get("numpy")) is not None:
            numpy.random.seed(seed)
        made = call_by_name(function_of(op, input), {**values, **self.tensors_of(tensors)}, dims)
        self.check_type(made, wanted, check_dtype=False)
        self.outgoing = [dense_of_torch(made.to(getattr(self.torch, wanted["dtype"])))]
        return {}

    def run(self, **request: Any) -> Message:
        """On inputs that assay has made wider, so the results' dtypes are not checked."""
        results = self.results(self.tensors_of(request["tensors"]), check_dtype=False, **request)
        self.outgoing = [dense_of_torch(result) for result in results]
        return {}

    def record(self, **request: Any) -> Message:
        described = request["tensors"]
        inputs = self.tensors_of(described)
        try:
            with self.recorder.following(request["values"]) as values:
                # In an f64 case, a kernel keeps its options in f64 too.
                is_f64 = any(each["dtype"] == "float64" for each in described)
                followed = request if is_f64 else {**request, "values": values}
                recording = self.recorder.record(
                    lambda: self.results(inputs, **followed), list(inputs.values())
                )
        except self.recorder.DefinitionError as error:
            raise Unusable(str(error).removeprefix("the reference ")) from None
        start = 0
        for each, tensor in zip(described, inputs.values()):
            is_same = self.received.startswith(bytes_of(tensor), start)
            start += tensor.nbytes
            if not is_same and not each["is_written"]:
                raise Unusable(
                    f"changes its input {each['name']}. Work on a copy, or write "
                    f"{each['name']}[...]! in the signature if kernels should change it too."
                )
        self.recorded[request["op"]] += 1
        if self.recorded[request["op"]] <= REPEATED_CASES:
            first, second = (
                [bytes_of(result) for result in self.results(self.tensors_of(described), **request)]
                for _ in range(2)
            )
            if first != second:
                raise Unusable(
                    "gives different results on the same inputs. If it draws random numbers, pass "
                    "the noise in as an input. Otherwise look for state, or for unwritten memory."
                )
        self.outgoing = [dense_of_torch(result) for result in recording.outputs]
        self.trace = recording.trace
        return {}

    def results(
        self,
        inputs: dict[str, Any],
        op: str,
        values: Message,
        dims: Message,
        tensors: list[Message],
        outputs: list[Message],
        variables: list[str] | None = None,
        seeds: list[str] | None = None,
        check_dtype: bool = True,
    ) -> list[Any]:
        """The outputs and then the written tensors, or else the gradients of `variables`."""
        leaves = [inputs[name].requires_grad_() for name in variables or () if name in inputs]
        arguments = {
            name: value for name, value in {**values, **inputs}.items() if name not in (seeds or ())
        }
        returned = call_by_name(function_of(op), arguments, dims)
        results = (
            list(returned)
            if isinstance(returned, (tuple, list))
            else []
            if returned is None
            else [returned]
        )
        written = [inputs[each["name"]] for each in tensors if each["is_written"]]
        while len(results) > len(outputs) and any(results[-1] is each for each in written):
            results.pop()
        if len(results) != len(outputs):
            raise Unusable(
                f"returns {len(results)} results, but its signature has {len(outputs)} after '->'"
            )
        for result, wanted in zip(results, outputs):
            self.check_type(result, wanted, check_dtype)
        if not variables:
            return results + written

        pairs = [
            (result, inputs[seed].to(result.dtype))
            for result, seed in zip(results, seeds or ())
            if seed and result.requires_grad
        ]
        found = [None] * len(leaves)
        if pairs and leaves:
            roots, gradients = zip(*pairs)
            found = self.torch.autograd.grad(roots, leaves, gradients, allow_unused=True)
        each_found = iter(
            self.torch.zeros_like(leaf) if each is None else each
            for each, leaf in zip(found, leaves)
        )
        return [next(each_found) if name in inputs else self.torch.empty(0) for name in variables]
