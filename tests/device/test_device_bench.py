"""bench and gate on a device. The mock's clock is exact, so its times are no measurement."""

import shutil
import sys

import pytest
from device_support import MOCK, needs_cuda, on_mock_and_gpu

pytestmark = needs_cuda

ROW = "softmax self=f32[64]:normal(1,0,1) dim=0"
GATHER = "embedding_bag weight=f32[500,8]:normal(1,0,1) indices=i64[4,5]:index(2)"


def suite(folder, case=ROW):
    (folder / "suite.txt").write_text(f"{case}\n")
    return ["--suite", "suite.txt"]


def kernels(*specs):
    return [word for spec in specs for word in ("--kernel", spec)]


def timings(row):
    return {timing["kernel"]: timing for timing in row["timings"]}


def gate(folder, kernel, baseline, **options):
    flags = ["--kernel", kernel, "--baseline", baseline, "--cases", "0", *suite(folder)]
    return MOCK.report(folder, "gate", *flags, **options)["gate"]["rows"]


@pytest.mark.parametrize("case", [ROW, GATHER])
def test_gpu_rows_are_cold_and_apart_from_cpu_rows(tmp_path, case):
    report = MOCK.report(tmp_path, "bench", *suite(tmp_path, case))
    on_gpu, on_cpu = report["bench"]["rows"]
    assert (on_gpu["threads"], on_cpu["threads"]) == (0, 1)
    assert set(timings(on_gpu)) == {"cuda", "libtorch:cuda"}
    assert {"cpu", "libtorch"} <= set(timings(on_cpu)) <= {"cpu", "libtorch", "onednn"}

    # A warm L2 would give a tenth of these, dirty lines 15 µs more, and a timed flush 1 ms more.
    own = timings(on_gpu)["cuda"]
    assert own["seconds"]["value"] == pytest.approx(100e-6)
    assert own["speedup"]["value"] == pytest.approx(3)
    copied = -(-on_gpu["necessary_bytes"] // 512) * 512
    assert on_gpu["ceiling_gigabytes_per_second"] == pytest.approx(1e-9 * copied / 20e-6)
    assert {s["kernel"] for s in report["bench"]["summaries"] if s["threads"] == 0} == {"cuda"}
    assert report["environment"]["gpu"] == "Mock GPU (sm_90)"
    assert "Times on the GPU" in (tmp_path / "assay-out/report.md").read_text()


def times_on_gpu(machine, folder, *flags, case=ROW, **options):
    [row] = machine.report(folder, "bench", *suite(folder, case), *flags, **options)["bench"][
        "rows"
    ]
    return timings(row)


def test_gaps_between_the_launches_of_a_slow_host_are_not_timed(tmp_path):
    slow = MOCK.planted("slow")
    timing = times_on_gpu(MOCK, tmp_path, *kernels(slow), mock="slow-host")[slow]
    # The host takes 40 ms to queue these 20 launches. The first call also loads the module.
    assert timing["seconds"]["value"] == pytest.approx(200e-6 + 19 * 20e-6)
    assert not timing["waits_for_host"]


@on_mock_and_gpu
def test_a_call_that_cannot_be_held_is_timed_and_marked(machine, tmp_path):
    waits = {"synchronises": True, "fills_queue": True, "right": False}
    found = times_on_gpu(machine, tmp_path, *kernels(*map(machine.planted, waits)))
    for name in ["synchronises", "right"] if machine is not MOCK else waits:
        assert found[machine.planted(name)]["waits_for_host"] == waits[name]
    assert all(found[machine.planted(name)]["status"] == "timed" for name in waits)
    # The limit of a hold is 0.1 s.
    assert found[machine.planted("synchronises")]["seconds"]["value"] < 0.05
    assert "waits for host" in (tmp_path / "assay-out/report.md").read_text()


@on_mock_and_gpu
def test_every_timed_call_gets_the_first_values_of_an_in_place_operand(machine, tmp_path):
    case = (
        "sgd_step param=f32[1]:[2] grad=f32[1]:[4] momentum_buffer=f32[1]:[1] lr=0.5 momentum=0.5"
    )
    step = machine.planted("first_step")
    flags = [*kernels(step), "--python", sys.executable]
    assert times_on_gpu(machine, tmp_path, *flags, case=case)[step]["status"] == "timed"


def test_input_sets_share_the_tables_that_they_update(tmp_path):
    # It has 21 input sets, and 64 MB would not hold a copy of the table for each.
    case = (
        "table_batched_embedding_bag_update weights=f32[8192,128]:normal(1,0,1) lr=1 "
        "grad=f32[2,128]:normal(2,0,1) indices=i64[400]:index(3) offsets=i64[3]:even"
    )
    found = times_on_gpu(MOCK, tmp_path, *kernels("cuda"), case=case, mock="64-megabytes")
    assert found["cuda"]["seconds"]["value"] == pytest.approx(100e-6)


@pytest.mark.parametrize(("mock", "launch", "marked"), [("", 3, []), ("slow-launch", 30, ["cuda"])])
def test_times_near_an_empty_launch_are_marked(tmp_path, mock, launch, marked):
    report = MOCK.report(tmp_path, "bench", *suite(tmp_path), *kernels("cuda"), mock=mock)
    assert report["bench"]["rows"][0]["launch_seconds"] == pytest.approx(launch * 1e-6)
    MOCK.run(tmp_path, "report", "assay-out", "--out", "again")
    page = (tmp_path / "again/report.md").read_text()
    assert f"An empty launch takes {launch:#.3g} µs" in page
    lines = [line.split("|") for line in page.splitlines() if "near launch" in line]
    assert [cells[2].strip() for cells in lines if len(cells) > 2] == marked


def test_the_gpu_suite_needs_a_gpu_unless_a_kernel_is_named(tmp_path):
    done = MOCK.run(tmp_path, "bench", "--suite", "gpu", mock="no-gpu", status=2)
    assert "no GPU can be used" in done.stderr


def test_a_faulty_peer_fails_no_run(tmp_path):
    wrong = MOCK.planted("wrong_value")
    found = times_on_gpu(MOCK, tmp_path, *kernels("cuda"), "--peer", wrong)
    assert (found["cuda"]["status"], found[wrong]["status"]) == ("timed", "peer-fault")
    # It is still under test if --kernel names it too.
    times_on_gpu(MOCK, tmp_path, *kernels(wrong), "--peer", wrong, status=1)
    done = MOCK.run(tmp_path, "bench", *kernels("cuda"), "--peer", "cpu", status=2)
    assert "--peer cpu runs on the CPU, and no --kernel does" in done.stderr


def test_without_a_cuda_libtorch_there_is_no_speedup(tmp_path):
    flags = [*suite(tmp_path), *kernels("cuda")]
    bench = MOCK.report(tmp_path, "bench", *flags, mock="no-libtorch")["bench"]
    [[timing]] = [row["timings"] for row in bench["rows"]]
    assert "seconds" in timing and "speedup" not in timing
    assert "no speed-up" in bench["notes"][0]


@on_mock_and_gpu
def test_a_faulty_kernel_gets_no_time_and_spoils_no_other(machine, tmp_path):
    faults = {"traps": "crash", "wrong_value": "value", "writes_input": "memory"}
    flags = [*suite(tmp_path), *kernels(*map(machine.planted, [*faults, "right"]))]
    [row] = machine.report(tmp_path, "bench", *flags, status=1)["bench"]["rows"]
    for name, kind in faults.items():
        timing = timings(row)[machine.planted(name)]
        assert (timing["status"], timing["finding"]["kind"]) == ("wrong", kind)
        assert "seconds" not in timing
    assert timings(row)[machine.planted("right")]["status"] == "timed"


def test_gate_finds_a_slowdown(tmp_path):
    [row] = gate(tmp_path, MOCK.planted("slow"), MOCK.planted("right"), status=1)
    assert (row["verdict"], row["threads"]) == ("slower", 0)
    # Only the first of its 20 launches finds the L2 cold.
    assert row["time_ratio"]["value"] == pytest.approx(1 + 19 / 10)


def test_gate_never_compares_a_gpu_with_a_cpu(tmp_path):
    [row] = gate(tmp_path, "cuda", "libtorch", status=2)
    assert row["verdict"] == "new"


def test_gate_against_a_stored_report(tmp_path):
    MOCK.run(tmp_path, "bench", *suite(tmp_path), *kernels("cuda"))
    shutil.copy(tmp_path / "assay-out/report.json", tmp_path / "old.json")
    [row] = gate(tmp_path, "cuda", "old.json")
    assert row["verdict"] == "same" and row["time_ratio"]["value"] == pytest.approx(1)

    flags = [*kernels("cuda"), "--baseline", "old.json", "--cases", "0", *suite(tmp_path)]
    done = MOCK.run(tmp_path, "gate", *flags, mock="no-libtorch", status=2)
    assert "ratios to libtorch:cuda, which this build lacks" in done.stderr
