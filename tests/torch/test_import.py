"""`import assay.torch_ops`, with a small stand-in for the binding, which takes long to compile.

The test of the wheel builds the real one. Here the kernels, the linker and the cache are real.
"""

import ctypes
import dataclasses
import importlib
import json
import os
import platform
import re
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import torch
from assay.runtime import SetupError
from assay.torch_ops import compiling, loading
from assay.torch_ops.compiling import fetch_compiler
from assay.torch_ops.kit import Kit, find_kit
from assay.torch_ops.process import describe_process, provider_of
from support import BUILD, ROOT

KIT = BUILD / "lib/assay/torch_ops"
COMPILER = re.search(r"CMAKE_CXX_COMPILER:\w+=(.*)", (BUILD / "CMakeCache.txt").read_text())[1]

BINDING = """
#include "assay/cpu.hpp"
#include "assay/error.hpp"

static std::string text;

extern "C" [[gnu::visibility("default")]] const char* refusal() {
  try {
    assay::cpu::use_target("abacus");
  } catch (const assay::InvalidArgument& error) {
    text = error.what();
  }
  return text.c_str();
}

extern "C" [[gnu::visibility("default")]] int pick(std::int64_t row) {
  using namespace assay;
  const float table[] = {10, 20, 30};
  float picked = 0;
  const TensorView input = contiguous_view(table, DType::F32, {3});
  const TensorView index = contiguous_view(&row, DType::I64, {1});
  const OutputView out = contiguous_view(&picked, DType::F32, {1});
  cpu::run(GroupIndexSelect{{&input, 1}, {&index, 1}, {&out, 1}});
  return picked;
}
"""
# Stands in for a compiler. It notes each call, and writes the file that follows -o.
COUNTING = 'echo >>"$0.calls"; while [ "$1" != -o ]; do shift; done; echo built >"$2"'


def script(path, text):
    path.write_text(f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)
    return path


def calls_of(compiler):
    return len(Path(f"{compiler}.calls").read_text())


def no_network():
    raise SetupError("could not fetch g++. There is no network.")


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("ASSAY_CACHE_DIR", str(tmp_path / "a cache"))
    monkeypatch.setattr(compiling, "fetch_compiler", no_network)
    return tmp_path / "a cache"


@pytest.fixture
def process():
    return describe_process()


@pytest.fixture
def kit(tmp_path):
    folder = tmp_path / "a kit"
    shutil.copytree(KIT, folder, copy_function=os.symlink)
    (folder / "include/library.cpp").unlink()
    (folder / "include/library.cpp").write_text(BINDING)
    return Kit.read(folder)


@pytest.fixture
def counting(tmp_path, monkeypatch):
    compiler = script(tmp_path / "my g++", COUNTING)
    monkeypatch.setenv("CXX", str(compiler))
    return compiler


@pytest.fixture
def no_ops_yet(monkeypatch):
    monkeypatch.setattr(torch.ops, "assay", object())


def without_libtorch(process):
    return dataclasses.replace(process, libraries=process.libraries[2:])


def needed_by(library):
    command = [COMPILER, "-print-prog-name=objdump"]
    objdump = subprocess.check_output(command, text=True).strip()
    return subprocess.check_output([objdump, "-p", library], text=True)


def test_the_kit_needs_only_libraries_that_pytorch_has_loaded(process, kit, monkeypatch):
    monkeypatch.setenv("CXX", COMPILER)
    library = loading.ensure_library(process, kit)
    needed = " ".join(re.findall(r"NEEDED +(\S+)", needed_by(library)))
    assert len(re.findall(r"lib[gi]?omp", needed)) == 1
    assert "fmt" not in needed and "hwy" not in needed and "cuda" not in needed
    assert provider_of("GOMP_parallel", library) == provider_of(
        "GOMP_parallel", process.libraries[0]
    )

    # The message has been through fmt, an exception and the kit's own test of the CPU.
    refusal = ctypes.CDLL(str(library)).refusal
    refusal.restype = ctypes.c_char_p
    message = refusal().decode()
    assert message.startswith("target = 'abacus' is not one that this machine runs: use ")
    if platform.machine() == "x86_64":
        highway = provider_of("_ZN3hwy16SupportedTargetsEv", BUILD / "lib/libassay_torch.so")
        supported = ctypes.CDLL(str(highway))._ZN3hwy16SupportedTargetsEv()
        targets = [name for name, bit in [("avx512", 8), ("avx2", 9)] if supported >> bit & 1]
        assert message.endswith("use " + " or ".join([*targets, "portable"]))


