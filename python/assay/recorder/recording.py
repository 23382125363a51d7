"""Runs a reference, and writes each of its ATen calls to a trace."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.utils._python_dispatch import TorchDispatchMode

from .lowerings import COMPLEX_LOWERINGS, LOWERINGS, Lowering, Updates
from .trace import DefinitionError, Trace


class Recording(NamedTuple):
    trace: bytes
    outputs: list[Tensor]


def record(run: Callable[[], Sequence[Tensor]], inputs: Sequence[Tensor]) -> Recording:
    """Calls `run`, which closes over `inputs`. Any other tensor that it uses becomes a constant.

    Raises DefinitionError if `run` draws random numbers or leaves the CPU.
    """
    recorder = _Recorder(Trace(inputs))
    with _watching_exports(recorder), recorder:
        outputs = list(run())
    return Recording(recorder.trace.finish(outputs), outputs)


class _Op:
    """What the recorder needs to know of an ATen overload."""

    def __init__(self, overload: Any) -> None:
        schema = overload._schema
        self.schema = f"{schema.name}.{schema.overload_name}"
        namespace, _, name = schema.name.partition("::")
        if name.endswith("_") and not name.endswith("__"):
            name = name[:-1]
        name = {"__ilshift__": "__lshift__", "__irshift__": "__rshift__"}.get(name, name)
        self.name: str = name if namespace == "aten" else schema.name
        self.names = [argument.name for argument in schema.arguments]
        self.defaults = {
            argument.name: argument.default_value
            for argument in schema.arguments
            if argument.has_default_value()
        }
        written = [a for a in schema.arguments if a.alias_info and a.alias_info.is_write]
        self.written = [argument.name for argument in written]
        self.outs = [argument.name for argument in written if argument.kwarg_only]
        self.lowering = LOWERINGS.get(self.name)
        self.is_composite = self.lowering is None and (
            torch._C._dispatch_has_kernel(overload.name())
            and torch._C._dispatch_has_kernel_for_dispatch_key(overload.name(), _COMPOSITE)
        )
        tags = overload.tags
        self.is_view = overload.is_view or torch.Tag.inplace_view in tags
        self.is_random = torch.Tag.nondeterministic_seeded in tags
        self.reads_values = (
            torch.Tag.data_dependent_output in tags or torch.Tag.dynamic_output_shape in tags
        )


_COMPOSITE = torch._C.DispatchKey.CompositeImplicitAutograd
_describe = functools.cache(_Op)


def _tensors(value: Any) -> list[Any]:
    """The tensors in an op's result, with None for one that is undefined."""
    if isinstance(value, (list, tuple)):
        return [tensor for item in value for tensor in _tensors(item)]
    return [value] if value is None or isinstance(value, Tensor) else []


def _operands(arguments: dict[str, Any]) -> list[Tensor]:
    return [tensor for tensor in _tensors(list(arguments.values())) if tensor is not None]


def _draws_numbers(arguments: dict[str, Any]) -> bool:
    """Whether an op that can be random is so with these arguments."""
    is_off = arguments.get("train") is False or arguments.get("training") is False
    dropout = arguments.get("dropout_p", arguments.get("p") if "train" in arguments else 1)
    return not is_off and dropout != 0


