"""What a failed set-up raises."""


class SetupError(RuntimeError):
    """assay could not be set up. The message says why, and what to do."""
