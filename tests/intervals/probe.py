"""Records a function, and evaluates its trace through libinterval_probe.so."""

import ctypes
import json
import sys
from typing import NamedTuple

import torch
from support import BUILD, ROOT

sys.path.insert(0, str(ROOT / "python"))
from assay import recorder

torch.set_num_threads(1)

PROVED, SAMPLED, UNPROVEN = range(3)
NAMES = {torch.float32: "f32", torch.bfloat16: "bf16", torch.float16: "f16", torch.float64: "f64"}

library = ctypes.CDLL(BUILD / "lib/libinterval_probe.so")
library.probe_evaluate.restype = ctypes.c_char_p
library.probe_admits.restype = ctypes.c_bool
library.probe_group.restype = library.probe_flops.restype = ctypes.c_int64
int64 = ctypes.c_int64


def round_once(x, dtype):
    """Rounds f64 to dtype. PyTorch's own cast to a narrow float rounds to f32 first."""
    if not dtype.is_floating_point or dtype == torch.float64:
        return x
    if dtype != torch.float32:
        info = torch.finfo(dtype)
        ulp = torch.exp2(x.abs().clamp(info.tiny, info.max).log2().floor()) * info.eps
        x = (x / ulp).round() * ulp
    return x.to(dtype).double()


class Enclosure(NamedTuple):
    value: torch.Tensor
    low: torch.Tensor
    high: torch.Tensor
    proof: torch.Tensor
    has_choices: bool
    number: int

    def admits(self, position, index):
        """Holds until the next evaluation, as does `group`."""
        return library.probe_admits(int64(self.number), int64(position), int64(index))

    def group(self, position):
        return library.probe_group(int64(self.number), int64(position))

    def outside(self, result):
        """Which elements of a kernel's result are wrong."""
        assert result.shape == self.value.shape
        if self.has_choices:
            wrong = [not self.admits(*pair) for pair in enumerate(result.flatten().tolist())]
            return torch.tensor(wrong, dtype=torch.bool).reshape(result.shape)
        y = result.detach().double()
        low, high = round_once(self.low, result.dtype), round_once(self.high, result.dtype)
        anything = (self.low == -torch.inf) & (self.high == torch.inf)
        return ~(anything | ((low <= y) & (y <= high)) | (self.low.isnan() & y.isnan()))


class Evaluation(NamedTuple):
    outputs: list[Enclosure]
    ops_without_rule: list[str]
    open_branch: str
    has_16_bit_arithmetic: bool


def copy_of(address, sizes, dtype):
    result = torch.empty(sizes, dtype=dtype)
    ctypes.memmove(result.data_ptr(), address, result.nbytes)
    return result


def evaluate(trace, inputs, dtype=torch.float32, **settings):
    layouts = [(x.shape, x.stride()) for x in inputs]
    request = json.dumps({"inputs": layouts, "dtype": NAMES[dtype], **settings}).encode()
    data = (ctypes.c_void_p * len(inputs))(*(x.data_ptr() for x in inputs))
    reply = json.loads(library.probe_evaluate(trace, int64(len(trace)), request, data))
    if "error" in reply:
        raise RuntimeError(reply["error"])
    reply["outputs"] = [
        Enclosure(
            *(copy_of(address, sizes, torch.float64) for address in numbers),
            copy_of(proof, sizes, torch.uint8),
            has_choices,
            number,
        )
        for number, (sizes, *numbers, proof, has_choices) in enumerate(reply["outputs"])
    ]
    return Evaluation(**reply)


def as_list(results):
    return [results] if isinstance(results, torch.Tensor) else list(results)


def record(function, inputs):
    copies = [x.detach().clone() for x in inputs]
    return recorder.record(lambda: as_list(function(*copies)), copies)


def derive(function, *inputs, dtype=torch.float32, **settings):
    """The evaluation of `function` on `inputs`, and its real results."""
    recording = record(function, inputs)
    return evaluate(recording.trace, inputs, dtype, **settings), recording.outputs


def enclose(function, *inputs, **settings):
    """The enclosure of the first output."""
    return derive(function, *inputs, **settings)[0].outputs[0]


def count_flops(function, *inputs):
    trace = record(function, inputs).trace
    return library.probe_flops(trace, int64(len(trace)))
