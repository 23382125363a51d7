import signal
import subprocess

import pytest
from bench_support import NARROW, WIDE, kernel_flags, process_named_in, write_suite
from support import ASSAY, is_gone, report_in, run


def timings_by_name(row):
    return {timing["kernel"].rsplit(":")[-1]: timing for timing in row["timings"]}


def test_a_row_has_consistent_figures(tmp_path):
    # A user's CI may set these for benchmarks of its own.
    environment = {"BENCHMARK_LIST_TESTS": "true", "BENCHMARK_REPETITIONS": "3"}
    suite = write_suite(tmp_path, "# A comment", NARROW, NARROW)
    run(
        tmp_path,
        "bench",
        *suite,
        *kernel_flags("good"),
        "--threads",
        "2,1",
        environment=environment,
    )

    bench = report_in(tmp_path)["bench"]
    assert [row["threads"] for row in bench["rows"]] == [1, 2]
    row = bench["rows"][0]
    assert row["necessary_bytes"] == (4 * 8 + 4) * 4
    good, libtorch = timings_by_name(row)["good"], timings_by_name(row)["libtorch"]
    seconds = good["seconds"]
    assert 0 < seconds["low"] <= seconds["value"] <= seconds["high"]
    assert good["gigabytes_per_second"] == pytest.approx(144e-9 / seconds["value"])
    assert good["ceiling_share"] == pytest.approx(
        good["gigabytes_per_second"] / row["ceiling_gigabytes_per_second"]
    )
    assert libtorch["seconds"] and not libtorch.get("speedup")
    assert bench["summaries"][0]["geometric_mean"] == pytest.approx(good["speedup"]["value"])


def test_wrong_kernels_get_no_figure_and_do_not_stop_the_others(tmp_path):
    kinds = {
        "wrong": "value",
        "caching": "value",
        "idle": "nan",
        "scribbling": "crash",
        "crashing": "crash",
        "failing": "error",
    }
    run(tmp_path, "bench", *write_suite(tmp_path, NARROW), *kernel_flags(*kinds, "good"), status=1)

    timings = timings_by_name(report_in(tmp_path)["bench"]["rows"][0])
    assert {name: timings[name]["finding"]["kind"] for name in kinds} == kinds
    for name in kinds:
        assert timings[name]["status"] == "wrong"
        assert not timings[name].get("seconds")
    assert timings["good"]["status"] == "timed"
    assert timings["good"]["speedup"]


def test_a_hang_is_a_failure(tmp_path):
    flags = [*write_suite(tmp_path, NARROW), *kernel_flags("hanging"), "--timeout", "1s"]
    run(tmp_path, "bench", *flags, status=1)
    timings = timings_by_name(report_in(tmp_path)["bench"]["rows"][0])
    assert timings["hanging"]["finding"]["kind"] == "hang"


def test_a_declined_row_is_no_failure_but_a_run_of_them_checks_nothing(tmp_path):
    run(tmp_path, "bench", *write_suite(tmp_path, NARROW, WIDE), *kernel_flags("good"))
    declined = timings_by_name(report_in(tmp_path)["bench"]["rows"][1])["good"]
    assert (declined["status"], declined["note"]) == ("declined", "too wide")
    run(tmp_path, "bench", *write_suite(tmp_path, WIDE), *kernel_flags("good"), status=2)


def test_a_peer_with_a_known_fault_is_timed_and_marked(tmp_path):
    suite = write_suite(tmp_path, "log_softmax self=f16[1,70000]:uniform(1,0,0.01) dim=-1")
    (tmp_path / "known.toml").write_text(
        '[[known]]\nkernel = "libtorch"\nop = "log_softmax"\nkind = "nan"\nreason = "Overflow"\n'
    )
    run(tmp_path, "bench", *suite, "--known", "none", "--known", "known.toml")
    cpu, libtorch = report_in(tmp_path)["bench"]["rows"][0]["timings"][:2]
    assert libtorch["status"] == "known-fault"
    assert libtorch["note"] == "Overflow"
    assert cpu["speedup"]

    run(tmp_path, "bench", *suite, "--known", "none")
    cpu, libtorch = report_in(tmp_path)["bench"]["rows"][0]["timings"][:2]
    assert libtorch["status"] == "peer-fault"
    assert cpu["seconds"] and not cpu.get("speedup")


def test_built_in_rows_run(tmp_path):
    tiny = ["--workload", "50x16", "--workload", "3x10x8", "--workload", "8x100 f32 dim 0"]
    run(tmp_path, "bench", "--suite", "nightly", *tiny, "--threads", "1")
    bench = report_in(tmp_path)["bench"]
    assert bench["notes"] == []
    assert [row["timings"][0]["status"] for row in bench["rows"]] == ["timed"] * 9


def test_an_interrupt_keeps_the_report_and_leaves_no_process(tmp_path):
    command = [ASSAY, "bench", *write_suite(tmp_path, NARROW), *kernel_flags("hanging")]
    with subprocess.Popen(command, cwd=tmp_path) as bench:
        worker = process_named_in(tmp_path / "hanging.pid")
        bench.send_signal(signal.SIGINT)
    assert bench.returncode == 130
    assert is_gone(worker)
    assert report_in(tmp_path)["interrupted"]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--suite", "nigthly"], "--suite takes quick, nightly, gpu or a file"),
        (["--op", "sofmax"], "softmax"),
        (["--dtype", "fp32"], "f32"),
        (["--workload", "no such row"], "no workload"),
        (["--threads", "0"], "--threads"),
        (["--threads", "100000"], "--threads"),
        (["--kernel", "plugin:missing.so"], "missing.so"),
        (["--op", "softmax", *kernel_flags("good")], "no --kernel has the op"),
    ],
)
def test_bad_flags_name_the_fix(tmp_path, flags, message):
    assert message in run(tmp_path, "bench", *flags, status=2).stderr


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("# Nothing", "holds no case"),
        ("sum self=f32[2", "suite.txt:1"),
        ("softmax self=f32[2] dim=7 out=f32[2] expect=error", "cannot be timed"),
        ("embedding_bag weight=f32[2,2] indices=i64[1,1]:[5]", "indices"),
        ("sum self=f32[100000,1000000]", "memory"),
    ],
)
def test_bad_suite_files_are_refused(tmp_path, line, message):
    assert message in run(tmp_path, "bench", *write_suite(tmp_path, line), status=2).stderr


def test_our_mean_of_millions_of_terms_is_checked(tmp_path):
    # A running mean could lose all of it, so the default bound proves nothing.
    suite = write_suite(tmp_path, "mean self=f32[8400000]:normal(1,0,1):tile(1009)")
    run(tmp_path, "bench", *suite, "--kernel", "cpu")
    (row,) = report_in(tmp_path)["bench"]["rows"]
    assert timings_by_name(row)["cpu"]["speedup"]
