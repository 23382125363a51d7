"""The torch device `toy`: a PrivateUse1 back end whose memory is on the host.

Like a GPU, it refuses to mix its tensors with the CPU's, reports a fault only when it is waited
for, and never recovers from one. It replaces the worker's clock with a count of its own work.
"""

import os
import sys
import types

import torch
from torch.utils._pytree import tree_map_only
from torch.utils.backend_registration import _setup_privateuseone_for_python_backend

aten = torch.ops.aten
TICK = 0.02  # For each op, once it has been waited for.
TRANSFER = 1000  # For each copy from or to the host.
state = types.SimpleNamespace(opened_by=None, fault=None, queued=0, ticks=0, transfers=0)


def clock():
    return TICK * state.ticks + TRANSFER * state.transfers


def use():
    state.opened_by = state.opened_by or os.getpid()
    if state.opened_by != os.getpid():
        raise RuntimeError("toy error: it was opened before a fork")


def synchronize():
    use()
    for name in sys.modules.keys() & {"assay.worker.server", "assay.worker.device.accelerator"}:
        sys.modules[name].perf_counter = clock
    state.ticks, state.queued = state.ticks + state.queued, 0
    if state.fault:
        raise RuntimeError(f"toy error: {state.fault}\nSome advice.")


def launch(*tensors):
    """Counts one op, and gives a kernel the memory of its tensors."""
    assert all(each.device.type == "toy" for each in tensors)
    state.queued += 1
    return [on_host(each) for each in tensors]


def on_host(tensor):
    storage = tensor.untyped_storage()
    memory = getattr(storage, "memory", None)
    if memory is None:
        memory = storage_at(storage, "cpu")
    host = torch.tensor([], dtype=tensor.dtype)
    return host.set_(memory, tensor.storage_offset(), tensor.shape, tensor.stride())


def storage_at(storage, device):
    return torch._C._construct_storage_from_data_pointer(
        storage.data_ptr(), torch.device(device), storage.nbytes()
    )


def set_storage(tensor, storage, offset, sizes, strides=()):
    cpu = torch.DispatchKeySet(torch.DispatchKey.CPU)
    aten.set_.source_Storage_storage_offset.redispatch(cpu, tensor, storage, offset, sizes, strides)
    return tensor


def on_toy(host, tensor=None):
    storage = storage_at(host.untyped_storage(), "toy:0")
    storage.memory = host.untyped_storage()
    if tensor is None:
        tensor = torch._C._acc.create_empty_tensor((0,), host.dtype)
    return set_storage(tensor, storage, host.storage_offset(), host.shape, host.stride())


def allocate(op):
    def kernel(*arguments, **keywords):
        use()
        return on_toy(op(*arguments, **keywords | {"device": "cpu"}))

    return kernel


def view(op):
    def kernel(tensor, *arguments):
        host = op(on_host(tensor), *arguments)
        result = torch._C._acc.create_empty_tensor((0,), host.dtype)
        layout = host.storage_offset(), host.shape, host.stride()
        return set_storage(result, tensor.untyped_storage(), *layout)

    return kernel


def copy(source, target, non_blocking=False):
    if source.device == target.device:
        state.queued += 1
    else:
        synchronize()
        state.transfers += 1
    source, host = (each if each.is_cpu else on_host(each) for each in (source, target))
    host.copy_(source)
    return target


def run_on_host(op, *arguments, **keywords):
    pairs = []

    def take(tensor):
        if tensor.is_cpu and tensor.dim() > 0:
            raise RuntimeError(f"toy error: {op} has got a tensor on the CPU")
        pairs.append((tensor, tensor if tensor.is_cpu else on_host(tensor)))
        return pairs[-1][1]

    def give(result):
        for tensor, host in pairs:
            if result is host:
                return tensor if host.shape == tensor.shape else on_toy(host, tensor)
        return on_toy(result)

    state.queued += 1
    arguments, keywords = tree_map_only(torch.Tensor, take, (arguments, keywords))
    keywords = tree_map_only(torch.device, lambda _: torch.device("cpu"), keywords)
    return tree_map_only(torch.Tensor, give, op(*arguments, **keywords))


def autoload():
    """For an entry point. The import has done the work."""


_setup_privateuseone_for_python_backend("toy")
torch.toy.synchronize = synchronize
torch.toy.get_device_name = lambda index: "Toy 9000"

kernels, fallback = torch.library.Library("aten", "IMPL"), torch.library.Library("_", "IMPL")
for each in (aten.empty.memory_format, aten.empty_strided.default):
    kernels.impl(each, allocate(each), "PrivateUse1")
for each in (aten.as_strided.default, aten.view.default, aten._reshape_alias.default):
    kernels.impl(each, view(each), "PrivateUse1")
kernels.impl("set_.source_Storage_storage_offset", set_storage, "PrivateUse1")
kernels.impl("_copy_from", copy, "PrivateUse1")
fallback.fallback(run_on_host, "PrivateUse1")