@pytest.mark.skipif(not os.path.exists("/usr/bin/g++"), reason="needs the system's g++")
def test_the_systems_older_linker_leaves_the_kernels_whole(process, kit, monkeypatch):
    monkeypatch.setenv("CXX", "/usr/bin/g++ -B/usr/bin")
    process = without_libtorch(process)
    files = [*process.libraries, loading.ensure_library(process, kit)]
    code = "import ctypes, sys; print([*map(ctypes.CDLL, sys.argv[1:])][-1].pick(2))"
    assert subprocess.check_output([sys.executable, "-c", code, *files]) == b"30\n"


def test_the_kit_brings_what_an_old_cxx_library_lacks(process, kit, tmp_path, monkeypatch):
    monkeypatch.setenv("CXX", COMPILER)
    empty = tmp_path / "libstdc++.so.6"
    command = [COMPILER, "-shared", "-xc", os.devnull, "-nostdlib", "-o", empty]
    subprocess.run([*command, "-Wl,-soname,libstdc++.so.6"], check=True)
    old = dataclasses.replace(process, libraries=(process.libraries[2], empty))
    assert not re.findall(r"GLIBCXX_|CXXABI_", needed_by(loading.ensure_library(old, kit)))


def test_only_the_first_import_compiles_and_speaks(process, kit, counting, capsys):
    library = loading.ensure_library(process, kit)
    notice = f"assay: building the torch ops for PyTorch {torch.__version__} (only once)\n"
    assert capsys.readouterr() == ("", notice)
    assert loading.ensure_library(describe_process(), kit) == library
    assert capsys.readouterr() == ("", "")
    assert calls_of(counting) == 1


def test_another_pytorch_or_kit_gets_its_own_build(process, kit, counting, monkeypatch):
    libraries = {loading.ensure_library(process, kit)}
    libraries.add(loading.ensure_library(process, dataclasses.replace(kit, digest="other")))
    monkeypatch.setattr(torch.version, "git_version", "other")
    libraries.add(loading.ensure_library(describe_process(), kit))
    assert len(libraries) == calls_of(counting) == 3


def test_imports_at_the_same_time_share_one_build(process, kit, counting):
    script(counting, f"sleep 0.3; {COUNTING}")
    with ThreadPoolExecutor(4) as pool:
        texts = pool.map(lambda _: loading.ensure_library(process, kit).read_text(), range(4))
    assert list(texts) == ["built\n"] * 4
    assert calls_of(counting) == 1


def test_a_killed_compiler_leaves_no_library(process, kit, counting, cache):
    script(counting, f"{COUNTING}; kill -9 $$")
    with pytest.raises(SetupError, match=r"exit status -9.*CXX.*\n.*There is no network"):
        loading.ensure_library(process, kit)
    assert not list(cache.rglob("*.so"))
    script(counting, COUNTING)
    assert loading.ensure_library(process, kit).is_file()


@pytest.mark.parametrize(
    ("own", "cause"), [("no-such-g++", "No such file"), ("env false", "exit status 1")]
)
def test_a_fetched_compiler_stands_in(own, cause, process, kit, counting, monkeypatch, capsys):
    monkeypatch.setenv("CXX", own)
    monkeypatch.setattr(compiling, "fetch_compiler", lambda: counting)
    assert loading.ensure_library(process, kit).read_text() == "built\n"
    assert f"'{own}' failed ({cause}" in capsys.readouterr().err


def test_no_compiler_is_fetched_into_a_path_that_would_break_it(monkeypatch):
    monkeypatch.setattr(compiling, "fetch_environment", lambda *_: no_network())
    with pytest.raises(SetupError, match="a cache', which contains a space"):
        fetch_compiler()


