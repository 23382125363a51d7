"""The zoo's right kernels pass, and its wrong ones are caught. scripts/measure_declared.py does
the same at length."""

import sys
from pathlib import Path

import pytest
import support
from assay import catalogue
from measure_declared import EVERYTHING, ROUNDS, by_flags, fuzz_planted, load_kernels, spec_of

KERNELS = load_kernels()


def test_the_zoo_is_as_large_as_the_manual_says():
    right = sum(kernel.is_right for kernel in KERNELS)
    manual = (support.ROOT / "docs/declared-ops.md").read_text()
    assert f"{right} right kernels" in manual
    assert f"{len(KERNELS) - right} subtly wrong ones" in manual
    assert len({kernel.name for kernel in KERNELS}) == len(KERNELS)


def test_each_op_of_the_catalogue_has_a_right_kernel_a_wrong_one_and_a_workload():
    ops = catalogue.load()
    assert len(ops) >= 60
    for is_right in (True, False):
        covered = {k.op for k in KERNELS if k.is_right == is_right and not k.grad}
        assert {op.name for op in ops} - covered == set()
    assert [op.name for op in ops if not op.bench] == []


@pytest.mark.parametrize(
    ("flags", "kernels"),
    by_flags(KERNELS).items(),
    ids=lambda x: " ".join(x) if isinstance(x, tuple) else "",
)
def test_right_kernels_pass_and_wrong_ones_fail(flags, kernels):
    for cases in ROUNDS:
        limits = ("--seed", "1", "--cases", str(cases), "--tier", "small", "--jobs", "1")
        fuzz, kernels = fuzz_planted(kernels, *limits)
        assert [(failure["kernel"], failure["case"]) for failure in fuzz["failures"]] == []
        assert {tally["judged"] for tally in fuzz["tallies"]} == {cases}
        assert [note for note in fuzz["notes"] if "special values" not in note] == []
        if not kernels:
            break
    assert [kernel.name for kernel in kernels] == []


def test_errors_of_sums_that_cancel_to_zero_are_sampled_apart(tmp_path):
    # With one key, dS is 0 in both heads of a group, and their queries have opposite signs.
    [kernel] = [each for each in KERNELS if each.name == "attention_grad_flash"]
    flags = ["--define", EVERYTHING, "--kernel", spec_of(kernel), "--python", sys.executable]
    support.run(tmp_path, "replay", Path(__file__).with_name("cancellation.case"), *flags)
