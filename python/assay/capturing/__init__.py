"""Records the calls that a model makes of one op. docs/capture.md is the manual."""

from .session import capture
from .suite import Suite

__all__ = ["Suite", "capture"]
