"""The wheel's first use. scripts/test-install tries the real wheel."""

import os
import shutil
import signal
import sys
import threading
from pathlib import Path

import pytest
import stand_in_wheel
from stand_in_wheel import LIBRARY, PACKAGE
from support import ROOT, wait_until
from test_launcher import without_privilege

WHOLE = ["libraries", "program"]


@pytest.fixture(scope="module")
def package(tmp_path_factory):
    return stand_in_wheel.make_package(tmp_path_factory.mktemp("package"))


@pytest.fixture(scope="module")
def site(tmp_path_factory, package):
    folder = tmp_path_factory.mktemp("site")
    stand_in_wheel.install(folder, package)
    return folder


@pytest.fixture
def channel(package):
    with stand_in_wheel.Channel(package) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.flowing.set()
        server.shutdown()


@pytest.fixture
def user(tmp_path, site, channel):
    return stand_in_wheel.User(tmp_path, site, channel)


def library_of(user):
    (program,) = user.cache.glob("program-*/bin")
    return program / "../lib/assay/tool/libsmall.so.1"


def start_stuck_fetch(user, channel):
    channel.flowing.clear()
    process = user.start("-m", "assay", "fetch")
    wait_until(lambda: channel.downloads)
    return process


def test_the_first_use_fetches_and_later_ones_do_not(user, channel):
    script = 'echo "$0|$1|$ASSAY_PYTHON|${LD_LIBRARY_PATH-none}"; trap -p PIPE; exit 3'
    expected = f"assay||{sys.executable}|none\n"
    first = user.assay("-c", script, status=3)
    assert first.startswith(expected) and "100%" in first
    assert library_of(user).is_symlink() and library_of(user).read_bytes() == LIBRARY
    assert len(os.listdir(library_of(user).parent)) == 2
    assert user.assay("-c", script, status=3) == expected
    assert user.assay("-c", "echo $ASSAY_PYTHON", ASSAY_PYTHON="mine") == "mine\n"
    # -S hides every third-party module.
    path = user.python("-S", "-c", "import assay.runtime as r; print(r.engine_path())")
    assert Path(path.strip()).is_relative_to(user.cache)
    assert channel.downloads == 1 and user.entries() == WHOLE


def test_help_names_fetch_and_needs_no_download(user):
    assert "\n  fetch     Fetch LibTorch" in user.assay("--help")
    assert "--from FOLDER" in user.assay("fetch", "--help")
    assert not user.cache.exists()


def test_first_uses_at_once_share_one_download(user, channel):
    processes = [start_stuck_fetch(user, channel)]
    for _ in range(2):
        processes.append(user.start("-m", "assay", "fetch"))
        assert "waiting for another set-up" in processes[-1].stderr.readline()
    channel.flowing.set()
    assert len({process.communicate()[0] for process in processes}) == 1
    assert [process.returncode for process in processes] == [0, 0, 0]
    assert channel.downloads == 1 and user.entries() == WHOLE


def test_ctrl_c_leaves_nothing(user, channel):
    process = start_stuck_fetch(user, channel)
    os.killpg(process.pid, signal.SIGINT)
    message = process.communicate()[1]
    assert "the set-up was interrupted" in message and "Traceback" not in message
    assert process.returncode == 130 and user.entries() == []


def test_a_download_that_outlives_its_parent_keeps_the_lock(user, channel):
    killed = start_stuck_fetch(user, channel)
    killed.kill()
    killed.wait()
    second = user.start("-m", "assay", "fetch")
    assert "waiting for another set-up" in second.stderr.readline()
    channel.flowing.set()
    assert "Ready" in second.communicate()[0]
    killed.communicate()
    assert library_of(user).read_bytes() == LIBRARY and user.entries() == WHOLE


@pytest.mark.parametrize(
    "fault, cause",
    [
        (lambda channel: channel.files.clear(), "404"),
        (lambda channel: channel.files.update({PACKAGE: b"<html>Log in"}), "wrong SHA-256"),
        (lambda channel: setattr(channel, "drops_the_line", True), "failed"),
    ],
    ids=["missing", "other bytes", "cut off"],
)
def test_a_failed_download_names_its_cause(user, channel, fault, cause):
    fault(channel)
    with_password = channel.url.replace("//", "//me:hunter2@")
    message = user.assay("list", status=2, ASSAY_CONDA_MIRROR=with_password)
    assert cause in message and "small-1.0-0" in message and "assay fetch --help" in message
    assert "hunter2" not in message
    assert user.entries() == []


