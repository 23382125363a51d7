"""`python -m assay`."""

from .runtime.command import main

main()
