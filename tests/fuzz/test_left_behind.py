"""A kernel is blamed for what it leaves behind, and no other kernel is."""

import pytest
from fuzz_support import fuzz, small, stateful
from support import run, run_line


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("rounds_up_afterwards", "left another rounding mode set"),
        ("leaves_a_thread", "left a thread running"),
    ],
)
def test_the_next_kernel_is_not_blamed(tmp_path, name, message):
    flags = [*stateful(name), "--kernel", "cpu", "--op", "sum", "--jobs", "1"]
    failures = fuzz(tmp_path, *flags, *small(6), status=1)["failures"]
    assert {each["kernel"].rpartition(":")[2] for each in failures} == {name}
    assert message in failures[0]["message"]


def test_overwritten_shared_memory_is_the_kernels_failure(tmp_path):
    failures = fuzz(tmp_path, *stateful("scribbles"), *small(3), status=1)["failures"]
    assert {each["kind"] for each in failures} == {"memory"}


def test_a_failure_that_needs_an_earlier_call_replays_with_it(tmp_path):
    kernel = stateful("caches_by_rank")
    flags = [*small(200), "--jobs", "1", "--corpus", "found"]
    failure = fuzz(tmp_path, *kernel, *flags, status=1)["failures"][0]
    earlier, last = failure["case"].split(" ; ")
    assert not failure["flaky"]
    assert "only after an earlier call" in failure["needs"]
    run_line(tmp_path, failure["replay"], status=1)
    for alone in (earlier, last):
        run(tmp_path, "replay", alone, *kernel)
    run(tmp_path, "replay", "found", *kernel, status=1)
