import json
import os
import shutil
import signal
import socket
import struct
import subprocess
import sys

import pytest
from bench_support import (
    NARROW,
    OLD_SUBJECTS,
    SUBJECTS,
    WIDE,
    kernel_flags,
    process_named_in,
    subject,
    write_suite,
)
from support import ASSAY, is_gone, report_in, run, wait_until

# No measurement can come near this, so verdicts do not depend on the clock.
ANY_SPEED = ["--threshold", "1e12%"]
# The test kernels take few shapes, and one test covers the fuzzing that comes first.
GATE = ["gate", "--cases", "0"]
PASSED = {"same", "faster"}


def gate_rows(folder):
    return report_in(folder)["gate"]["rows"]


def git(folder, *arguments):
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    return subprocess.check_output(["git", *identity, *arguments], cwd=folder, text=True)


def test_both_sides_may_name_the_same_kernel(tmp_path):
    run(tmp_path, *GATE, *write_suite(tmp_path, NARROW), "--baseline", "cpu", *ANY_SPEED)
    [row] = gate_rows(tmp_path)
    assert row["verdict"] in PASSED
    assert row["launches"] >= 4
    assert row["time_ratio"]["low"] < row["time_ratio"]["value"] < row["time_ratio"]["high"]


def test_a_wrong_kernel_fails_before_it_is_timed(tmp_path):
    flags = [*write_suite(tmp_path, NARROW), *kernel_flags("wrong", "caching", "crashing")]
    run(tmp_path, *GATE, *flags, "--baseline", "libtorch", status=1)
    assert [(row["verdict"], row["launches"]) for row in gate_rows(tmp_path)] == [("wrong", 0)] * 3


def test_a_fault_that_no_workload_shows_fails_the_gate(tmp_path):
    suite = write_suite(tmp_path, "log_softmax self=f32[4,8]:normal(1,0,1) dim=-1")
    flags = ["--kernel", "libtorch", "--known", "none", "--baseline", "cpu", "--cases", "500"]
    run(tmp_path, "gate", *suite, *flags, status=1)
    assert report_in(tmp_path)["fuzz"]["failures"]
    assert not report_in(tmp_path).get("gate")


def test_a_wrong_baseline_compares_nothing(tmp_path):
    run(tmp_path, *GATE, *write_suite(tmp_path, NARROW), "--baseline", subject("wrong"), status=2)
    [row] = gate_rows(tmp_path)
    assert row["verdict"] == "new"
    assert "The baseline fails" in row["note"]


@pytest.fixture(scope="module")
def report_text(tmp_path_factory):
    folder = tmp_path_factory.mktemp("stored")
    run(folder, "bench", *write_suite(folder, NARROW, WIDE))
    return json.dumps(report_in(folder))


class TestStoredReport:
    def gate(self, folder, report_text, speedup, status):
        report = json.loads(report_text)
        report["environment"]["cpu"] = "Another CPU"
        for row in report["bench"]["rows"]:
            row["timings"][0]["speedup"] = dict(zip(("low", "value", "high"), speedup, strict=True))
        (folder / "old.json").write_text(json.dumps(report))
        flags = [*write_suite(folder, NARROW), "--baseline", "old.json", "--time", "1s"]
        run(folder, *GATE, *flags, status=status)
        return [row["verdict"] for row in gate_rows(folder)]

    def test_a_lost_speedup_is_slower(self, tmp_path, report_text):
        assert self.gate(tmp_path, report_text, [1e30] * 3, 1) == ["slower", "vanished"]
        assert gate_rows(tmp_path)[0]["launches"] == 6
        assert "Another CPU" in report_in(tmp_path)["gate"]["notes"][0]

    def test_a_gained_speedup_is_faster(self, tmp_path, report_text):
        assert self.gate(tmp_path, report_text, [1e-30] * 3, 0) == ["faster", "vanished"]

    def test_a_vague_speedup_is_undecided(self, tmp_path, report_text):
        assert self.gate(tmp_path, report_text, [1e-30, 1, 1e30], 3) == ["undecided", "vanished"]


