"""Snippets agree with the oracle. Most backward ones use autograd, and so check its formulas."""

import math
import subprocess

import torch
from support import BUILD, BUILT_IN_OPS, report_in, run


def printed_by(snippet):
    printed = {}
    exec(snippet, {"print": printed.__setitem__})
    return printed


def result_in_f64(printed):
    # An op on quantised tables has no input to widen.
    result = printed.get("in f64:", printed["as given:"])
    result = result[0] if isinstance(result, (tuple, list)) else result
    return (result._values() if result.is_sparse else result).detach().flatten()


def test_snippets_agree_with_the_oracle():
    printed = subprocess.run([BUILD / "bin/print_snippets"], capture_output=True, check=True)
    samples = eval(printed.stdout, {"nan": math.nan, "inf": math.inf})
    # A larger case keeps its values in a file.
    samples = [sample for sample in samples if "load_file" not in sample[1]]
    assert len({case.split()[0] for case, _, _ in samples}) == BUILT_IN_OPS
    written_in_place = set()
    for case, snippet, oracle in samples:
        printed = printed_by(snippet)
        got = result_in_f64(printed)
        expected = torch.tensor(oracle, dtype=torch.float64)
        if case.startswith("embedding_bag_sparse_backward"):
            got = torch.nn.functional.pad(got, (0, len(expected) - len(got)))
        assert torch.allclose(got, expected, rtol=1e-9, atol=1e-12, equal_nan=True), case
        # LibTorch's known faults are with an out= that has other strides than the usual ones.
        out = printed.get("in place:")
        if out is not None and out.stride() == torch.empty(out.shape).stride():
            torch.testing.assert_close(out, printed["as given:"], equal_nan=True, msg=case)
            written_in_place.add(case.split()[0])
    assert len(written_in_place) == 9


def test_a_snippet_shows_a_failure_that_needs_a_strided_output(tmp_path):
    case = "softmax self=f32[2] dim=0 out=f32[2]s[2]+4"
    run(tmp_path, "replay", case, "--kernel", "libtorch", "--out", "assay-out", status=1)
    [failure] = report_in(tmp_path)["fuzz"]["failures"]
    printed = printed_by(failure["snippet"])
    out = printed["in place:"]
    assert (out.stride(), out.storage_offset()) == ((2,), 1)
    assert printed["as given:"].tolist() == [0.5, 0.5]
    assert out[1].isnan()
