"""Every faulty kernel is caught and shrunk, and no right one is flagged."""

import shlex
import shutil
import subprocess

import pytest
from fuzz_support import RIGHT, faulty, fuzz, small
from measure_fuzzer import hunt, load_faults
from support import BUILD, BUILT_IN_OPS, ROOT

# Whether a race shows depends on the scheduler, and 2^31 real elements take too much memory.
LEFT_TO_MEASUREMENT = {
    "softmax-threads-share-scratch",
    "sum-threads-share-total",
    "bag-element-offset-in-int32",
    "batch-byte-offset-in-int32",
}


@pytest.mark.parametrize(
    "fault", [f for f in load_faults() if f.name not in LEFT_TO_MEASUREMENT], ids=lambda f: f.name
)
def test_fault_is_caught_and_shrunk(fault):
    # The large tier's 64th case is the first that needs gigabytes. Elsewhere a short run comes
    # first, because a fault that crashes on most cases costs a new worker for each.
    for cases in ["63"] if "large" in fault.flags else ["500", "20000"]:
        # One job, so that the first failure is the same one every time.
        catch = hunt(BUILD, fault, "--seed", "1", "--cases", cases, "--jobs", "1")
        if catch.problem(fault) is None:
            break
    assert catch.problem(fault) is None


@pytest.mark.parametrize("flags", [["--cases", "300"], [*small(300), "--invalid"]])
def test_right_kernels_pass(tmp_path, flags):
    result = fuzz(tmp_path, "--kernel", RIGHT, *flags)
    assert len({tally["kernel"] for tally in result["tallies"] if tally["judged"] > 0}) >= 20


@pytest.mark.parametrize(
    "flags",
    [["--cases", "1000"], [*small(500), "--invalid"], ["--tier", "large", "--cases", "6"]],
)
def test_own_kernels_pass_strictly(tmp_path, flags):
    result = fuzz(tmp_path, "--strict", "--kernel", "reference", "--kernel", "cpu:all", *flags)
    cases = int(flags[flags.index("--cases") + 1])
    assert result["cases"] == BUILT_IN_OPS * cases
    assert {tally["judged"] for tally in result["tallies"]} == {cases}


def test_the_projects_corpus_passes(tmp_path):
    corpus = ROOT / "tests/corpus"
    lines = [line for file in corpus.glob("*.case") for line in file.read_text().splitlines()]
    stored = sum(1 for line in lines if line and not line.startswith("#"))
    copy = tmp_path / "corpus"
    shutil.copytree(corpus, copy)
    result = fuzz(tmp_path, "--strict", "--corpus", copy, *small(1))
    assert result["cases"] == stored + BUILT_IN_OPS


def test_a_failure_stands_by_itself(tmp_path):
    result = fuzz(tmp_path, "--kernel", faulty("amax-starts-at-zero"), *small(2000), status=1)
    failure, with_infinities = result["failures"]
    assert with_infinities["needs"] == ["only with a NaN or an infinity in the input"]
    assert failure["occurrences"] > 10
    assert len(failure["dtypes"]) > 1
    assert failure["worst"]["got"] == "0"
    assert failure["worst"]["bound"] == "exact"
    assert failure["where"].startswith("1 of 1 elements")

    replayed = subprocess.run(shlex.split(failure["replay"]), capture_output=True, text=True)
    assert replayed.returncode == 1
    assert "<- worst" in replayed.stdout
