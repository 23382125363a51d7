"""Finds the assay program, and fetches what it needs. docs/install.md describes the cache."""

from .cache import cache_folder
from .engine import engine_path
from .errors import SetupError
from .fetch import fetch_environment

__all__ = ["SetupError", "cache_folder", "engine_path", "fetch_environment"]
