"""How assay.toml is found and read."""

import json

import pytest
from cli_support import flags_of, kernel_table
from support import report_in, run

TUNED = kernel_table("tuned", "cpu", 'op = "sum"')
BRIEF = ["--cases", "2", "--tier", "small", "--jobs", "1"]


def project_seen_from(folder, *flags):
    return json.loads(run(folder, "list", "--json", *flags).stdout)["project"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (TUNED + "contigous = true", ":4: unknown key 'contigous'. Did you mean 'contiguous'?"),
        ("[check]\ncases = 5", ":2: `assay check` has no 'cases'. That is a key of: fuzz, gate."),
        (TUNED + "dtype = ['f32', 'fp16']", ":4: unknown dtype 'fp16'. Did you mean 'f16'?"),
        (kernel_table("a", "a.py:f"), ":2: unknown kernel 'a.py:f'. Did you mean 'python:a.py:f'?"),
        ("[gate]\nthreshold = 5", ":2: --threshold cannot be '5'. Give a percentage"),
        ("time = ['1s']", ":1: 'time' takes one value, not a list"),
        ("strict = 'yes'", ":1: 'strict' takes true or false"),
        ("time = 10s", ":1: Error while parsing"),
        ("env = { 'A=B' = '1' }", ":1: 'A=B' cannot name a variable"),
        ("[kernel.a]\nop = 'sum'", ":1: 'kernel' is not a table. Did you mean 'kernels'?"),
        ("[[kernels]]", ":1: a kernel starts with [kernels.NAME]"),
        ("\n[kernels.a]\nop = 'sum'", ":2: 'a' needs kernel ="),
        (TUNED + "out = 'x'", ":4: all kernels share one report"),
        ("\nversion = 2\nnew = 1", ":2: this assay reads only version = 1"),
        ("time = '1s'", " names no kernel"),
    ],
)
def test_a_mistake_names_its_line_and_the_fix(tmp_path, text, message):
    (tmp_path / "assay.toml").write_text(text)
    assert "assay: assay.toml" + message in run(tmp_path, "fuzz", status=2).stderr


def test_every_flag_is_a_key(tmp_path):
    (tmp_path / "assay.toml").write_text("zzzzzzzzzz = 1")
    choices = run(tmp_path, "check", status=2).stderr.partition("Choose from: ")[2]
    commands = {"check", "fuzz", "bench", "gate"}
    flags = {flag[2:] for command in commands for flag in flags_of(command)} - {"config"}
    assert set(choices.strip(".\n").split(", ")) == flags | commands | {"env", "kernels", "version"}


def test_a_file_from_windows_reads_the_same(tmp_path):
    (tmp_path / "assay.toml").write_text(TUNED, encoding="utf-8-sig", newline="\r\n")
    assert project_seen_from(tmp_path)["kernels"] == [{"name": "tuned", "specs": ["cpu"]}]


def test_the_nearest_file_in_the_repository_counts(tmp_path):
    inner = tmp_path / "a/b"
    inner.mkdir(parents=True)
    (tmp_path / "assay.toml").write_text(TUNED)
    (inner / "pyproject.toml").write_text("[tool.other]")
    assert project_seen_from(inner)["file"] == "../../assay.toml"
    assert project_seen_from(inner, "--config", "none") is None
    tmp_path.chmod(0o1700)
    assert project_seen_from(inner) is None
    tmp_path.chmod(0o700)
    (tmp_path / "a/.git").mkdir()
    assert project_seen_from(inner) is None
    (inner / "pyproject.toml").write_text("[tool.assay]")
    assert project_seen_from(inner)["file"] == "pyproject.toml"
    (inner / "assay.toml").write_text(TUNED)
    assert "both assay.toml and pyproject.toml" in run(inner, "check", status=2).stderr
    assert project_seen_from(inner, "--config", "assay.toml")["file"] == "assay.toml"


@pytest.mark.parametrize("text", [b"[project\n# [tool.assay]\n[tool.assay-other]", b"\xff\0"])
def test_a_broken_pyproject_that_is_not_for_assay_is_ignored(tmp_path, text):
    (tmp_path / "pyproject.toml").write_bytes(text)
    run(tmp_path, "fuzz", "--kernel", "cpu", "--op", "sum", *BRIEF)
    assert not report_in(tmp_path).get("merge")


@pytest.mark.parametrize(
    ("encoding", "message"), [("utf-8", "pyproject.toml:2: "), ("utf-16", "save it as UTF-8")]
)
def test_a_broken_pyproject_that_is_for_assay_is_an_error(tmp_path, encoding, message):
    (tmp_path / "pyproject.toml").write_text("[tool.assay.kernels.a]\nkernel =", encoding=encoding)
    assert message in run(tmp_path, "check", status=2).stderr
