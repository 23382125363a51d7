"""Runs a Python kernel for assay. It needs Python 3.9, and one of NumPy and torch."""
