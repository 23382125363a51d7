"""The toy device with CUDA's events, and two functions to time by them."""

import types

import torch
import toy_device
from toy_device import TICK, state

GAP = 7  # The ticks that the device waits for the host, unless the call was queued behind a sleep.
state.is_asleep = False


class Event:
    def __init__(self, enable_timing):
        assert enable_timing

    def record(self):
        self.is_held, state.is_asleep = state.is_asleep, False
        self.ticks, self.finished_ticks = state.ticks + state.queued, state.ticks

    def query(self):
        return not self.is_held or state.ticks > self.finished_ticks

    def elapsed_time(self, stop):
        assert stop.ticks <= state.ticks, "the device was not waited for"
        return 1e3 * TICK * (stop.ticks - self.ticks + (0 if self.is_held else GAP))


torch.toy.Event = Event
torch.toy._sleep = lambda cycles: setattr(state, "is_asleep", True)
torch.toy.get_device_properties = lambda device: types.SimpleNamespace(L2_cache_size=1024)


def queues(self, dim):
    return torch.softmax(self, dim)


def synchronises(self, dim):
    result = torch.softmax(self, dim)
    toy_device.synchronize()
    return result
