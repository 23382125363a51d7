"""Definitions and solutions of FlashInfer-Bench and SOL-ExecBench. docs/definitions.md has both."""
