"""Seeds, shards, corpora, allowances and the isolation of kernels."""

import signal
import subprocess

import pytest
from fuzz_support import faulty, fuzz, small, unruly
from support import ASSAY, BUILD, is_gone, report_in, run, wait_until

SOFTMAX = ["--op", "softmax", "--kernel", "cpu", *small(700)]


def coverage_of(*results):
    total = {}
    for cell in (cell for result in results for cell in result["coverage"]):
        key = tuple(value for name, value in cell.items() if name != "cases")
        total[key] = total.get(key, 0) + cell["cases"]
    return total


def test_cases_depend_on_the_seed_and_not_on_jobs(tmp_path):
    one, three = (fuzz(tmp_path, *SOFTMAX, "--jobs", jobs) for jobs in "13")
    assert one["cases"] == 700
    assert (one["tallies"], one["coverage"]) == (three["tallies"], three["coverage"])
    assert fuzz(tmp_path, *SOFTMAX, seed=2)["tallies"] != one["tallies"]


@pytest.mark.parametrize("first", [0, 1])
def test_shards_add_up_to_the_whole_run(tmp_path, first):
    shards = [fuzz(tmp_path, *SOFTMAX, "--shard", f"{i}/3") for i in range(first, first + 3)]
    whole = fuzz(tmp_path, *SOFTMAX)
    assert coverage_of(*shards) == coverage_of(whole)
    assert sum(s["tallies"][0]["elements"] for s in shards) == whole["tallies"][0]["elements"]


def test_a_corpus_keeps_a_failure_and_replays_it_first(tmp_path):
    flags = ["--kernel", faulty("amax-tail-drops-nan"), "--corpus", "kept"]
    found = fuzz(tmp_path, *flags, *small(3000), status=1)["failures"]
    files = list((tmp_path / "kept").glob("*.case"))
    assert {file.read_text().splitlines()[1] for file in files} == {f["case"] for f in found}

    fuzz(tmp_path, *flags[:2], *small(1))
    assert fuzz(tmp_path, *flags, *small(1), status=1)["cases"] == len(files) + 1
    run(tmp_path, "replay", files[0], *flags[:2], status=1)
    run(tmp_path, "replay", files[0])


def test_a_corpus_folder_that_is_new_is_pointed_out(tmp_path):
    flags = ["--corpus", "korpus", *SOFTMAX]
    assert fuzz(tmp_path, *flags)["notes"] == [
        "The corpus folder korpus did not exist, and starts empty."
    ]
    assert fuzz(tmp_path, *flags)["notes"] == []


def test_a_bad_corpus_file_is_named_with_its_line(tmp_path):
    (tmp_path / "a.case").write_text("# fine\nsoftmax self=f32[2] dim=7\n")
    error = run(tmp_path, "fuzz", "--corpus", ".", *SOFTMAX, status=2).stderr
    assert "a.case:2: dim = 7 is out of range" in error


@pytest.mark.parametrize(
    ("kernel", "allowance"), [("flushes", "ftz"), ("keeps_minus_zero", "signed-zero")]
)
def test_an_allowance_accepts_its_own_deviation_only(tmp_path, kernel, allowance):
    fuzz(tmp_path, "--kernel", unruly(kernel), *small(2000), status=1)
    allowed = fuzz(tmp_path, "--kernel", unruly(kernel), *small(2000), "--allow", allowance)
    assert allowed["allowed"] == [allowance]
    fuzz(
        tmp_path,
        "--kernel",
        faulty("amax-starts-at-zero"),
        *small(200),
        "--allow",
        allowance,
        status=1,
    )


def test_strict_rejects_a_long_serial_sum(tmp_path):
    replay = ["replay", "sum self=f32[100000]:const(0.1)", "--kernel", unruly("serial")]
    run(tmp_path, *replay)
    assert "9998.556641" in run(tmp_path, *replay, "--strict", status=1).stdout


def test_a_kernel_is_held_only_to_what_it_claims(tmp_path):
    result = fuzz(tmp_path, "--kernel", unruly("serial"), *small(500))
    assert result["cases"] == 500
    assert {cell["dtype"] for cell in result["coverage"]} == {"f32"}


