"""The Python side of assay."""
