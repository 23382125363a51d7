"""Snippets agree with the oracle. Most backward ones use autograd, and so check its formulas."""

import math
import subprocess

import torch
from support import BUILD


def result_in_f64(snippet):
    printed = {}
    exec(snippet, {"print": printed.__setitem__})
    result = printed["in f64:"]
    result = result[0] if isinstance(result, (tuple, list)) else result
    return (result._values() if result.is_sparse else result).detach().flatten()


def test_snippets_agree_with_the_oracle():
    printed = subprocess.run([BUILD / "bin/print_snippets"], capture_output=True, check=True)
    samples = eval(printed.stdout, {"nan": math.nan, "inf": math.inf})
    assert len({case.split()[0] for case, _, _ in samples}) == 24
    for case, snippet, oracle in samples:
        got = result_in_f64(snippet)
        expected = torch.tensor(oracle, dtype=torch.float64)
        if case.startswith("embedding_bag_sparse_backward"):
            got = torch.nn.functional.pad(got, (0, len(expected) - len(got)))
        assert torch.allclose(got, expected, rtol=1e-9, atol=1e-12, equal_nan=True), case
