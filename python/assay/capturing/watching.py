"""Sees a thread's calls, and leaves them as they are.

Python functions are seen by the interpreter's profile hook, PyTorch's functions by a function mode,
and ATen ops within those by a dispatch mode.
"""

from __future__ import annotations

import contextlib
import sys
import threading
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from types import FrameType
from typing import Any

import torch
from torch import Tensor, overrides
from torch.nn import Module
from torch.utils._python_dispatch import TorchDispatchMode

from .places import receiver
from .schema import Arguments
from .targets import Targets, frame_arguments, op_arguments, resolve, torch_name

# With these, PyTorch's Python code asks whether a function mode is on.
PROBES = {
    id(probe)
    for probe in (
        torch._C._has_torch_function,
        torch._C._has_torch_function_unary,
        torch._C._has_torch_function_variadic,
    )
}
MODULE_CALL = Module._call_impl.__code__
COMPOSITE = torch.DispatchKey.CompositeImplicitAutograd
BACK_ENDS = torch._C._dispatch_keyset_full_after(torch.DispatchKey.BackendSelect)

# Gets the call's name, a function that gives its arguments, the module called, and the result.
Listener = Callable[[str, Callable[[], Arguments], "Module | None", Any], None]


class Recording(threading.local):
    """Whether a capture is at work. Its own calls are not the model's, for any capture."""

    is_on = False


RECORDING = Recording()


def set_modes(modes: Sequence[Any]) -> None:
    while torch._C._len_torch_function_stack():
        torch._C._pop_torch_function_stack()
    for mode in modes:
        torch._C._push_on_torch_function_stack(mode)


def current_modes() -> list[Any]:
    count = torch._C._len_torch_function_stack()
    return [torch._C._get_function_stack_at(at) for at in range(count)]


class FunctionMode(overrides.TorchFunctionMode):
    def __init__(self, watcher: Watcher) -> None:
        self.watcher = watcher

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if sys._getframe(1).f_code is not overrides.handle_torch_function.__code__:
            return self.watcher.on_function(func, args, kwargs)
        # A Python function, such as F.softmax, is here for another mode or a tensor subclass.
        # PyTorch turns a mode off within the call that it handles, so those must go first.
        below = current_modes()
        if others := [mode for mode in below if not isinstance(mode, FunctionMode)]:
            set_modes([*(mode for mode in below if isinstance(mode, FunctionMode)), self, *others])
            try:
                return func(*args, **kwargs)
            finally:
                set_modes(below)
        return NotImplemented if set(types) - {Tensor} else func(*args, **kwargs)


class DispatchMode(TorchDispatchMode):
    def __init__(self, watcher: Watcher) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self.watcher = watcher

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if not types and is_only_composite(func, args):
            # Autograd has run such a kernel by now, except in inference mode.
            with self:
                return func._op_dk(COMPOSITE, *args, **kwargs)
        name = torch_name(func) or ""
        if not RECORDING.is_on:
            self.watcher.aten_ops[name] += 1
        # Or a function mode would take the call below for one that the model's Python makes.
        with torch._C.DisableTorchFunction():
            if name in self.watcher.targets.dispatched:
                return self.watcher.run(name, func, args, kwargs)
            return func(*args, **kwargs)


def is_only_composite(op: Any, args: Sequence[Any]) -> bool:
    """Whether the op is made of others, and has no kernel of its own for these tensors."""
    name = op.name()
    if not name.startswith("aten::") or not torch._C._dispatch_has_kernel(name):
        return False
    keys = (torch._C._dispatch_keys(each) & BACK_ENDS for each in args if isinstance(each, Tensor))
    return torch._C._dispatch_has_kernel_for_dispatch_key(name, COMPOSITE) and not any(
        torch._C._dispatch_has_kernel_for_any_dispatch_key(name, each) for each in keys
    )


