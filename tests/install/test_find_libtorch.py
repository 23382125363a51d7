"""cmake/FindLibTorch.cmake, on empty files that are laid out as pip lays out PyTorch."""

import sys
from pathlib import Path

import pytest
from support import ROOT, run

PROJECT = f"""
cmake_minimum_required(VERSION 3.25)
project(finder NONE)
set(CMAKE_FIND_LIBRARY_PREFIXES lib)
set(CMAKE_FIND_LIBRARY_SUFFIXES .so)
set(CMAKE_FIND_USE_SYSTEM_ENVIRONMENT_PATH OFF)
set(CMAKE_FIND_USE_CMAKE_SYSTEM_PATH OFF)
list(APPEND CMAKE_MODULE_PATH [[{ROOT}/cmake]])
find_package(LibTorch REQUIRED)
get_target_property(headers LibTorch::LibTorch INTERFACE_INCLUDE_DIRECTORIES)
file(WRITE found "${{LibTorch_CPU_LIBRARY}};${{headers}}")
"""
FILES = "__init__.py include/ATen/ATen.h include/fmt/format.h lib/libtorch_cpu.so lib/libc10.so"


def make_pytorch(folder):
    for name in FILES.split():
        (folder / "torch" / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / "torch" / name).touch()
    python = folder / "python3"
    python.write_text(f'#!/bin/sh\nPYTHONPATH="{folder}" exec "{sys.executable}" "$@"\n')
    python.chmod(0o755)
    return python


@pytest.fixture
def configure(tmp_path):
    (tmp_path / "CMakeLists.txt").write_text(PROJECT)

    def call(*flags, path=tmp_path, status=0):
        script = 'source "$0"/scripts/environment.sh && activate_environment && PATH=$1:$PATH &&'
        script += (
            ' cmake -G Ninja -DCMAKE_MAKE_PROGRAM="$(command -v ninja)" -S . -B build "${@:2}"'
        )
        return run(tmp_path, "-c", script, ROOT, path, *flags, program="bash", status=status)

    return call


def found(folder):
    return [Path(part) for part in (folder / "found").read_text().split(";")]


def test_python3_is_asked_and_its_fmt_is_hidden(tmp_path, configure):
    configure(path=make_pytorch(tmp_path / "my venv").parent)
    library, headers, _ = found(tmp_path)
    assert library == tmp_path / "my venv/torch/lib/libtorch_cpu.so"
    assert (headers / "ATen/ATen.h").exists()
    assert not (headers / "fmt").exists()


def test_a_named_interpreter_replaces_what_was_found_before(tmp_path, configure):
    make_pytorch(tmp_path / "first")
    configure(f"-DCMAKE_PREFIX_PATH={tmp_path}/first/torch")
    assert found(tmp_path)[0].is_relative_to(tmp_path / "first")
    configure(f"-DLibTorch_PYTHON={make_pytorch(tmp_path / 'second')}")
    assert found(tmp_path)[0].is_relative_to(tmp_path / "second")


def test_an_interpreter_without_pytorch_is_named(configure):
    done = configure("-DLibTorch_PYTHON=/bin/false", status=1)
    assert "'/bin/false' is not a Python" in done.stderr
