"""What a first run on a new GPU meets: slow loading, and faults of LibTorch that no list has."""

import pytest
from device_support import MOCK, needs_cuda
from support import BUILT_IN_OPS

pytestmark = needs_cuda

ROW = "softmax self=f32[5]:normal(1,0,1) dim=0"


@pytest.mark.parametrize("kernel", ["cuda", "libtorch:cuda", MOCK.planted("right")])
def test_loading_a_module_is_no_hang(tmp_path, kernel):
    MOCK.run(tmp_path, "replay", ROW, "--kernel", kernel, "--timeout", "1s", mock="slow-load")


def test_nor_is_it_in_a_benchmark(tmp_path):
    (tmp_path / "suite.txt").write_text(ROW)
    flags = ["--kernel", "cuda", "--suite", "suite.txt", "--timeout", "1s"]
    MOCK.run(tmp_path, "bench", *flags, mock="slow-load")


def test_a_kernel_that_never_ends_is_still_a_hang(tmp_path):
    flags = ["--kernel", "cuda", "--timeout", "300ms"]
    done = MOCK.run(tmp_path, "replay", ROW, *flags, mock="endless-kernel", status=1)
    assert "gave no result within 0.3 s" in done.stdout


def test_every_op_runs_though_the_time_is_over_before_the_first_call(tmp_path):
    result = MOCK.fuzz(tmp_path, "--kernel", "cuda", "--time", "1s", mock="slow-load")
    assert sum(tally["judged"] > 0 for tally in result["tallies"]) == BUILT_IN_OPS


def test_a_drafted_list_gives_a_faulty_peers_row_its_speedup(tmp_path):
    (tmp_path / "suite.txt").write_text(
        "embedding_bag_backward grad=bf16[1,1]:[1] indices=i64[3000] offsets=i64[1] num_weights=1"
    )

    def bench(*known):
        flags = ["--kernel", "cuda", "--suite", "suite.txt", *known]
        [row] = MOCK.report(tmp_path, "bench", *flags)["bench"]["rows"]
        own, peer = row["timings"]
        return "speedup" in own, peer["status"]

    assert bench() == (False, "peer-fault")
    assert bench("--known", "assay-out/known-draft.toml") == (True, "known-fault")