def test_a_run_that_checks_nothing_is_no_pass(tmp_path):
    result = fuzz(tmp_path, "--kernel", unruly("declines"), *small(50), status=2)
    assert (result["cases"], result["tallies"][0]["declined"]) == (0, 50)


def test_what_a_kernel_prints_stays_out_of_the_run(tmp_path):
    done = run(tmp_path, "fuzz", "--kernel", unruly("prints"), *small(100))
    assert "chatter" not in done.stdout + done.stderr


def test_the_run_goes_on_after_each_lost_worker(tmp_path):
    result = fuzz(
        tmp_path, "--kernel", unruly("exits"), "--kernel", unruly("serial"), *small(30), status=1
    )
    assert result["cases"] == 30
    assert [tally["judged"] for tally in result["tallies"]] == [30, 30]
    for failure in result["failures"]:
        assert (failure["kernel"], failure["kind"]) == (unruly("exits"), "crash")
        assert "last words" in failure["message"]
    assert any("=f32[5]" in failure["case"] for failure in result["failures"])


def test_a_failure_that_does_not_repeat_is_flaky_and_fails_the_run(tmp_path):
    (tmp_path / "fail-once").touch()
    (failure,) = fuzz(
        tmp_path, "--kernel", unruly("fails_once"), *small(20), "--jobs", "1", status=1
    )["failures"]
    assert failure["flaky"]


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_signal_leaves_a_report_and_no_process(tmp_path, stop):
    command = [
        ASSAY,
        "fuzz",
        "--kernel",
        unruly("sleeps"),
        "--timeout",
        "1h",
        "--time",
        "1h",
        "--jobs",
        "1",
    ]
    with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.DEVNULL) as process:
        sleeper = tmp_path / "sleeper"
        wait_until(lambda: sleeper.exists() and sleeper.read_text().endswith("\n"))
        process.send_signal(stop)
    wait_until(lambda: is_gone(int(sleeper.read_text())))
    if stop != signal.SIGKILL:
        assert process.returncode == 130
        assert report_in(tmp_path)["interrupted"]
        assert report_in(tmp_path)["fuzz"]["cases"] > 10


def test_cases_past_the_memory_budget_are_skipped_with_a_note(tmp_path):
    result = fuzz(tmp_path, "--op", "softmax", "--tier", "large", "--memory", "2GiB")
    assert result["cases"] == 63
    assert any("skipped 1 of its cases" in note for note in result["notes"])
    assert "large" in {cell["size"] for cell in result["coverage"]}


def test_check_fuzzes_and_times_in_one_report(tmp_path):
    run(tmp_path, "check", "--op", "softmax", "--dtype", "f32", "--time", "5s")
    report = report_in(tmp_path)
    assert {"reference", "cpu:portable"} <= {t["kernel"] for t in report["fuzz"]["tallies"]}
    assert report["bench"]["rows"]


def test_the_example_plugin_passes(tmp_path):
    result = fuzz(
        tmp_path, "--kernel", f"plugin:{BUILD}/lib/libsoftmax_plugin.so", "--cases", "2000"
    )
    assert result["cases"] + result["tallies"][0]["declined"] == 2000
    assert result["cases"] > 1000


def test_a_call_that_outlasts_the_run_is_named(tmp_path):
    flags = ["--kernel", unruly("sleeps"), "--timeout", "1h", "--time", "5s", "--jobs", "1"]
    (note,) = fuzz(tmp_path, *flags)["notes"]
    assert "no verdict on: sum self=f32" in note


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_a_case_file_may_have_any_line_ends(tmp_path, line_end):
    lines = ["\ufeff# A comment", "sum self=f32[1]", "", "mean self=f32[1]"]
    (tmp_path / "two.case").write_bytes(line_end.join(lines).encode())
    run(tmp_path, "replay", "two.case", "--out", "assay-out")
    assert report_in(tmp_path)["fuzz"]["cases"] == 2
