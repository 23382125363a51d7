"""What the wheel's build records and refuses."""

import json
import re
import subprocess

import pytest
from support import ROOT
from wheel_hook import OLDEST_GLIBC, check_glibc, list_packages


def library_that_needs(folder, version):
    (folder / "f.c").write_text("int f(void) { return 0; }")
    (folder / "g.c").write_text("int f(void); int g(void) { return f(); }")
    (folder / "map").write_text(f"{version} {{ global: f; }};")
    link = ["gcc", "-shared", "-fPIC", "-nostdlib", "-o"]
    subprocess.run([*link, "f.so", "f.c", "-Wl,--version-script=map"], cwd=folder, check=True)
    subprocess.run([*link, "g.so", "g.c", "./f.so"], cwd=folder, check=True)
    return folder / "g.so"


def test_a_binary_for_a_newer_glibc_is_refused(tmp_path):
    for version in ["GLIBC_2.3.4", "GLIBC_2.28", "GLIBCXX_3.4.32"]:
        check_glibc("readelf", [library_that_needs(tmp_path, version), tmp_path / "map"])
    for version in ["GLIBC_2.29", "GLIBC_ABI_DT_RELR"]:
        with pytest.raises(RuntimeError, match=f"g.so needs {version}"):
            check_glibc("readelf", [library_that_needs(tmp_path, version)])


def test_the_tag_is_that_of_the_sysroot():
    pinned = re.search(r"sysroot_\S+=(\d+)\.(\d+)", (ROOT / "environment.yml").read_text())
    assert tuple(map(int, pinned.groups())) == OLDEST_GLIBC


def test_only_packages_with_a_loaded_file_are_listed(tmp_path):
    (tmp_path / "conda-meta").mkdir()
    for name, file in [("llvm", "libomp.so"), ("mutex", "libgomp.so.1")]:
        record = {"subdir": "s", "fn": f"{name}.conda", "sha256": "ab", "size": 1, "files": [file]}
        (tmp_path / f"conda-meta/{name}.json").write_text(json.dumps(record | {"url": "a host"}))
    (tmp_path / "libomp.so").write_text("omp")
    (tmp_path / "libgomp.so.1").symlink_to("libomp.so")
    libraries = {name: {"path": "libomp.so", "size": 3} for name in ["libomp.so", "libgomp.so.1"]}
    assert list_packages(tmp_path, [tmp_path / "libgomp.so.1"]) == [
        {"path": "s/llvm.conda", "sha256": "ab", "size": 1, "libraries": libraries}
    ]
    with pytest.raises(RuntimeError, match="no conda package holds"):
        list_packages(tmp_path, [tmp_path / "libforeign.so"])
