"""Answers one assay worker's requests, which backends/python/session.cpp sends."""

from __future__ import annotations

import contextlib
import ctypes
import functools
import gc
import itertools
import os
import sys
from bdb import BdbQuit
from collections.abc import Iterator
from time import perf_counter  # By name, so that a kernel which patches `time` cannot reach it.
from typing import TYPE_CHECKING, Any, Callable, NoReturn

from ..formats import kernelbench
from . import interpreter, system
from .arrays import Dense, NumpyArrays, TorchArrays, dense_of
from .autograd import gradients
from .channel import Channel, Message
from .compiled import CompiledFunction
from .errors import (
    Declined,
    FatalFault,
    Unusable,
    advice_on_missing_modules,
    describe,
    is_raised_by_user,
)
from .function import Function
from .interpreter.call import Call, blame_missing_gpu
from .native import Native
from .overlap import repeating
from .user_file import UserFile

if TYPE_CHECKING:
    from .device.calls import DeviceCalls
    from .device.cold_timer import ColdTimer
    from .device.torch_library import TorchLibrary

COMPILERS = {
    *("torch._dynamo", "torch.utils.cpp_extension", "torch_mlir", "triton"),
    *("cupy", "iree", "jax", "numba", "tensorflow", "tvm"),
}


class CompilerWatch:
    """Tells assay once that a compiler is imported, so that compiling is not taken for a hang."""

    def __init__(self, channel: Channel) -> None:
        self.channel = channel
        self.process = os.getpid()
        self.has_told = False
        for name in COMPILERS.intersection(sys.modules):
            self.find_spec(name)

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> None:
        if name in COMPILERS and not self.has_told and os.getpid() == self.process:
            self.has_told = True
            self.channel.send({"compiles": True})


def leading_results(returned: Any) -> list[Any]:
    results = returned if isinstance(returned, (tuple, list)) else [returned]
    return list(itertools.takewhile(lambda result: result is not None, results))


def is_computed(result: Any) -> bool:
    """Any other type, even a subclass, may do its work only when it is read."""
    kind = type(result)
    plain = ("torch.Tensor", "torch.nn.parameter.Parameter", "numpy.ndarray")
    numpy = sys.modules.get("numpy")
    return (
        f"{kind.__module__}.{kind.__name__}" in plain
        or kind in (bool, int, float)
        or (numpy is not None and isinstance(result, numpy.generic))
    )


def is_cupy_array(result: Any) -> bool:
    """Waiting for the GPU covers it, if torch uses the GPU too."""
    torch = sys.modules.get("torch")
    return type(result).__module__ == "cupy" and torch is not None and torch.cuda.is_initialized()


def compute(returned: Any) -> None:
    for result in leading_results(returned):
        if type(result).__module__.startswith("jax"):
            result.block_until_ready()
        elif not is_computed(result) and not is_cupy_array(result):
            dense_of(result)


def use_threads(threads: int) -> None:
    torch = sys.modules.get("torch")
    if torch is not None and torch.get_num_threads() != threads:
        torch.set_num_threads(threads)


def wait_for_gpu() -> None:
    torch = sys.modules.get("torch")
    if torch is not None and torch.cuda.is_initialized():
        torch.cuda.synchronize()


def reply_for(error: BaseException) -> Message:
    if isinstance(error, FatalFault):
        return {"fatal": str(error), "kind": error.kind}
    if isinstance(error, BdbQuit):
        return {"declined": "the debugger was left before the call had ended"}
    is_meant = isinstance(error, NotImplementedError) and is_raised_by_user(error)
    if is_meant or isinstance(error, Declined):
        return {"declined": str(error)}
    return {"error": describe(error)}


