"""The schemas are a public contract."""

import torch

BAG_TAIL = "Tensor? per_sample_weights=None, bool include_last_offset=False, int padding_idx=-1"
DIMS = "int[] dim=[], bool keepdim=False) -> Tensor"
TABLES = (
    "Tensor indices, int[] input_num_indices, int[] input_rows, int[] input_columns, "
    "bool permute_output_dim_0_1=False) -> Tensor"
)
TABLE_BAGS = "Tensor indices, Tensor offsets"
POOLING = "int mode=0, Tensor? per_sample_weights=None"
SCHEMAS = [
    "embedding_bag(Tensor weight, Tensor indices, Tensor? offsets, bool scale_grad_by_freq=False, "
    f"int mode=0, bool sparse=False, {BAG_TAIL}) -> (Tensor, Tensor, Tensor, Tensor)",
    "embedding_bag_backward(Tensor grad, Tensor indices, Tensor? offsets, SymInt num_weights, "
    f"bool scale_grad_by_freq=False, int mode=0, {BAG_TAIL}, Tensor? max_indices=None) -> Tensor",
    "embedding_bag_sparse_backward(Tensor grad, Tensor indices, Tensor? offsets, "
    f"SymInt num_weights, int mode=0, {BAG_TAIL}) -> (Tensor, Tensor, Tensor)",
    "embedding_bag_per_sample_weights_backward(Tensor grad, Tensor weight, Tensor indices, "
    "Tensor? offsets, bool include_last_offset=False, int padding_idx=-1) -> Tensor",
    *(f"{op}(Tensor self, {DIMS}" for op in ("sum", "mean", "amax", "amin")),
    *(f"{op}_backward(Tensor grad, SymInt[] input_sizes, {DIMS}" for op in ("sum", "mean")),
    *(f"{op}_backward(Tensor grad, Tensor self, Tensor result, {DIMS}" for op in ("amax", "amin")),
    'broadcasted_reduce(Tensor self, int dim, str reduction="sum") -> Tensor',
    'broadcasted_reduce_backward(Tensor grad, Tensor self, int dim, str reduction="sum") -> Tensor',
    *(f"{kind}softmax(Tensor self, int dim) -> Tensor" for kind in ("", "log_", "cgf_")),
    "softmax_backward(Tensor grad, Tensor output, int dim) -> Tensor",
    "log_softmax_backward(Tensor grad, Tensor output, int dim) -> Tensor",
    "cgf_softmax_backward(Tensor grad, Tensor output, Tensor self, int dim) -> Tensor",
    "rms_norm(Tensor self, Tensor? weight=None, float eps=1e-6) -> Tensor",
    "layer_norm(Tensor self, Tensor? weight=None, Tensor? bias=None, float eps=1e-5) -> Tensor",
    "rms_norm_backward(Tensor self, Tensor? weight, float eps, Tensor grad_out) "
    "-> (Tensor, Tensor)",
    "layer_norm_backward(Tensor self, Tensor? weight, Tensor? bias, float eps, Tensor grad_out) "
    "-> (Tensor, Tensor, Tensor)",
    f"batch_index_select_dim0(Tensor inputs, {TABLES}",
    f"batch_index_select_dim0_backward(Tensor grad, {TABLES}",
    "group_index_select_dim0(Tensor[] input_group, Tensor[] indices_group) -> Tensor[]",
    "group_index_select_dim0_backward(Tensor[] grad_group, Tensor[] indices_group, "
    "SymInt[] input_rows) -> Tensor[]",
    f"table_batched_embedding_bag(Tensor[] weights, {TABLE_BAGS}, {POOLING}) -> Tensor",
    f"table_batched_embedding_bag_backward(Tensor grad, {TABLE_BAGS}, SymInt[] table_rows, "
    f"SymInt[] table_widths, {POOLING}) -> Tensor[]",
    "table_batched_embedding_bag_per_sample_weights_backward(Tensor grad, Tensor[] weights, "
    f"{TABLE_BAGS}) -> Tensor",
    f"quantized_embedding_bag(Tensor[] weights, int bits, {TABLE_BAGS}, {POOLING}) -> Tensor",
    "table_batched_embedding_bag_update(Tensor(a!)[] weights, Tensor(b!)[] state, Tensor grad, "
    f'{TABLE_BAGS}, float lr, str optimizer="sgd", float eps=1e-8, {POOLING}) -> ()',
]


def test_the_library_has_exactly_these_schemas():
    registered = {str(s) for s in torch._C._jit_get_all_schemas() if s.name.startswith("assay::")}
    # Parsing gives a float default the digits with which PyTorch prints it.
    waits = ["synchronize() -> ()", "synchronize.after(Tensor result) -> ()"]
    listed = [torch._C.parse_schema(f"assay::{each}") for each in [*SCHEMAS, *waits]]
    assert {each for each in registered if not each.startswith("assay::_")} == set(map(str, listed))


def test_the_operator_reference_shows_every_schema(root):
    text = " ".join((root / "docs/operators.md").read_text().split())
    assert [schema for schema in SCHEMAS if schema not in text] == []
