#pragma once

#include <string_view>

// The parts of a regression test that are the same for every case.
namespace assay::fuzz {

inline constexpr std::string_view kTestImports =
    R"py(import ctypes, faulthandler, importlib.machinery, importlib.util, mmap, sys, types
from math import copysign, inf, isnan, nan

)py";

/// The kernel's file may import assay for its decorators.
inline constexpr std::string_view kAssayStandIn =
    R"py(if "assay" not in sys.modules and importlib.util.find_spec("assay") is None:
    decorator = lambda *_, **__: lambda function: function
    sys.modules["assay"] = types.SimpleNamespace(op=decorator, kernel=decorator)

)py";

inline constexpr std::string_view kTorchHelpers = R"py(import torch

def bytes_of(values, dtype):
    return bytes(torch.tensor(values, dtype=getattr(torch, dtype)).view(torch.uint8).tolist())

def view_of(memory, start, dtype, sizes, strides, width):
    flat = torch.frombuffer(memory, dtype=getattr(torch, dtype), offset=start - start % 64)
    return flat.as_strided(sizes, strides, start % 64 // width).detach()

def layout_of(tensor):
    return tensor.data_ptr(), tensor.element_size(), tensor.stride()

)py";

inline constexpr std::string_view kNumpyHelpers = R"py(import numpy

def bytes_of(values, dtype):
    if not hasattr(numpy, dtype):
        import ml_dtypes
    return numpy.array(values, dtype).tobytes()

def view_of(memory, start, dtype, sizes, strides, width):
    return numpy.ndarray(sizes, dtype, memory, start, [width * stride for stride in strides])

def layout_of(array):
    return array.ctypes.data, array.itemsize, [stride // array.itemsize for stride in array.strides]

)py";

inline constexpr std::string_view kTestHelpers = R"py(operands, operand_device = [], "cpu"

def place(name, values, dtype, sizes, strides, offset, is_written=False):
    """Lays the values out among NaN bytes, in front of a page that cannot be touched."""
    width, cells = len(bytes_of([0], dtype)), [0]
    for size, stride in zip(sizes, strides):
        cells = [cell + i * stride * width for cell in cells for i in range(size)]
    low, high = min(cells, default=0), max(cells, default=-width) + width
    block = (offset + high - low + 63) // 64 * 64
    end = (block // mmap.PAGESIZE + 2) * mmap.PAGESIZE
    memory = mmap.mmap(-1, end + mmap.PAGESIZE)
    memory[:end] = b"\xff" * end
    start, data = end - block + offset - low, bytes_of(values, dtype) if values else b""
    for i, cell in enumerate(cells if values else []):
        memory[start + cell : start + cell + width] = data[i * width : (i + 1) * width]
    guard = ctypes.addressof(ctypes.c_char.from_buffer(memory, end))
    ctypes.CDLL(None).mprotect(ctypes.c_void_p(guard), mmap.PAGESIZE, 0)
    written = [slice(start + cell, start + cell + width) for cell in cells if is_written]
    operands.append((name, memory, bytearray(memory[:end]), written))
    return view_of(memory, start, dtype, sizes, strides, width)

def check_writes():
    for name, memory, before, written in operands:
        for element in written:
            before[element] = memory[element]
        is_intact = memory[: len(before)] == before
        assert is_intact, f"the kernel wrote where it must not, in or near {name}"

def as_list(returned):
    return list(returned) if isinstance(returned, (tuple, list)) else [] if returned is None else [returned]

def dtype_of(array):
    return str(array.dtype).rpartition(".")[2]

def check(name, result, kind, first, allowed):
    """Each of `allowed` is a range, a set, an exact value, or None for anything."""
    is_array = hasattr(result, "shape")
    assert not is_array or kind in (None, (dtype_of(result), list(result.shape))), f"{name} must be {kind}"
    result = result.cpu() if hasattr(result, "is_cuda") else result
    values = result.reshape(-1).tolist() if is_array else [result]
    for i, (got, right) in enumerate(zip(values[first:], allowed), first):
        if isinstance(right, tuple):
            assert right[0] <= got <= right[1], f"element {i} of {name}"
        elif isinstance(right, set):
            assert got in right, f"element {i} of {name}"
        elif right is not None:
            is_same = got == right and copysign(1, got) == copysign(1, right)
            assert isnan(got) if isnan(right) else is_same, f"element {i} of {name}"

)py";

/// Follows kTestHelpers and the value of DEVICE, and replaces some of those helpers.
inline constexpr std::string_view kDeviceHelpers =
    R"py(operand_device, copies = DEVICE.partition(":")[0], []
check_host_writes, as_list_on_any_device = check_writes, as_list

def view_of(memory, start, dtype, sizes, strides, width):
    """Copies the memory to the device, with more NaN bytes in place of the guard page."""
    module, index = torch.get_device_module(operand_device), torch.device(DEVICE).index
    if index is not None and index != module.current_device():
        module.set_device(index)
    padded = bytearray(memory[: -mmap.PAGESIZE] + b"\xff" * mmap.PAGESIZE)
    host = torch.frombuffer(padded, dtype=getattr(torch, dtype))
    flat = host.to(DEVICE)
    copies.append((memory, flat))
    if not flat.data_ptr():
        return flat.as_strided(sizes, strides, start // width)
    storage = flat.untyped_storage()[start - start % 64 :]
    return host[:0].to(DEVICE).set_(storage, start % 64 // width, sizes, strides)

def check_writes():
    getattr(torch.get_device_module(operand_device), "synchronize", lambda: None)()
    for (name, *_), (memory, flat) in zip(operands, copies):
        host = flat.cpu()
        data = ctypes.string_at(host.data_ptr(), len(memory))
        memory[: -mmap.PAGESIZE] = data[: -mmap.PAGESIZE]
        assert set(data[-mmap.PAGESIZE :]) == {0xFF}, f"the kernel wrote past the end of {name}"
    check_host_writes()

def as_list(returned):
    results = as_list_on_any_device(returned)
    for result in results:
        if isinstance(result, torch.Tensor):
            assert result.device.type == operand_device, f"a result is on {result.device}"
        else:
            assert not hasattr(result, "__array_interface__"), "a result is on the CPU"
    return results

)py";

/// For a fault that may be in an array that the kernel allocates.
inline constexpr std::string_view kAllocationHelpers = R"py(import contextlib
from unittest import mock

def guarded(allocate, has_values):
    def allocate_in_place(*arguments, **keywords):
        array = allocate(*arguments, **keywords)
        if (array.device.type if hasattr(array, "is_cuda") else "cpu") != operand_device or 0 in array.shape:
            return array
        placed = place("an array that it allocated", None, dtype_of(array), array.shape, layout_of(array)[2], 0, True)
        if has_values:
            placed[...] = array
        return placed
    return allocate_in_place

@contextlib.contextmanager
def guarded_allocations(*owners):
    with contextlib.ExitStack() as patches:
        for owner in owners:
            for start in ("empty", "zeros", "ones", "full"):
                for name in filter(dir(owner).count, (start, f"{start}_like", f"new_{start}")):
                    stand_in = guarded(getattr(owner, name), start != "empty")
                    patches.enter_context(mock.patch.object(owner, name, stand_in))
        yield

)py";

}  // namespace assay::fuzz
