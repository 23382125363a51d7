"""These tests need Triton. scripts/test-install runs them, in a pytest of their own."""

import importlib.util

if importlib.util.find_spec("triton") is None:
    collect_ignore_glob = ["test_*.py"]
else:
    from assay.worker import interpreter

    interpreter.turn_on()
