"""./assay, on a checkout whose program only prints its folder and arguments."""

import os
import shutil
import subprocess

import pytest
from support import ROOT, run

PROJECT = """
cmake_minimum_required(VERSION 3.25)
project(stand_in C)
add_executable(assay main.c)
set_target_properties(assay PROPERTIES RUNTIME_OUTPUT_DIRECTORY bin)
add_custom_target(assay_torch)
"""
PROGRAM = """
#include <stdio.h>
#include <unistd.h>
int main(int count, char** words) {
  puts(getcwd(NULL, 0));
  for (int i = 0; i < count; ++i) puts(words[i]);
  return 3;
}
"""


@pytest.fixture
def cache(tmp_path):
    """A cache of the test's own, which borrows the real environment."""
    script = 'source "$0"/scripts/environment.sh && ensure_environment environment.yml'
    real = subprocess.check_output(["bash", "-c", script, ROOT], text=True).strip()
    (tmp_path / "cache").mkdir()
    (tmp_path / "cache" / os.path.basename(real)).symlink_to(real)
    return tmp_path / "cache"


@pytest.fixture
def checkout(tmp_path):
    folder = tmp_path / "my checkout"
    (folder / "scripts").mkdir(parents=True)
    for name in ["assay", "scripts/environment.sh", "environment.yml", "CMakePresets.json"]:
        shutil.copy(ROOT / name, folder / name)
    (folder / "CMakeLists.txt").write_text(PROJECT)
    (folder / "main.c").write_text(PROGRAM)
    yield folder
    folder.chmod(0o755)


def launch(folder, *command, cache, status=3, **environment):
    environment = {"ASSAY_CACHE_DIR": str(cache), "ASSAY_PYTORCH": ""} | environment
    return run(folder, *command[1:], program=command[0], status=status, environment=environment)


def without_privilege():
    """The start of a command for which file permissions hold."""
    if os.geteuid() != 0:
        return []
    command = ["unshare", "--user"]
    if not shutil.which("unshare") or subprocess.run([*command, "true"]).returncode != 0:
        pytest.skip("root cannot give up its rights here")
    return command


def test_it_runs_through_a_link_in_the_callers_folder(tmp_path, checkout, cache):
    folder = tmp_path / "my work"
    folder.mkdir()
    (folder / "link").symlink_to("../my checkout/assay")
    first = launch(folder, "./link", "two words", "", cache=cache)
    assert first.stdout.splitlines() == [str(folder), "./link", "two words", ""]
    assert (checkout / "build/release/bin/assay").exists()
    assert launch(folder, "./link", cache=cache).stderr == ""


def test_a_read_only_checkout_is_built_in_the_cache(tmp_path, checkout, cache):
    checkout.chmod(0o555)
    launch(tmp_path, *without_privilege(), checkout / "assay", cache=cache, HOME="/nonexistent")
    assert not (checkout / "build").exists()
    assert len(list(cache.glob("build-*/release/bin/assay"))) == 1


def test_a_read_only_cache_is_named(tmp_path, checkout):
    checkout.chmod(0o555)
    cache = checkout.parent / "locked"
    cache.mkdir(mode=0o555)
    done = launch(tmp_path, *without_privilege(), checkout / "assay", cache=cache, status=2)
    assert f"cannot write in '{cache}'. Set ASSAY_CACHE_DIR" in done.stderr


def test_a_missing_interpreter_is_named(tmp_path, checkout, cache):
    done = launch(tmp_path, checkout / "assay", cache=cache, status=2, ASSAY_PYTORCH="no/python")
    assert "ASSAY_PYTORCH is 'no/python'" in done.stderr
