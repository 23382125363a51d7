"""Turns the problem files of other benchmarks into declared ops."""
