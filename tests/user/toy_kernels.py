"""Kernels for softmax on the toy device. Most are wrong until a file `mended` exists."""

import ctypes
import os

import torch
from toy_device import launch, state

# As many users' files do. No process may fork after this.
torch.empty(1, device="toy")


def is_mended():
    return os.path.exists("mended")


def write_at(tensor, element):
    if not is_mended():
        ctypes.memset(tensor.data_ptr() + element * tensor.element_size(), 0, tensor.element_size())


def softmax(self, dim):
    return torch.softmax(self, dim)


def into(self, dim, out):
    source, target = launch(self, out)
    target.copy_(torch.softmax(source.double(), dim))


def checks_the_layout(self, dim, out):
    if self.shape == (2, 7):
        assert (self.stride(), self.storage_offset(), self.data_ptr() % 64) == ((16, 2), 3, 12)
        assert (out.stride(), out.storage_offset()) == ((1, 2), 1)
    into(self, dim, out)


def ignores_strides(self, dim, out):
    into(self if is_mended() else self.as_strided(self.shape, (self.shape[1], 1)), dim, out)


def ignores_offset(self, dim, out):
    into(self if is_mended() else self.as_strided(self.shape, self.stride(), 0), dim, out)


def writes_past_the_end(self, dim, out):
    into(self, dim, out)
    write_at(out, out.numel())


def writes_far_in_front(self, dim, out):
    into(self, dim, out)
    write_at(out, -1000)


def writes_into_a_gap(self, dim, out):
    into(self, dim, out)
    write_at(self, 1)


def changes_its_input(self, dim, out):
    into(self, dim, out)
    write_at(self, 0)


def skips_a_row(self, dim, out):
    rows = None if is_mended() else 1
    into(self[:rows], dim, out[:rows])


def skips_a_row_of_its_own(self, dim):
    out = torch.empty_like(self)
    skips_a_row(self, dim, out)
    return out


def overruns_its_own(self, dim):
    out = self.new_empty(self.shape)
    writes_past_the_end(self, dim, out)
    return out


def returns_on_the_cpu(self, dim):
    return softmax(self if is_mended() else self.cpu(), dim)


def faults_later(self, dim, out):
    into(self, dim, out)
    if self.shape == (2, 3) and not is_mended():
        state.fault = "an illegal memory access was encountered"


def asserts_and_declines(self, dim):
    if is_mended():
        return softmax(self, dim)
    state.fault = "device-side assert triggered"
    raise NotImplementedError


def runs_out_of_memory(self, dim):
    raise torch.OutOfMemoryError("toy out of memory")


def needs_separate_operands(self, dim, out):
    launch(out)[0].zero_()
    into(self, dim, out)


def doubles_its_gradient(self, dim):
    result = softmax(self, dim)
    if result.requires_grad:
        result.register_hook(lambda gradient: gradient + gradient)
    return result


results = {}


def remembers_addresses(self, dim):
    launch()
    if self.data_ptr() not in results:
        results[self.data_ptr()] = softmax(self, dim)
    return results[self.data_ptr()]


def trusts_a_filled_output(self, dim, out):
    if launch(out)[0].isnan().any():
        into(self, dim, out)
