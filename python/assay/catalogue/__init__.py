"""The declared ops that ship with assay."""
