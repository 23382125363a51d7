"""Importing this gives `torch.ops.assay.*`. docs/pytorch.md describes the ops."""

from .loading import load_ops

load_ops()