class TestGitBaseline:
    """A user's repository, whose kernel took wide rows in the last commit and no longer does."""

    FLAGS = ("--suite", "suite.txt", "--kernel", "plugin:built.so:good", "--baseline", "git:HEAD")

    @pytest.fixture
    def folder(self, tmp_path, monkeypatch):
        (tmp_path / "tmp").mkdir()
        monkeypatch.setenv("TMPDIR", str(tmp_path / "tmp"))
        folder = tmp_path / "my repository/kernels"
        folder.mkdir(parents=True)
        git(folder.parent, "init", "--quiet")
        shutil.copy(OLD_SUBJECTS, folder / "source.so")
        write_suite(folder, NARROW, WIDE, NARROW.replace("4,8", "5,8"))
        git(folder, "add", ".")
        git(folder, "commit", "--quiet", "--message", "Old")
        shutil.copy(SUBJECTS, folder / "built.so")
        write_suite(folder, NARROW, WIDE)
        return folder

    def is_clean(self, folder):
        leftovers = list((folder.parents[1] / "tmp").iterdir())
        return not leftovers and len(git(folder, "worktree", "list").splitlines()) == 1

    def test_it_builds_aside_and_reports_what_has_vanished(self, folder):
        run(folder, *GATE, *self.FLAGS, "--build", "cp source.so built.so", *ANY_SPEED)
        narrow, wide, dropped = gate_rows(folder)
        assert narrow["verdict"] in PASSED
        assert (wide["verdict"], dropped["verdict"]) == ("vanished", "vanished")
        assert "too wide" in wide["note"]
        assert "5x8" in dropped["workload"]
        assert report_in(folder)["gate"]["baseline_commit"] == git(folder, "rev-parse", "@").strip()
        assert (folder / "built.so").read_bytes() == SUBJECTS.read_bytes()
        assert self.is_clean(folder)

    @pytest.mark.parametrize(
        ("flags", "message"),
        [
            (["--build", "echo no compiler; false"], "no compiler"),
            (["--build", "echo first error; seq 5000; false"], "first error"),
            ([], "--build CMD"),
            (["--build", "true", "--kernel", "cpu"], "the same code on both sides"),
        ],
    )
    def test_a_baseline_that_is_not_built_is_an_error(self, folder, flags, message):
        assert message in run(folder, *GATE, *self.FLAGS, *flags, status=2).stderr
        assert self.is_clean(folder)

    def test_a_baseline_that_imports_todays_code_is_refused(self, folder):
        (folder / "src").mkdir()
        (folder / "src/shipped.py").write_text("def total(x): return x.sum()")
        (folder / "mine.py").write_text(
            "def sum(self):\n    import shipped\n    return shipped.total(self)"
        )
        write_suite(folder, "sum self=f32[8]:ints(1,0,9)")
        git(folder, "add", ".")
        git(folder, "commit", "--quiet", "--message", "Python")
        flags = ("--suite", "suite.txt", "--kernel", "python:mine.py:sum", "--baseline", "git:HEAD")
        flags += ("--python", sys.executable, "--arrays", "numpy", *ANY_SPEED)
        refused = run(
            folder, *GATE, *flags, status=2, environment={"PYTHONPATH": str(folder / "src")}
        )
        assert "src/shipped.py from today's working tree" in refused.stderr
        run(folder, *GATE, *flags, environment={"PYTHONPATH": "src"})

    def test_a_kernel_whose_file_is_new_has_new_rows(self, folder):
        shutil.copy(SUBJECTS, folder / "added.so")
        flags = ["--kernel", "plugin:added.so:good", "--build", "cp source.so built.so"]
        run(folder, *GATE, *self.FLAGS, *flags, *ANY_SPEED)
        added = [row["verdict"] for row in gate_rows(folder) if "added.so" in row["kernel"]]
        assert set(added) == {"new"}

    def test_a_warning_of_gits_does_no_harm(self, folder):
        git(folder, "branch", "twice")
        git(folder, "tag", "twice")
        flags = [*self.FLAGS[:-1], "git:twice", "--build", "cp source.so built.so"]
        run(folder, *GATE, *flags, *ANY_SPEED, environment={"GIT_TRACE": "1"})

    def test_a_link_to_todays_library_is_refused(self, folder):
        build = ("--build", f"ln -s '{folder}/built.so' built.so")
        assert "built.so from today's" in run(folder, *GATE, *self.FLAGS, *build, status=2).stderr

    def test_an_unknown_commit_is_named(self, folder):
        assert "no commit 'nope'" in run(folder, *GATE, "--baseline", "git:nope", status=2).stderr

    @pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
    def test_a_stopped_build_leaves_nothing_behind(self, folder, stop):
        marker = folder / "build.pid"
        command = [ASSAY, *GATE, *self.FLAGS, "--build", f"sleep 300 & echo $! >'{marker}'; wait"]
        with subprocess.Popen(command, cwd=folder) as gate:
            build = process_named_in(marker)
            gate.send_signal(stop)
        wait_until(lambda: is_gone(build) and self.is_clean(folder))
        assert gate.returncode == (130 if stop == signal.SIGINT else -stop)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ([], "--baseline"),
        (["--baseline", "missing.json"], "missing.json"),
        (["--baseline", "HEAD~1"], "git:REF"),
        (["--baseline", "git:HEAD"], "inside a git repository"),
        (["--baseline", "cpu", "--build", "make"], "--build needs"),
        (["--baseline", "cpu", "--threshold", "5"], "5%"),
        (["--baseline", "cpu", "--threshold", "0%"], "5%"),
    ],
)
def test_bad_flags_name_the_fix(tmp_path, flags, message):
    assert message in run(tmp_path, *GATE, *flags, status=2).stderr


