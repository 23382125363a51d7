"""Cases that a kernel gets only if it claims to take them."""

import pytest
from fuzz_support import fuzz, small, stateful, unruly
from support import run, run_line


def test_a_right_plugin_keeps_its_claims(tmp_path):
    assert fuzz(tmp_path, *stateful("right"), *small(3000))["cases"] == 3000


@pytest.mark.parametrize(
    ("name", "need"),
    [
        ("clamps_strides", "only when self has a negative stride"),
        ("global_workspace", "only when two calls overlap"),
        ("trusts_thread_count", "only when it is called inside a parallel region"),
    ],
)
def test_a_broken_claim_is_found_and_replays(tmp_path, name, need):
    failures = fuzz(tmp_path, *stateful(name), *small(3000), status=1)["failures"]
    failure = next(each for each in failures if need in each["needs"])
    run_line(tmp_path, failure["replay"], status=1)


@pytest.mark.parametrize("case", ["sum self=f32[3]s[-1]", "sum self=f32[3] calls=threads"])
def test_a_kernel_without_the_claim_does_not_get_the_case(tmp_path, case):
    done = run(tmp_path, "replay", case, "--kernel", unruly("serial"), status=2)
    assert "declined: the case needs --supports" in done.stdout


@pytest.mark.parametrize(
    "case",
    [
        "softmax self=f32[3,70]s[-70,-1]:normal(1,0,1) dim=1 out=f32[3,70]s[70,-1]",
        "softmax self=f32[16,20000]:normal(1,0,1) dim=1 calls=nested",
        "embedding_bag weight=f32[9,40]s[-40,1]:normal(1,0,1) indices=i64[4,3]s[-3,-1]:index(1)",
    ],
)
def test_own_kernels_keep_the_promises_of_their_manual(tmp_path, case):
    shown = run(tmp_path, "replay", case).stdout
    assert shown.startswith(case)
    assert "declined" not in shown


@pytest.mark.parametrize(
    ("case", "problem"),
    [
        ("sum self=f32[2,2]s[-1,1]", "negative strides need elements that do not overlap"),
        ("sum self=f32[1] keepdim=true out=@self", "out cannot lie on self"),
        ("softmax self=f32[2] dim=0 out=@other", "after '@' comes the name of an earlier input"),
        ("softmax self=f32[2,2]s[0,1] dim=0 out=@self", "overlap itself"),
        ("sum self=f32[2] calls=many", "expected calls=threads or calls=nested"),
    ],
)
def test_a_case_that_makes_no_sense_is_refused(tmp_path, case, problem):
    assert problem in run(tmp_path, "replay", case, status=2).stderr


def test_such_a_case_cannot_be_timed(tmp_path):
    (tmp_path / "suite.txt").write_text("sum self=f32[3]s[-1]\n")
    assert "cannot be timed" in run(tmp_path, "bench", "--suite", "suite.txt", status=2).stderr
