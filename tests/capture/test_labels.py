"""Labels in case files. tests/formats/labels/ holds a stored file, which is never edited."""

import pytest
from support import ROOT, report_in, run

CASE = "sum self=f32[4,8]:normal(1,0,1) dim=[-1]"


def test_a_stored_suites_rows_keep_their_names(tmp_path):
    stored = ROOT / "tests/formats/labels/suite.txt"
    run(tmp_path, "bench", "--suite", stored)
    assert [row["workload"] for row in report_in(tmp_path)["bench"]["rows"]] == [
        "softmax 2x5x5 f32 layers.*.attention (3 calls)",
        "sum 4x8 f32 #d6836edb",
        "décodeur heads[0] <b>|#1",
    ]
    assert "<b>|" not in (tmp_path / "assay-out/report.html").read_text()
    assert run(tmp_path, "replay", stored, "--kernel", "reference").stdout.count(": passed") == 4


def test_a_label_selects_its_row(tmp_path):
    (tmp_path / "a.suite").write_text(f'"prefill" {CASE}\n"decode" {CASE}\n')
    run(tmp_path, "bench", "--suite", "a.suite", "--workload", "decode")
    [row] = report_in(tmp_path)["bench"]["rows"]
    assert (row["workload"], row["case"]) == ("decode", CASE)


def test_a_pasted_line_replays(tmp_path):
    assert CASE in run(tmp_path, "replay", f'"h.0/norm" {CASE}', "--kernel", "reference").stdout


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (f'"a" {CASE} keepdim=true', "'a' already names the case on line 1"),
        (f'"b {CASE}', "the label has no closing quote"),
        (f'" " {CASE}', "the label is empty"),
        ('"b"', "a case must follow the label"),
        (f'"é" {CASE}', "the label is not UTF-8 text"),
        ('"b" sum self=f32[4,x]', "expected a whole number at column 20"),
    ],
)
def test_a_bad_label_is_named_with_its_line(tmp_path, line, message):
    (tmp_path / "a.suite").write_text(f'"a" {CASE}\n{line}\n', encoding="latin-1")
    assert f"a.suite:2: {message}" in run(tmp_path, "bench", "--suite", "a.suite", status=2).stderr
