"""Python functions beside the kernels that are timed by CUDA's events."""

import sys

import pytest
from device_support import MOCK, needs_cuda
from support import ROOT

pytestmark = needs_cuda
TICK = 0.02


def test_functions_share_the_clock_and_the_reference_of_cuda(tmp_path):
    (tmp_path / "rows").write_text("softmax self=f32[64]:normal(1,0,1) dim=0")
    flags = ["--suite", "rows", "--op", "softmax", "--kernel", "cuda", "--device", "toy"]
    for name in ("queues", "synchronises"):
        flags += ["--peer", f"python:{ROOT}/tests/device/toy_events.py:{name}"]
    flags += ["--python", sys.executable]
    bench = MOCK.report(tmp_path, "bench", *flags, PYTHONPATH=str(ROOT / "tests/user"))["bench"]
    [row] = bench["rows"]
    timings = {each["kernel"].rpartition(".py:")[2]: each for each in row["timings"]}
    assert timings.keys() == {"cuda", "libtorch:cuda", "queues", "synchronises"}
    # Neither the flush, which is one more tick, nor a gap is timed.
    assert timings["queues"]["seconds"]["value"] == pytest.approx(TICK)
    assert timings["queues"]["speedup"]["value"] == pytest.approx(300e-6 / TICK)
    assert [name for name, each in timings.items() if each["waits_for_host"]] == ["synchronises"]
    assert bench["notes"] == []
