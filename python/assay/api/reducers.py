"""How to rebuild the objects that kernels are made of, but that pickle cannot copy."""

from __future__ import annotations

import gc
import importlib
import importlib.machinery
import importlib.util
import inspect
import io
import marshal
import operator
import pkgutil
import sys
from collections.abc import Callable
from types import BuiltinFunctionType, CodeType, FunctionType, ModuleType
from typing import Any

from ..worker import interpreter
from ..worker.installed import file_of

Reduced = tuple[Callable[..., Any], tuple[Any, ...]]


def is_instance(value: object, module: str, name: str) -> bool:
    """It imports nothing: if the module is not loaded, nothing is of its class."""
    return issubclass(type(value), getattr(sys.modules.get(module), name, ()))


def attribute_of(module: str, name: str) -> Any:
    return operator.attrgetter(name)(importlib.import_module(module))


def load_extension(name: str, path: str) -> ModuleType:
    loader = importlib.machinery.ExtensionFileLoader(name, path)
    spec = importlib.machinery.ModuleSpec(name, loader, origin=path)
    module = importlib.util.module_from_spec(spec)
    loader.exec_module(module)
    return module


def load_scripted(saved: bytes) -> Any:
    return attribute_of("torch", "jit.load")(io.BytesIO(saved))


def call_with(function: Callable[..., Any], argument: Any, keywords: dict[str, Any]) -> Any:
    return function(argument, **keywords)


def declare_custom_op(name: str, schema: str, body: Any, backward: Any, set_up: Any) -> Any:
    made = attribute_of("torch.library", "CustomOpDef")(*name.split("::"), schema, body)
    made.register_kernel(None)(body)
    if backward is not None:
        made.register_autograd(backward, setup_context=set_up)
    return made


def is_custom_op(value: object) -> bool:
    return is_instance(value, "torch.library", "CustomOpDef")


def is_torch_op(value: object) -> bool:
    return any(
        is_instance(value, "torch._ops", name) for name in ("OpOverload", "OpOverloadPacket")
    )


def is_compiled_function(value: object) -> bool:
    return isinstance(value, FunctionType) and "_torchdynamo_orig_callable" in vars(value)


def wrapped_function(value: Any) -> Any:
    """The function inside a Triton kernel, a custom op or a decorator's result. Otherwise None."""
    if is_instance(value, "triton.runtime.jit", "KernelInterface"):
        return value.fn
    if is_custom_op(value):
        return value._init_fn
    if isinstance(value, (staticmethod, classmethod)):
        return value.__func__
    if isinstance(value, property):
        return value.fget
    is_wrapper = callable(value) and not isinstance(value, type)
    return inspect.getattr_static(value, "__wrapped__", None) if is_wrapper else None


def reduce_module(value: object) -> Reduced | None:
    # Such as torch.ops and torch.backends.cudnn.
    if isinstance(value, ModuleType) and type(value) is not ModuleType:
        return pkgutil.resolve_name, (value.__name__,)
    # torch.utils.cpp_extension builds modules that cannot be imported by name.
    if isinstance(value, ModuleType):
        path = file_of(value) or ""
        is_unlisted = path.endswith(".so") and sys.modules.get(value.__name__) is not value
        return (load_extension, (value.__name__, path)) if is_unlisted else None
    # pybind11 binds each of its functions to an object that cannot be pickled.
    if isinstance(value, BuiltinFunctionType) and type(value.__self__).__name__.startswith(
        ("PyCapsule", "pybind11")
    ):
        listed, name = sys.modules.get(value.__module__), value.__name__
        for module in [listed] if listed else gc.get_objects():
            if type(module) is ModuleType and vars(module).get(name) is value:
                return getattr, (module, name)
    return None


def reduce_torch(value: Any) -> Reduced | None:
    if is_torch_op(value):
        return attribute_of, ("torch", f"ops.{value}")
    if is_custom_op(value):
        if len(value._backend_fns) > 1:
            raise TypeError(f"the custom op {value._qualname} has a kernel for each device")
        parts = (value._schema, value._init_fn, value._backward_fn, value._setup_context_fn)
        return declare_custom_op, (value._qualname, *parts)
    if any(is_instance(value, "torch.jit", name) for name in ("ScriptFunction", "ScriptModule")):
        saved = io.BytesIO()
        attribute_of("torch", "jit.save")(value, saved)
        return load_scripted, (saved.getvalue(),)
    if is_compiled_function(value):
        # The context that made it holds the options of torch.compile.
        context = inspect.getclosurevars(value).nonlocals["self"]
        return call_with, (context, value._torchdynamo_orig_callable, {})
    return None


def is_triton_kernel(value: object) -> bool:
    return is_instance(value, "triton.runtime.jit", "JITFunction") or is_instance(
        value, interpreter.INTERPRETER, "InterpretedFunction"
    )


def make_triton_kernel(kind: type, function: Any, options: dict[str, Any]) -> Any:
    """triton.jit chooses the class, since only one side may have the interpreter on."""
    make = attribute_of("triton", "jit") if kind.__name__ == "JITFunction" else kind
    return make(function, **options)


def reduce_triton(value: Any) -> Reduced | None:
    if not is_instance(value, "triton.runtime.jit", "JITFunction"):
        return None
    options = ("do_not_specialize", "do_not_specialize_on_alignment", "debug", "noinline")
    given = {name: getattr(value, name) for name in options}
    return make_triton_kernel, (type(value), value.fn, given)


def reduce(value: object) -> Reduced | None:
    # A copy would lack the types that have been given to its functions.
    if is_instance(value, "ctypes", "CDLL"):
        raise TypeError("cannot pickle a ctypes library")
    # Some versions of cloudpickle drop the file's name, which tracebacks and Triton need.
    if isinstance(value, CodeType):
        return marshal.loads, (marshal.dumps(value),)
    return reduce_module(value) or reduce_torch(value) or reduce_triton(value)