class Watcher:
    def __init__(self, targets: Targets, listener: Listener) -> None:
        self.targets, self.listener = targets, listener
        # All that was called, for messages.
        self.torch_functions: Counter[str] = Counter()
        self.aten_ops: Counter[str] = Counter()
        self.python_functions: Counter[str] = Counter()
        self.modules: Counter[type] = Counter()
        self.mode = FunctionMode(self)
        self.is_hidden = False
        # The wanted call that is running. Those within it do not count again.
        self.running: object = None
        self.outer_hook = sys.getprofile()

    @contextlib.contextmanager
    def watch(self) -> Iterator[None]:
        if self.outer_hook is not None and not callable(self.outer_hook):
            raise RuntimeError("assay.capture cannot run under cProfile, whose hook it needs")
        with contextlib.ExitStack() as stack:
            # Compiled code makes no calls that can be seen.
            stack.enter_context(torch.compiler.set_stance("force_eager"))
            if self.targets.dispatched:
                stack.enter_context(DispatchMode(self))
            # By identity, because Ctrl-C may come while the mode is hidden.
            stack.callback(lambda: set_modes([x for x in current_modes() if x is not self.mode]))
            torch._C._push_on_torch_function_stack(self.mode)
            stack.callback(sys.setprofile, self.outer_hook)
            sys.setprofile(self.on_event)
            yield

    def tell(self, name: str, arguments: Callable[[], Arguments], module: Any, result: Any) -> None:
        RECORDING.is_on = True
        try:
            self.listener(name, arguments, module, result)
        finally:
            RECORDING.is_on = False

    def on_event(self, frame: FrameType, event: str, argument: Any) -> None:
        # The mode hides from probes. Otherwise nn.TransformerEncoder would leave its fast path and
        # give other results, and the calls within torch.nn.functional would go unseen.
        if event == "c_call" and id(argument) in PROBES and current_modes()[-1:] == [self.mode]:
            self.is_hidden = True
            torch._C._pop_torch_function_stack()
        if self.outer_hook is not None:
            self.outer_hook(frame, event, argument)
        if event in ("c_return", "c_exception") and self.is_hidden and id(argument) in PROBES:
            self.is_hidden = False
            torch._C._push_on_torch_function_stack(self.mode)
        elif event == "return" and frame is self.running:
            self.running = None
        elif event == "call" and not RECORDING.is_on:
            self.on_python_call(frame)

    def on_python_call(self, frame: FrameType) -> None:
        code = frame.f_code
        self.python_functions[code.co_name] += 1
        if code is MODULE_CALL:
            self.modules[type(receiver(frame))] += 1
        if self.running is not None or not any(x(frame) for x in self.targets.codes.get(code, ())):
            return
        self.running = frame
        arguments = frame_arguments(frame)
        is_method = isinstance(receiver(frame), Module)
        module = arguments.pop(code.co_varnames[0]) if is_method else None
        self.tell(code.co_name, lambda: arguments, module, None)

    def on_function(self, function: Any, args: Any, kwargs: Arguments) -> Any:
        name = None if RECORDING.is_on else torch_name(function)
        if name:
            self.torch_functions[name] += 1
        if name in self.targets.torch_names and (
            name not in self.targets.dispatched
            or self.escapes_dispatch(name, function, args, kwargs)
        ):
            return self.run(name, function, args, kwargs)
        return function(*args, **kwargs)

    def escapes_dispatch(self, name: str, function: Any, args: Any, kwargs: Arguments) -> bool:
        op = resolve(name, function, args, kwargs)
        return op is None or is_only_composite(op, args)

    def run(self, name: str, function: Any, args: Any, kwargs: Arguments) -> Any:
        if self.running is not None or RECORDING.is_on:
            return function(*args, **kwargs)
        self.running = name
        try:
            result = function(*args, **kwargs)
        finally:
            self.running = None
        self.tell(name, lambda: op_arguments(name, function, args, kwargs), None, result)
        return result
