"""Times calls by CUDA's events, as backends/gpu/cold_timer.cpp does for the kernels beside them."""

from __future__ import annotations

from typing import Any, Callable

import torch

from ..errors import Unusable
from .accelerator import Accelerator

CACHES_TO_READ = 4
EVENT_RESOLUTION_SECONDS = 0.5e-6
# torch has no kernel that waits for the host, but one that spins for so many of the GPU's cycles.
# A function starts with the first of these, and moves on whenever a call was queued too late.
HOLD_CYCLES = (500_000, 2_000_000, 8_000_000, 32_000_000, 32_000_000, 32_000_000)


class ColdTimer:
    def __init__(self, accelerator: Accelerator) -> None:
        self.module, device = accelerator.module, accelerator.device
        if not hasattr(self.module, "_sleep") or device.index:
            raise Unusable(
                f"a kernel on {device} cannot be timed beside those that run on the first CUDA "
                "device. Time them in separate runs."
            )
        cache_bytes = self.module.get_device_properties(device).L2_cache_size
        count = CACHES_TO_READ * cache_bytes // 4
        self.other_data = torch.full([count], 0x27A7A7A7, dtype=torch.int32, device=device)
        self.late_calls: dict[str, int] = {}
        self.laps: list[tuple[Any, Any]] = []

    def begin_row(self) -> None:
        self.late_calls = {}

    def begin_burst(self) -> None:
        self.laps = []

    def holds_stream(self, function: str) -> bool:
        return self.late_calls.get(function, 0) < len(HOLD_CYCLES)

    def add(self, function: str, run: Callable[[], Any], finish: Any) -> Any:
        """Queues one call, and returns its result. `finish`, if not None, forces that result."""
        start, stop = (self.module.Event(enable_timing=True) for _ in range(2))
        late_calls = self.late_calls.get(function, 0)
        # Reading leaves the cache clean.
        self.other_data.amax()
        if self.holds_stream(function):
            self.module._sleep(HOLD_CYCLES[late_calls])
        start.record()
        result = run()
        if finish is not None:
            finish(result)
        stop.record()
        self.late_calls[function] = late_calls + start.query()
        self.laps.append((start, stop))
        return result

    def seconds(self) -> float:
        """The sum over the burst's calls, all of which must have ended."""
        times: list[float] = [1e-3 * start.elapsed_time(stop) for start, stop in self.laps]
        return sum(max(each, EVENT_RESOLUTION_SECONDS) for each in times)
