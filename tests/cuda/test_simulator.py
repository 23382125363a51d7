"""The CUDA kernels pass the fuzzer on the simulator, which is never taken for a GPU."""

import re

import pytest
from support import BUILT_IN_OPS, report_in, run


def fuzz(folder, *arguments):
    run(folder, "fuzz", "--seed", "1", "--strict", *arguments)
    return report_in(folder)["fuzz"]


def test_every_kernel_variant_is_reached_and_passes(tmp_path):
    # So few cases rarely hold a long product.
    products = [
        f"broadcasted_reduce{op}self={dtype}[2,300]:uniform(1,0.9,1.1) dim=1 reduction=prod"
        for dtype in ["f16", "bf16", "f32", "f64"]
        for op in [" ", f"_backward grad={dtype}[2,300]:normal(2,0,1) "]
    ]
    (tmp_path / "corpus").mkdir()
    (tmp_path / "corpus/products.case").write_text("\n".join(products))
    result = fuzz(tmp_path, "--kernel", "cuda-sim", "--cases", "600", "--corpus", "corpus")
    assert result["cases"] == 600 * BUILT_IN_OPS + len(products)
    (note,) = (note for note in result["notes"] if "--strict" not in note)
    reached, variants = re.search(r"reached (\d+) of (\d+) kernel variants", note).groups()
    assert int(reached) == int(variants) > 100, note


def long_work():
    """Bags of several pieces, rows with many entries, and sorts by several blocks."""
    bags = "indices=i64[1500]:index(2) offsets=i64[5]:ragged(3,0.2,2) "
    weights = "per_sample_weights=f32[1500]:uniform(4,-1,1)"
    table = "weight=f32[50,132]:normal(1,0,1) "
    tables = "weights=f32[50,132]:normal(1,0,1) weights=f32[3,5]:normal(2,0,1) "
    grad = "grad=f32[2,137]:normal(5,0,1) "
    hot = "indices=i64[4500]:zipf(2,1.15) offsets=i64[9]:even num_weights=70000"
    yield from (f"embedding_bag {table}{bags}padding_idx=3 mode={mode}" for mode in range(3))
    yield "embedding_bag weight=bf16[9,8]:normal(1,0,1) indices=i32[3,513]:index(2) mode=2"
    yield f"embedding_bag_per_sample_weights_backward grad=f32[5,132]:normal(5,0,1) {table}{bags}"
    yield f"embedding_bag_backward grad=f32[9,1]:normal(5,0,1) {hot}"
    yield (
        "embedding_bag_backward grad=f32[1500,3]:normal(5,0,1) indices=i64[1500,1]:index(2) "
        "num_weights=30000 mode=2 max_indices=i64[1500,3]:zipf(6,1.15)"
    )
    yield f"table_batched_embedding_bag {tables}{bags}mode=1"
    yield f"table_batched_embedding_bag {tables}{bags}{weights}"
    yield f"table_batched_embedding_bag_per_sample_weights_backward {grad}{tables}{bags}"
    yield (
        f"table_batched_embedding_bag_update {tables}{grad}{bags}lr=0.1 optimizer=rowwise_adagrad "
        "state=f32[50]:uniform(6,1,2) state=f32[3]:uniform(7,1,2)"
    )
    # A byte of 48 to 63 makes a small, finite scale and bias.
    yield f"quantized_embedding_bag weights=u8[50,150]:uniform(1,48,63) {bags}bits=4 mode=1"
    yield (
        "layer_norm_backward grad_out=f32[600,5]:normal(1,0,1) self=f32[600,5]:normal(2,0,1) "
        "weight=f32[5]:normal(3,0,1) bias=f32[5]:normal(4,0,1)"
    )


def test_work_that_is_split_meets_the_strict_bounds(tmp_path):
    cases = list(long_work())
    (tmp_path / "corpus").mkdir()
    (tmp_path / "corpus/long.case").write_text("\n".join(cases))
    result = fuzz(tmp_path, "--kernel", "cuda-sim", "--cases", "1", "--corpus", "corpus")
    assert result["cases"] == BUILT_IN_OPS + len(cases)


def test_bad_input_is_refused_and_never_dereferenced(tmp_path):
    flags = ["--kernel", "cuda-sim", "--invalid", "--tier", "small", "--cases", "300"]
    assert fuzz(tmp_path, *flags)["cases"] == 300 * BUILT_IN_OPS


@pytest.mark.parametrize(
    "case",
    [
        "softmax self=f16[3,70]s[2147483659,1]:normal(1,0,1) dim=1",
        "sum self=f16[3,70]s[2147483659,1]:normal(1,0,1) dim=[0]",
        "embedding_bag weight=f16[3,8]s[2147483656,1]:normal(1,0,1) indices=i32[1,3]:[2,0,1]",
        "group_index_select_dim0 input_group=f16[3,8]s[2147483656,1]:normal(1,0,1) "
        "indices_group=i32[2]:[2,1]",
    ],
)
def test_offsets_have_64_bits(tmp_path, case):
    assert "cuda-sim: passed" in run(tmp_path, "replay", case, "--kernel", "cuda-sim").stdout


def test_a_default_run_labels_the_simulator_and_counts_each_case_once(tmp_path):
    environment = {"CUDA_VISIBLE_DEVICES": ""}
    run(tmp_path, "fuzz", "--op", "amax", "--cases", "50", "--seed", "1", environment=environment)
    result = report_in(tmp_path)["fuzz"]
    assert result["cases"] == 50
    assert {t["kernel"]: t["judged"] for t in result["tallies"]}["cuda-sim"] == 50
    assert "cuda-sim is a simulation" in result["notes"][0]


@pytest.mark.parametrize("command", [["bench"], ["gate", "--baseline", "cpu"]])
def test_the_simulator_is_never_timed(tmp_path, command):
    done = run(tmp_path, *command, "--kernel", "cuda-sim", "--op", "softmax", status=2)
    assert "times say nothing about a GPU" in done.stderr


def test_replay_counts_sectors(tmp_path):
    case = "softmax self=f32[8,1024]:normal(1,0,1) dim=1"
    output = run(tmp_path, "replay", case, "--kernel", "cuda-sim").stdout
    # 32 KiB are read and 32 KiB written.
    assert re.search(r" 2 +2048 +2048  Sweep<SoftmaxProgram<F32>, Rows>", output), output