class _Recorder(TorchDispatchMode):  # type: ignore[no-untyped-call]
    def __init__(self, trace: Trace) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self.trace = trace

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        # Otherwise the first call imports torch._dynamo, which takes seconds.
        return False

    def __torch_dispatch__(
        self, func: Any, types: Any, args: Any = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        op = _describe(func)
        kwargs = kwargs or {}
        if op.is_composite:
            with self:
                return func._op_dk(_COMPOSITE, *args, **kwargs)
        if op.is_view:
            return func(*args, **kwargs)
        arguments = {**op.defaults, **dict(zip(op.names, args)), **kwargs}
        if op.is_random and _draws_numbers(arguments):
            raise DefinitionError(
                f"the reference draws random numbers, with {op.schema.partition('.')[0]}. "
                "Pass the noise in as an input."
            )
        written = _tensors([arguments[name] for name in op.written])
        for name in op.outs:
            del arguments[name]
        encoded = self.trace.encode_all(arguments)
        self.trace.encode_all({"written": written})
        returned = func(*args, **kwargs)
        results = written if returned is None else _tensors(returned)
        operands = _operands(arguments)

        if any(t is not None and t.is_complex() for t in (*operands, *results)):
            if not self._lower(COMPLEX_LOWERINGS.get(op.name), arguments, results):
                # LibTorch has no such overload, so the evaluator gives up on the results.
                self.trace.add("", op.schema + "_complex", {}, results)
        elif self._lower(op.lowering, arguments, results):
            pass
        elif op.reads_values:
            self._record_read(op, arguments, encoded, results)
        elif results and (written or not _is_alias(results[0], operands)):
            self.trace.add(op.name, op.schema, encoded, results)
        return returned

    def _lower(
        self, lowering: Lowering | None, arguments: dict[str, Any], results: list[Any]
    ) -> bool:
        """Records simpler calls in place of one that has run, whose results stay as they are."""
        if lowering is None:
            return False
        with torch.no_grad(), self:
            lowered = lowering(**arguments)
        if lowered is NotImplemented:
            return False
        values = list(lowered) if isinstance(lowered, (tuple, list)) else [lowered]
        updates = values.pop() if values and isinstance(values[-1], Updates) else {}
        values += [None] * (len(results) - len(values))
        targets = [*results, *(arguments[name] for name in updates)]
        for target, value in zip(targets, [*values[: len(results)], *updates.values()]):
            if target is None:
                continue
            if value is None or target.numel() == 0:
                self.trace.emit("empty", [target])
                continue
            if value.shape != target.shape and not target.is_complex():
                with torch.no_grad(), self:
                    value = value.reshape(target.shape)
            narrows = target.element_size() == 2 and value.dtype == torch.float32
            self.trace.emit("copy", [target], src=value, ends_fused_op=narrows or None)
        return True

    def _record_read(
        self, op: _Op, arguments: dict[str, Any], encoded: dict[str, Any], results: list[Any]
    ) -> None:
        """For an op that gives a Python number, or a tensor whose size depends on values."""
        with torch.no_grad(), self:
            if op.name == "nonzero":
                read = [arguments["self"] != 0]
            elif op.name == "equal" and arguments["self"].shape == arguments["other"].shape:
                read = [(arguments["self"] == arguments["other"]).all()]
            else:
                read = _operands(arguments)
        for tensor in read:
            self.note_read(tensor, "item" if op.name == "_local_scalar_dense" else op.name)
        # Integer results are now certain. They enter the trace as constants when they are used.
        if any(result is not None and result.is_floating_point() for result in results):
            self.trace.add(op.name, op.schema, encoded, results)

    def note_read(self, tensor: Tensor, by: str) -> None:
        """Call it with the mode off, so that the copy becomes a constant."""
        self.trace.emit("read", [], self=tensor, seen=tensor.detach().clone(), by=f"{by}()")


def _is_alias(result: Tensor | None, operands: list[Tensor]) -> bool:
    """Some views, such as _unsafe_view, do not declare themselves."""
    if result is None:
        return False
    storage = result.untyped_storage()._cdata
    return any(operand.untyped_storage()._cdata == storage for operand in operands)


@contextmanager
def _watching_exports(recorder: _Recorder) -> Iterator[None]:
    """tolist() and numpy() read a tensor without an ATen call."""

    def watched(name: str) -> Callable[..., Any]:
        def export(tensor: Tensor, *args: Any, **kwargs: Any) -> Any:
            if tensor.is_floating_point() and tensor.numel() > 1:
                raise DefinitionError(
                    f"the reference takes floats out of torch with {name}(), and assay cannot "
                    "follow what is computed from them. Write it with torch ops."
                )
            with torch._C._DisableTorchDispatch():
                recorder.note_read(tensor, name)
                return getattr(super(Tensor, tensor), name)(*args, **kwargs)

        return export

    names = [name for name in ("tolist", "numpy") if name not in vars(Tensor)]
    for name in names:
        setattr(Tensor, name, watched(name))
    try:
        yield
    finally:
        for name in names:
            delattr(Tensor, name)
