"""The zoo's right kernels pass, and its wrong ones are caught. scripts/measure_declared.py does
the same at length."""

import json
import sys
from pathlib import Path

import pytest
import support
from measure_declared import EVERYTHING, by_flags, load_kernels, run, spec_of

KERNELS = load_kernels()
CASES = 160


def test_the_zoo_is_as_large_as_the_manual_says():
    assert len({kernel.op for kernel in KERNELS}) == 29
    assert [sum(k.is_right == side for k in KERNELS) for side in (True, False)] == [92, 120]


@pytest.mark.parametrize(
    ("flags", "kernels"),
    by_flags(KERNELS).items(),
    ids=lambda x: " ".join(x) if isinstance(x, tuple) else "",
)
def test_right_kernels_pass_and_wrong_ones_fail(tmp_path, flags, kernels):
    # Accepted failures are counted but not shrunk, which would take most of the time.
    entries = [
        f"[[known]]\nkernel = {json.dumps(spec_of(kernel))}\nreason = 'planted'\n"
        f"op = {json.dumps([kernel.op, *[kernel.op + '_backward'] * kernel.grad])}\n"
        "kind = ['value', 'nan']\n"
        for kernel in kernels
        if not kernel.is_right
    ]
    (tmp_path / "known.toml").write_text("".join(entries))
    limits = ("--seed", "1", "--cases", str(CASES), "--tier", "small", "--jobs", "1")
    fuzz = run("fuzz", kernels, *limits, "--known", str(tmp_path / "known.toml"))["fuzz"]

    assert [(failure["kernel"], failure["case"]) for failure in fuzz["failures"]] == []
    caught = {tally["kernel"] for tally in fuzz["tallies"] if tally["known"]}
    missed = {k.name for k in kernels if not k.is_right and spec_of(k) not in caught}
    assert not missed
    assert {tally["judged"] for tally in fuzz["tallies"]} == {CASES}


def test_errors_of_sums_that_cancel_to_zero_are_sampled_apart(tmp_path):
    # With one key, dS is 0 in both heads of a group, and their queries have opposite signs.
    [kernel] = [each for each in KERNELS if "attention_grad_flash" in spec_of(each)]
    flags = ["--define", EVERYTHING, "--kernel", spec_of(kernel), "--python", sys.executable]
    support.run(tmp_path, "replay", Path(__file__).with_name("cancellation.case"), *flags)