def test_the_worker_still_speaks_the_first_protocol(tmp_path):
    """Later releases drive this one's worker, and this one drives earlier ones."""
    memory = tmp_path / "memory"
    memory.write_bytes(struct.pack("<2f", 1, 2).ljust(2 << 16, b"\0"))
    layout = {"offsets": [[0, 1 << 16]], "input_bytes": 1 << 16, "bytes": 2 << 16}
    ours, theirs = socket.socketpair()
    command = ["sh", "-c", 'exec "$0" timing-worker 3<&0', ASSAY]

    with subprocess.Popen(command, stdin=theirs) as worker, ours, ours.makefile("rb") as replies:
        theirs.close()

        def ask(**request):
            message = json.dumps(request).encode()
            ours.sendall(struct.pack("<Q", len(message)) + message)
            return json.loads(replies.read(struct.unpack("<Q", replies.read(8))[0]))

        assert "version 1" in ask(action="start", version=99)["error"]
        started = ask(action="start", version=1, kernels=["reference"], from_the_future=True)
        assert started["process_id"] == worker.pid
        assert "sum" in started["kernels"][0]["ops"]
        assert ask(action="workloads", suite="quick")["workloads"][0]["op"] == "embedding_bag"
        case = "sum self=f32[2]"
        assert not ask(action="load", case_text=case, memory=os.fspath(memory), layout=layout)[
            "error"
        ]
        burst = {"first_slot": 0, "warm_calls": 1, "calls": 2}
        assert ask(action="time", kernel=0, threads=1, cpu=-1, burst=burst)["seconds"] > 0
        assert "finding" not in ask(action="run", kernel=0, threads=1)
        assert "finding" not in ask(action="judge", kernel=0)
    assert struct.unpack_from("<f", memory.read_bytes(), 1 << 16) == (3,)