def test_a_binding_that_does_not_compile_is_reported(kit, cache, monkeypatch, no_ops_yet):
    (kit.folder / "include/library.cpp").write_text("int number = gone_from_pytorch;")
    monkeypatch.setenv("CXX", COMPILER)
    monkeypatch.setattr(compiling, "fetch_compiler", lambda: COMPILER)
    monkeypatch.setattr(loading, "find_kit", lambda: kit)
    with pytest.raises(ImportError, match=r"gone_from_pytorch.*\n.*may not support") as caught:
        loading.load_ops()
    (log,) = cache.glob("*.log")
    assert str(log) in str(caught.value)
    assert log.read_text().count("error: 'gone_from_pytorch'") == 2


def test_a_damaged_library_is_named(kit, counting, monkeypatch, no_ops_yet):
    monkeypatch.setattr(loading, "find_kit", lambda: kit)
    with pytest.raises(ImportError, match=r"file too short. Delete .*/a cache/torch-ops-"):
        loading.load_ops()


def test_a_cache_that_cannot_be_written_is_named(kit, cache, monkeypatch, no_ops_yet):
    cache.write_text("")
    monkeypatch.setattr(loading, "find_kit", lambda: kit)
    with pytest.raises(ImportError, match=r"cannot write in .*a cache.*ASSAY_CACHE_DIR"):
        loading.load_ops()


@pytest.mark.parametrize("version", ["1.13.1", "2.9.1+cu128", "2.10.0a0+git1234"])
def test_an_old_pytorch_is_refused(version, monkeypatch, no_ops_yet):
    monkeypatch.setattr(torch, "__version__", version)
    message = f"needs PyTorch 2.11 or later, and this is {version}"
    with pytest.raises(ImportError, match=re.escape(message)):
        loading.load_ops()


@pytest.mark.parametrize("version", ["2.11.0a0+git1234", "2.17.0.dev20270101+cpu", "3.0.0"])
def test_a_nightly_or_newer_pytorch_is_tried(version, monkeypatch):
    monkeypatch.setattr(torch, "__version__", version)
    assert describe_process().pytorch_version == version


def test_a_missing_pytorch_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    with pytest.raises(ModuleNotFoundError, match="needs PyTorch, which is not installed"):
        loading.load_ops()


def test_rocm_gets_no_cuda_kernels(kit, monkeypatch):
    kit = dataclasses.replace(kit, cuda=True)
    assert "-DASSAY_HAS_CUDA" in kit.flags(describe_process())
    monkeypatch.setattr(torch.version, "hip", "7.0")
    assert "-DASSAY_HAS_CUDA" not in kit.flags(describe_process())


def test_the_import_does_nothing_after_load_library(cache):
    importlib.reload(importlib.import_module("assay.torch_ops"))
    assert not cache.exists()
    assert torch.ops.assay.sum(torch.ones(3)) == 3


def test_load_library_after_the_import_warns_and_does_not_abort():
    code = """
import sys, torch
torch.library.define("assay_kit::imported", "() -> ()")
ops = torch.library.Library("assay", "DEF")
torch.ops.load_library(sys.argv[1])
"""
    command = [sys.executable, "-c", code, BUILD / "lib/libassay_torch.so"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "libassay_torch.so is not used" in done.stderr


def test_the_kit_is_found_in_a_wheel_or_beside_the_program(tmp_path, monkeypatch):
    monkeypatch.setenv("ASSAY_ENGINE", str(BUILD / "bin/assay"))
    assert find_kit().folder == KIT
    packed = tmp_path / "assay/_native/torch_ops"
    packed.mkdir(parents=True)
    monkeypatch.setattr("assay.torch_ops.kit.__file__", str(tmp_path / "assay/torch_ops/kit.py"))
    with pytest.raises(ImportError, match=r"_native/torch_ops' is damaged"):
        find_kit()
    (packed / "kit.json").write_text(json.dumps({"digest": "d", "cuda": False}))
    assert find_kit() == Kit(packed, "d", False)


def test_the_kit_has_every_source_of_the_binding():
    sources = ROOT / "optimized/torch"
    for source in [sources / "library.cpp", *sources.rglob("*.hpp")]:
        assert (KIT / "include" / source.relative_to(sources)).read_text() == source.read_text()
