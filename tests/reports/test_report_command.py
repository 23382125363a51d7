"""The report files and `assay report`, through the program."""

import json
import os
import shutil
import subprocess
from xml.etree import ElementTree

import pytest
from support import ASSAY, ROOT

SMALL_RUN = ["--op", "softmax", "--kernel", "reference", "--tier", "small", "--cases", "60"]


def run(*command, cwd):
    environment = {**os.environ, "ASSAY": str(ASSAY)}
    return subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True)


def load(folder):
    return json.loads((folder / "report.json").read_text())


@pytest.fixture(scope="module")
def fuzzed_shards(tmp_path_factory):
    folder = tmp_path_factory.mktemp("shards")
    for index in "12":
        flags = ["--seed", str(2**64 - 1), "--shard", f"{index}/2", "--out", index]
        result = run(ASSAY, "fuzz", *SMALL_RUN, *flags, cwd=folder)
        assert result.returncode == 0, result.stderr
    return folder


@pytest.fixture
def shards(fuzzed_shards, tmp_path):
    return shutil.copytree(fuzzed_shards, tmp_path / "shards")


def test_shards_add_up_and_a_copy_counts_once(shards, tmp_path):
    result = run(ASSAY, "report", shards, shards / "1/report.json", cwd=tmp_path)
    assert result.returncode == 0
    assert "counts once" in result.stdout
    fuzz = load(tmp_path / "assay-out")["fuzz"]
    assert fuzz["cases"] == sum(load(shards / index)["fuzz"]["cases"] for index in "12") > 0
    assert int(fuzz["seed"]) == 2**64 - 1


@pytest.mark.parametrize("text", ['{"schema_version": 1, "fu', '{"schema_version": 2}'])
def test_an_unreadable_shard_is_named_and_the_rest_kept(shards, tmp_path, text):
    (shards / "2/report.json").write_text(text)
    result = run(ASSAY, "report", "shards", cwd=tmp_path)
    assert result.returncode == 2
    assert "shards/2/report.json" in result.stdout
    assert "shard 2 of 2" in result.stdout
    assert load(tmp_path / "assay-out")["fuzz"]["cases"] == load(shards / "1")["fuzz"]["cases"]
    assert ElementTree.parse(tmp_path / "assay-out/junit.xml").getroot().get("errors") == "1"


def test_no_readable_input_leaves_the_earlier_report(shards, tmp_path):
    before = load(shards / "1")
    result = run(ASSAY, "report", "absent.json", "--out", shards / "1", cwd=tmp_path)
    assert result.returncode == 2
    assert "absent.json" in result.stderr
    assert load(shards / "1") == before


def test_an_unusable_out_folder_is_refused_before_the_run(tmp_path):
    (tmp_path / "file").touch()
    result = run(ASSAY, "fuzz", *SMALL_RUN, "--out", "file/out", cwd=tmp_path)
    assert (result.returncode, result.stdout) == (2, "")
    assert "--out" in result.stderr


def test_the_nightly_script_names_a_missing_part_and_keeps_90_nights(tmp_path):
    script = ROOT / "scripts/nightly"
    history = tmp_path / "nightly/history"
    for name in [*range(1, 91), "notes"]:
        (history / str(name)).mkdir(parents=True)
    assert run(script, "fuzz", "nightly", "100", "1/1", *SMALL_RUN, cwd=tmp_path).returncode == 0

    result = run(script, "report", "nightly", "100", cwd=tmp_path)
    assert result.returncode == 2
    assert "runs/100/bench" in result.stdout
    assert load(history / "100")["fuzz"]["seed"] == "100"
    assert {path.name for path in history.iterdir()} == {*map(str, range(2, 91)), "100", "notes"}
