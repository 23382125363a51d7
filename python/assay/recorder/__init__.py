"""Records a PyTorch reference as ATen calls, for the interval evaluator in ops/intervals."""

from .recording import Recording, record
from .scalars import following
from .trace import DefinitionError

__all__ = ["DefinitionError", "Recording", "following", "record"]