class Server:
    def __init__(self, file: UserFile, arrays: str, timed: bool, native: Native) -> None:
        self.native = native
        self.path = file.path
        self.file: UserFile | TorchLibrary = file
        self.library: TorchLibrary | None = None
        self.device: DeviceCalls | None = None
        self.cold_timer: ColdTimer | None = None
        self.make_arrays = NumpyArrays if arrays == "numpy" else TorchArrays
        self.timed = timed
        self.functions: dict[str, Function] = {}
        self.regions: dict[int, Any] = {}
        self.outgoing: list[Dense] = []
        self.all_cpus = os.sched_getaffinity(0)
        self.has_run: set[str] = set()
        # For each function whose results are deferred, what forces them inside the timing.
        self.finishers: dict[str, Callable[[Any], None]] = {}
        self.timed_result: Any = None
        self.interpreter = ""
        self.is_asked_to_interpret = False
        self.skips_slow_cases = False
        self.interpreted_call = Call()

    def serve(self, channel: Channel) -> NoReturn:
        self.channel = channel
        sys.meta_path.insert(0, CompilerWatch(channel))
        while True:
            request = channel.receive()
            action = request.pop("action")
            try:
                reply = getattr(self, action)(**request)
            except BaseException as error:
                reply, self.outgoing = reply_for(self.cause_of(error)), []
            if action in ("call", "time"):
                reply.update(self.native.end_call())
            if action == "call" and self.interpreter:
                reply.update(self.interpreted_call.describe_configs())
            channel.send(reply, [result.data for result in self.outgoing])
            self.outgoing = []

    @contextlib.contextmanager
    def setting_up(self) -> Iterator[None]:
        """assay takes nothing that runs in here for a hang."""
        self.channel.send({"sets_up": True})
        try:
            yield
        finally:
            self.channel.send({"sets_up": False})

    def cause_of(self, error: BaseException) -> BaseException:
        if self.interpreter and self.device is None:
            return blame_missing_gpu(error)
        if self.device is None or isinstance(error, FatalFault):
            return error
        try:
            return self.device.cause_of(error)
        except FatalFault as fault:
            return fault

    def start(
        self, dtypes: list[str], device: str, is_library: bool, is_timed: bool, problems: list[Any]
    ) -> Message:
        self.dtypes = dtypes
        self.arrays = self.make_arrays(dtypes)
        if is_library:
            from .device.torch_library import TorchLibrary

            self.file = self.library = TorchLibrary(self.path)
            self.library.load()
        else:
            self.import_file(problems)
        reply: Message = {"process": os.getpid()}
        if device:
            from .device.calls import DeviceCalls

            # For a device, the host is always of the kind that timing uses.
            self.timed = is_timed
            # After the import, which may register the back end.
            self.device = DeviceCalls(device, is_timed)
            reply["device"] = self.device.describe()
        if self.timed or not device:
            system.tune_allocator(self.timed)
        return reply

    def import_file(self, problems: list[Any]) -> None:
        try:
            if problems and isinstance(self.file, UserFile):
                self.file.given_globals = kernelbench.globals_for_answer(problems)
            self.file.load()
        except BaseException as error:
            advice = advice_on_missing_modules() if isinstance(error, ModuleNotFoundError) else ""
            raise Unusable(f"it cannot be imported.\n{describe(error)}\n{advice}".strip()) from None

    def find_interpreter(self, is_asked_for: bool, skips_slow_cases: bool) -> Message:
        self.interpreter = interpreter.description(is_asked_for)
        self.is_asked_to_interpret, self.skips_slow_cases = is_asked_for, skips_slow_cases
        return {"description": self.interpreter}

    def find(self, function: str, problems: list[Any]) -> Message:
        found = None
        if problems and isinstance(self.file, UserFile):
            found = kernelbench.find_answer(self.file, function, problems, self.setting_up)
        found = found or self.file.find(function)
        if found is None and not self.file.function_names():
            raise Unusable(f"the file defines no '{function}', nor any other function.")
        if found is None:
            return {"choices": self.file.function_names()}
        if self.library is not None and self.device is not None:
            self.library.require_kernel(function, self.device.accelerator.device)
        self.functions[function] = found
        return {**found.describe(), "dtypes": list(self.arrays.dtypes)}

    def list_formulas(self) -> Message:
        from . import formulas

        return {"ops": formulas.OPS}

    def time_by_events(self) -> Message:
        from .device.cold_timer import ColdTimer

        assert self.device is not None
        self.cold_timer = self.cold_timer or ColdTimer(self.device.accelerator)
        return {}

    def map(self, drop: list[int], add: list[Message]) -> Message:
        for region in drop:
            self.regions.pop(region, None)
        if self.device is not None and drop:
            self.device.release()
        if self.cold_timer is not None and drop:
            self.cold_timer.begin_row()
        addresses = []
        for each in add:
            region = each.pop("id")
            self.regions[region] = system.map_region(**each)
            addresses.append(ctypes.addressof(self.regions[region]))
        return {"addresses": addresses}

    def call(self, config: int, **request: Any) -> Message:
        with Call(config, self.skips_slow_cases) as self.interpreted_call:
            reply = self.make_call(**request)
            # A reference, whose name has a colon, may share its file with Triton kernels.
            if self.is_asked_to_interpret and ":" not in request["function"]:
                interpreter.require_launch(self.interpreted_call)
            return reply

    def make_call(self, function: str, threads: int, call: Message, beside: Any = None) -> Message:
        device = self.device
        self.native.begin_call(None if self.timed or device else call["poison"])
        # Beside a device, more threads would only spin on cores that other workers need.
        use_threads(1 if device else threads)
        if device:
            device.begin_call()
        values = self.values_of(call["arguments"])
        seeds = self.values_of(call["output_gradients"])
        for name, value in [*values.items(), ("grad_output", seeds)] if self.interpreter else ():
            self.interpreted_call.add_operand(name, value)
        variables = [each for name in call["variables"] for each in leading_results(values[name])]
        for variable in variables:
            variable.requires_grad_()
        bind = self.functions[function].bind
        other = beside and bind(self.values_of(beside["arguments"]), threads)
        with device.running(call["poison"]) if device else contextlib.nullcontext():
            if other is None:
                results = leading_results(bind(values, threads)())
            else:
                with repeating(other, device.accelerator.make_current if device else None):
                    results = leading_results(bind(values, threads)())
            self.check_on_device(results)
            if call["variables"]:
                results = gradients(results, seeds, variables, call["sparse"])
                self.check_on_device(results)
        self.outgoing = [self.dense(result, call["result_dtype"]) for result in results]
        return {"results": [result.type for result in self.outgoing]}

    def check_on_device(self, results: list[Any]) -> None:
        if self.device:
            self.device.check_results(results)

    def time(
        self, function: str, threads: int, cpu: int, calls: Any, count: int, version: int
    ) -> Message:
        self.native.begin_call()
        use_threads(threads)
        # Pinning to one CPU limits any library to one thread, but some size pools on first use.
        # A device's driver has threads of its own.
        is_confined = threads == 1 and function in self.has_run and not self.device
        system.confine_threads({cpu} if is_confined else self.all_cpus)
        self.has_run.add(function)
        if self.device:
            self.device.begin_burst(version)
        if self.cold_timer:
            self.cold_timer.begin_burst()
        wait = self.device.accelerator.wait if self.device else wait_for_gpu
        input_sets = [self.bind_for_timing(function, call, threads) for call in calls]
        *burst, last = itertools.islice(itertools.cycle(input_sets), count)
        finish = None if self.cold_timer else self.finishers.get(function)
        self.timed_result = None
        gc.disable()
        try:
            wait()
            start = perf_counter()
            for run in burst:
                if finish is None:
                    run()
                else:
                    finish(run())
            self.timed_result = result = last()
            if finish is not None:
                finish(result)
            wait()
            seconds = perf_counter() - start
        finally:
            gc.enable()
        if self.device:
            self.device.accelerator.settle()
        if not all(map(is_computed, leading_results(result))):
            self.finishers[function] = compute
        if self.cold_timer is None:
            return {"seconds": seconds}
        is_held = self.cold_timer.holds_stream(function)
        return {"seconds": self.cold_timer.seconds(), "waits_for_host": not is_held}

    def bind_for_timing(self, name: str, call: Message, threads: int) -> Callable[[], Any]:
        function = self.functions[name]
        bound = function.bind(self.values_of(call["arguments"]), threads)
        run: Callable[[], Any] = bound
        if isinstance(function, CompiledFunction):
            run = function.announcing_compilation(bound, threads, self.setting_up)
        if self.cold_timer is None:
            return run
        return functools.partial(self.cold_timer.add, name, run, self.finishers.get(name))

    def measure_copy(self, size: int) -> Message:
        assert self.device is not None
        self.timed_result = None
        self.device.release()
        return {"gigabytes_per_second": self.device.accelerator.measure_copy(size)}

    def call_text(self, function: str, arguments: dict[str, str]) -> Message:
        return {"text": self.functions[function].call_text("kernel", arguments)}

    def import_text(self, function: str) -> Message:
        own = self.functions[function].import_text
        return {"text": own or self.file.import_text(function, "kernel")}

    def loaded_files(self) -> Message:
        # Imported here, because only the gate needs it and importlib.metadata is slow to load.
        from .loaded_files import loaded_files

        return {"files": loaded_files()}

    def timed_results(self, dtype: str) -> Message:
        results = leading_results(self.timed_result)
        if self.device:
            self.device.download()
            self.device.check_results(results)
        self.outgoing = [self.dense(result, dtype) for result in results]
        return {"results": [result.type for result in self.outgoing]}

    def values_of(self, described: Any) -> Any:
        """The same, with an array in place of each description of one."""
        if isinstance(described, list):
            return [self.values_of(each) for each in described]
        if not isinstance(described, dict):
            return described
        if "region" not in described:
            return {name: self.values_of(each) for name, each in described.items()}
        region = described.pop("region")
        if self.device:
            return self.device.view(self.regions[region], region, described)
        return self.arrays.view(self.regions[region], **described)

    def dense(self, result: Any, dtype: str) -> Dense:
        is_number = type(result) in (bool, int, float)
        dense = dense_of(self.arrays.scalar(result, dtype) if is_number else result)
        if (found := dense.type["dtype"]) not in self.dtypes:
            raise Unusable(f"it returned an array of {found}, which is no dtype of any op")
        return dense
