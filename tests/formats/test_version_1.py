"""What users stored with format version 1 loads whole. The files in version_1/ are never edited."""

import json
import re
import shutil
from pathlib import Path

import pytest
from support import BUILD, report_in, run

STORED = Path(__file__).with_name("version_1")
PLUGIN = f"plugin:{BUILD}/lib/libversion_1_plugin.so"
FEW_CASES = ["--seed", "1", "--tier", "small", "--cases", "600"]


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(STORED, tmp_path / "stored")


def assert_kept(old, new, path):
    """Fields may have been added since, but none may be lost or changed."""
    if isinstance(old, dict):
        for name, value in old.items():
            assert_kept(value, new[name], f"{path}.{name}")
    elif isinstance(old, list):
        for index, pair in enumerate(zip(old, new, strict=True)):
            assert_kept(*pair, f"{path}[{index}]")
    else:
        assert new == old, path


@pytest.mark.parametrize("name", ["bench", "shard", "merged", "history"])
def test_a_report_loses_no_field(folder, name):
    old = json.loads((folder / f"reports/{name}.json").read_text())
    run(folder, "report", f"reports/{name}.json", status=old["exit_status"])
    del old["command"], old["summary"]
    assert_kept(old, report_in(folder), "")


def test_grades_lose_no_field(tmp_path):
    stored = STORED.with_name("grades") / "report.json"
    run(tmp_path, "report", stored, status=1)
    assert_kept(json.loads(stored.read_text())["grade"], report_in(tmp_path)["grade"], ".grade")


def test_a_corpus_gives_the_same_cases_and_values(folder):
    lines = [
        line for file in sorted(folder.glob("corpus/*")) for line in file.read_text().splitlines()
    ]
    cases = [line for line in lines if not line.startswith("#")]
    shown = run(folder, "replay", "corpus", "--kernel", "reference").stdout
    assert [line for line in shown.splitlines() if re.match(r"\w+ \w+=", line)] == cases
    inputs = re.findall(r"^  (\S+ \w+\[[\d,]*\] = .*)", shown, re.MULTILINE)
    assert inputs == (folder / "corpus_inputs.txt").read_text().splitlines()


def test_a_known_failure_list_keeps_every_key(folder):
    kernel = f"plugin:{BUILD}/lib/libzoo_faulty.so:amax-starts-at-zero"
    flags = ["fuzz", "--kernel", kernel, "--known", "known.toml"]
    run(folder, *flags, *FEW_CASES)
    then = json.loads((folder / "reports/shard.json").read_text())["fuzz"]["known"]
    for old, new in zip(then, report_in(folder)["fuzz"]["known"], strict=True):
        assert new["matched"] > 0
        del old["tried"], old["matched"]
        assert_kept(old, new, "")

    run(folder, *flags, "--dtype", "f32", "--cases", "1", "--seed", "1")
    assert report_in(folder)["fuzz"]["known"][0]["tried"] == 2, (
        "one generated case, and the example"
    )


def test_a_suites_rows_keep_their_names(folder):
    run(folder, "bench", "--suite", "suite.txt")
    assert [row["workload"] for row in report_in(folder)["bench"]["rows"]] == [
        "sum 4x8 f32 #d6836edb",
        "sum 4x200 f32 #61cdd8f2",
        "log_softmax 1x70000 f16 #39734d10",
        "softmax 2x3 f32 #692adcfc",
    ]


def test_an_exported_case_keeps_its_values(folder):
    case = "softmax self=f32[2,3]:file(logits.safetensors,self) dim=-1"
    shown = run(folder, "replay", case, "--kernel", "reference").stdout
    assert "[1.5, -2, 10, 0.25, 0.001, -inf]" in shown


def test_a_plugin_is_held_to_its_claims_and_no_more(tmp_path):
    run(tmp_path, "fuzz", "--kernel", f"{PLUGIN}:bag", *FEW_CASES)
    (tally,) = report_in(tmp_path)["fuzz"]["tallies"]
    assert tally["judged"] > 50
    assert tally["declined"] > 0


@pytest.mark.parametrize(
    ("case", "message"),
    [
        ("broadcasted_reduce self=f32[2] dim=-1 reduction=max", "max over 1 dims, the last -1"),
        ("sum self=f32[1,2,1] dim=[0,2] out=f32[2]s[2]", "sum over 2 dims, the last 2"),
    ],
)
def test_a_plugin_gets_its_options_and_returns_its_message(tmp_path, case, message):
    assert message in run(tmp_path, "replay", case, "--kernel", f"{PLUGIN}:echo", status=1).stdout


@pytest.mark.parametrize("project", ["own", "shared"])
def test_a_project_file_gives_the_same_runs(folder, project):
    run(folder / "project" / project, "fuzz", "--seed", "1")
    report = json.loads((folder / "project" / project / "results/report.json").read_text())
    assert [(each["file"], each["command"]) for each in report["merge"]["sources"]] == [
        (
            "tuned",
            "env COLOUR=red SIZE=2 assay fuzz --cases 5 --config none --dtype f32 --dtype f64 "
            "--kernel cpu --op softmax --rtol 0.001 --seed 1 --strict --tier small",
        ),
        (
            "naive",
            "env COLOUR=blue SIZE=2 assay fuzz --cases 3 --config none --kernel reference "
            "--op sum --op amax --seed 1 --tier small",
        ),
    ]
