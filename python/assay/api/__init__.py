"""`assay.check`, `assay.replay` and `assay.bench`, which hand live objects to the program."""
