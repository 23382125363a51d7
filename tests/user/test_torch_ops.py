"""torch:LIB.so:ns::op."""

import shutil

import pytest
from support import BUILD, run
from user_support import PLANTED_OPS, failures_by_name, fuzz, planted

OWN_OPS = f"torch:{BUILD}/lib/libassay_torch.so:assay::"
FORWARD_OPS = [
    *("embedding_bag", "amax", "amin", "sum", "mean", "broadcasted_reduce"),
    *("softmax", "log_softmax", "cgf_softmax"),
    *("batch_index_select_dim0", "group_index_select_dim0"),
]


def test_assays_own_ops_pass_with_their_gradients(tmp_path):
    kernels = [word for op in FORWARD_OPS for word in ("--kernel", OWN_OPS + op)]
    tallies = fuzz(tmp_path, *kernels, "--grad", cases=200)["tallies"]
    assert len(tallies) == 2 * len(FORWARD_OPS) + 2
    assert all(tally["judged"] > 50 for tally in tallies)


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("writes_nothing", "out is left unwritten"),
        ("writes_into_slack", "wrote just past the end of a tensor that it allocated"),
        ("writes_into_guard", "wrote 60 bytes past the end of a tensor that it allocated"),
        ("overruns_scratch", "wrote just past the end of a tensor that it allocated"),
        ("overruns_and_declines", "wrote just past the end of a tensor that it allocated"),
        ("ignores_out", "out is left unwritten"),
    ],
)
def test_what_it_allocates_is_guarded_and_poisoned(tmp_path, name, message):
    [failure] = fuzz(tmp_path, *planted("torch", name), cases=1, status=1)["failures"]
    assert failure["kind"] == "memory"
    assert message in failure["message"]


def test_misalignment_is_a_storage_offset(tmp_path):
    flags = planted("torch", "ignores_offset")
    failures = fuzz(tmp_path, *flags, status=1)["failures"]
    assert "only when self is misaligned" in failures[0]["needs"]
    assert fuzz(tmp_path, *flags, "--alignment", "64")["cases"] == 40


@pytest.mark.parametrize("name", ["into", "into_with_status"])
def test_it_may_write_into_an_output_that_it_is_given(tmp_path, name):
    assert fuzz(tmp_path, *planted("torch", name))["cases"] == 40


def test_grad_finds_a_wrong_and_a_missing_gradient(tmp_path):
    flags = [*planted("torch", "doubles_gradient"), *planted("torch", "right")[:2]]
    fuzz(tmp_path, *flags)
    failures = failures_by_name(fuzz(tmp_path, *flags, "--grad", status=1))
    assert failures["doubles_gradient"]["op"] == "sum_backward"
    assert "autograd does not connect" in failures["right"]["message"]


def test_a_path_may_hold_spaces_and_colons(tmp_path):
    shutil.copy(PLANTED_OPS, tmp_path / "a b::c.so")
    flags = ["--kernel", "torch:a b::c.so:planted::right", *planted("torch", "right")[2:]]
    assert fuzz(tmp_path, *flags)["cases"] == 40


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("gone.so:ns::sum", "'gone.so' is not a file"),
        (PLANTED_OPS, "does not have the form torch:LIB.so:ns::op"),
        (f"{PLANTED_OPS}:other::sum", "registers no op in 'other::'"),
        (f"{PLANTED_OPS}:planted::rihgt", "Did you mean 'planted::right'?"),
        (f"{PLANTED_OPS}:planted::misnamed", "it needs 'data', which sum does not have"),
        (f"{PLANTED_OPS}:planted::one_dim", "it takes 'dim' as int, and not as int[]"),
        (f"{PLANTED_OPS}:planted::unimplemented", "has no CPU kernel"),
        (f"{BUILD}/lib/libneeds_other_libtorch.so:ns::sum", "built for another LibTorch"),
        (f"{BUILD}/lib/libneeds_python.so:ns::sum", "It needs Python"),
    ],
)
def test_bad_set_up(tmp_path, spec, message):
    done = run(tmp_path, "fuzz", "--op", "sum", "--kernel", f"torch:{spec}", status=2)
    assert message in done.stderr
