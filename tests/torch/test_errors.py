"""Bad input raises an exception that names the op and the cause."""

import re

import pytest
import torch
from op_samples import ops

X = torch.ones(4, 2)
ROWS = torch.tensor([0, 3, 4])
START = torch.tensor([0])
ODD_ADDRESS = torch.frombuffer(bytearray(9), dtype=torch.float32, offset=1)

BAD_CALLS = [
    ("embedding_bag", (X, ROWS, START), "indices[2] = 4 is out of range"),
    ("embedding_bag", (X, ROWS % 4, torch.tensor([0, 2, 1])), "offsets[2] = 1 is less than"),
    ("embedding_bag", (X, ROWS, START, False, 3), "mode = 3 is not"),
    ("embedding_bag", (X, None, START), "indices is None"),
    ("embedding_bag_backward", (X[:1], ROWS, START, -1), "num_weights has the negative size -1"),
    ("embedding_bag_sparse_backward", (X[:1], ROWS, START, 4), "indices[2] = 4"),
    ("embedding_bag_per_sample_weights_backward", (X, X, ROWS, START), "grad has shape [4,2]"),
    ("sum", (X, [1, -1]), "dim[1] = -1 names dim 1 a second time"),
    ("sum", (X.to(torch.complex64),), "self has the unsupported dtype ComplexFloat"),
    ("sum", (X.to_sparse(),), "self has layout Sparse, but must be dense"),
    ("sum", (torch.ones([1] * 17),), "rank is above the limit of 16"),
    ("sum", (ODD_ADDRESS,), "self starts at an address that is not a multiple"),
    ("sum_backward", (X, [4, 2, 5], [0]), "grad has shape [4,2], but must be [2,5]"),
    ("mean", (ROWS,), "self has dtype i64"),
    ("amax", (X[:0], [0]), "self has size 0 in dim 0"),
    ("amin_backward", (X[0], X, X[0].double(), [0]), "result has dtype f64, but must be f32"),
    ("broadcasted_reduce", (X, 0, "median"), "reduction = 'median' is not one of"),
    ("softmax", (X, 2), "dim = 2 is out of range"),
    ("softmax", (X.to("meta"), 2), "dim = 2 is out of range"),
    ("log_softmax_backward", (X, X[:1], 0), "output has shape [1,2], but must be [4,2]"),
    ("cgf_softmax", (ROWS, 0), "self has dtype i64"),
    ("rms_norm", (X, X[0].double()), "weight has dtype f64, but must be f32"),
    ("layer_norm", (X, None, X[:, 0]), "bias has shape [4], but must be [2]"),
    ("layer_norm_backward", (X, None, None, 1.0, X[0]), "grad_out has shape [2]"),
    ("batch_index_select_dim0", (X.view(8), ROWS, [3], [4], [2]), "indices[2] = 4"),
    ("batch_index_select_dim0", (X.view(8), ROWS, [3], [5], [2]), "inputs has shape [8]"),
    ("group_index_select_dim0", ([X, X], [START, ROWS]), "indices_group[1][2] = 4"),
    ("group_index_select_dim0", ([X, X], [START]), "indices_group has 1 entries"),
    ("group_index_select_dim0_backward", ([X[:3]], [ROWS], [4]), "indices_group[0][2] = 4"),
]


@pytest.mark.parametrize(("name", "arguments", "message"), BAD_CALLS, ids=[c[2] for c in BAD_CALLS])
def test_bad_input(name, arguments, message):
    with pytest.raises(RuntimeError, match=re.escape(f"assay::{name}: {message}")):
        getattr(ops, name)(*arguments)


def test_a_compiled_graph_checks_its_input_when_it_runs():
    compiled = torch.compile(
        lambda *bags: ops.embedding_bag(*bags)[0], backend="aot_eager", fullgraph=True, dynamic=True
    )
    with pytest.raises(RuntimeError, match=re.escape("indices[2] = 4 is out of range")):
        compiled(X, ROWS, START)
