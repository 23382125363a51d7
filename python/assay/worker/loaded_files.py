"""Where this process's code comes from, so that the gate can tell which commit it times."""

from __future__ import annotations

import importlib.metadata
import json
import os
import site
import sys
from pathlib import Path
from urllib.parse import unquote, urlparse

from .installed import file_of


def sources_of_installed_copies() -> list[str]:
    """The folders from which `pip install FOLDER` has copied packages that are now imported."""
    sources = []
    for distribution in importlib.metadata.distributions():
        url = urlparse(json.loads(distribution.read_text("direct_url.json") or "{}").get("url", ""))
        if url.scheme != "file":
            continue
        files = {os.path.realpath(str(file.locate())) for file in distribution.files or ()}
        if files & module_files():
            sources.append(unquote(url.path))
    return sources


def module_files() -> set[str]:
    paths = map(file_of, list(sys.modules.values()))
    return {os.path.realpath(path) for path in paths if path and os.path.exists(path)}


def loaded_files() -> list[str]:
    """Modules and shared libraries, without those of the interpreter's own environment."""
    mappings = (
        line.split(maxsplit=5)
        for line in Path("/proc/self/maps").read_text(errors="replace").splitlines()
    )
    libraries = {fields[5] for fields in mappings if len(fields) == 6 and "x" in fields[1]}
    homes = (sys.prefix, sys.base_prefix, site.getusersitepackages())
    installed = tuple(os.path.realpath(home) + "/" for home in homes)
    own = (path for path in module_files() | libraries if not path.startswith(installed))
    return [*own, *map(os.path.realpath, sources_of_installed_copies())]