def test_a_stalled_download_is_given_up(user, channel, site, tmp_path):
    copy = shutil.copytree(site, tmp_path / "impatient")
    jobs = copy / "assay/runtime/conda_jobs.py"
    jobs.write_text(jobs.read_text().replace("STALL_SECONDS = 60", "STALL_SECONDS = 0"))
    channel.flowing.clear()
    assert "Nothing arrived" in user.assay("fetch", status=2, PYTHONPATH=str(copy))
    assert user.entries() == []


@pytest.mark.parametrize("room", [200, 100_000], ids=["download", "unpack"])
def test_a_failed_write_is_not_blamed_on_the_network(user, room):
    message = user.assay("fetch", status=2, before=["prlimit", f"--fsize={room}"])
    assert "Make room" in message and "network" not in message
    assert user.entries() == []


def test_a_read_only_cache_is_named_unless_it_is_full(user):
    user.cache.mkdir(mode=0o555)
    code = """if True:
        import assay.runtime
        try: assay.runtime.engine_path()
        except assay.runtime.SetupError as error: print(error)"""
    message = user.python("-c", code, before=without_privilege())
    assert f"cannot write in '{user.cache}'" in message and "ASSAY_CACHE_DIR" in message
    user.cache.chmod(0o755)
    user.assay("fetch")
    for path in [user.cache, *user.cache.iterdir()]:
        path.chmod(0o555)
    assert user.python("-c", code, before=without_privilege()) == ""


def test_a_damaged_cache_is_made_again(user):
    user.assay("fetch")
    library_of(user).write_bytes(b"")
    next(user.cache.glob("program-*/bin/assay")).unlink()
    user.assay("-c", "true")
    assert library_of(user).read_bytes() == LIBRARY


def test_a_saved_folder_serves_a_machine_with_no_network(user, channel):
    user.assay("fetch", "--to", "my packages")
    assert not user.cache.exists()
    channel.files.clear()
    user.assay("fetch", "--from", "my packages")
    assert library_of(user).read_bytes() == LIBRARY
    shutil.rmtree(user.cache)
    user.assay("-c", "true", ASSAY_CONDA_MIRROR="my packages")

    shutil.rmtree(user.cache)
    (user.folder / "my packages" / PACKAGE).write_bytes(b"half")
    assert f"{PACKAGE}' is damaged" in user.assay("fetch", "--from", "my packages", status=2)
    assert f"{PACKAGE}' is missing" in user.assay("fetch", "--from", "elsewhere", status=2)
    assert "neither a URL nor a folder" in user.assay("list", status=2, ASSAY_CONDA_MIRROR="typo")
    assert user.entries() == []


def test_an_environment_knows_its_final_place(user):
    """From a running event loop, as in a notebook."""
    code = """if True:
        import asyncio, assay.runtime
        async def main(): print(assay.runtime.fetch_environment("tools", ["small=1.0"]))
        asyncio.run(main())"""
    prefix = user.python("-c", code).splitlines()[0]
    assert Path(prefix, "where.txt").read_text() == prefix
    assert user.entries() == ["tools"]


def test_pips_build_makes_its_environment_without_conda(user):
    """The checkout has no sources, so the script stops after that."""
    checkout = user.folder / "checkout"
    shutil.copytree(ROOT / "scripts", checkout / "scripts")
    (checkout / "python").symlink_to(ROOT / "python")
    (checkout / "environment.yml").write_text(
        "channels:\n  - conda-forge\ndependencies:\n  - small=1.0=0*  # A remark.\n  - small=1\n"
    )
    stage = [checkout / "scripts/stage-wheel", "stage"]
    message = user.python(before=stage, status=2, ASSAY_CACHE_DIR="cache", PATH="/usr/bin:/bin")
    assert "could not configure" in message
    (marker,) = user.folder.glob("cache/environment-*/.complete")
    assert (marker.parent / "lib/libsmall.so.1.0").read_bytes() == LIBRARY


def test_assay_engine_names_the_program(user):
    user.assay("-c", "exit 5", status=5, ASSAY_ENGINE=shutil.which("bash"))
    assert "ASSAY_ENGINE is '.'" in user.assay("list", status=2, ASSAY_ENGINE=".")
    assert not user.cache.exists()


@pytest.mark.parametrize(
    "variables", [{"ASSAY_CACHE_DIR": "here"}, {"XDG_CACHE_HOME": "/caches"}, {}], ids=str
)
def test_the_scripts_use_the_same_cache(user, variables):
    script = 'source "$0"/scripts/environment.sh && echo "$assay_cache" && exec "$@"'
    code = "import assay.runtime; print(assay.runtime.cache_folder())"
    variables = {"ASSAY_CACHE_DIR": ""} | variables
    lines = user.python("-c", code, before=["bash", "-c", script, ROOT], **variables).splitlines()
    assert len(lines) == 2 and lines[0] == lines[1]
