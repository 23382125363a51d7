"""assay grade: verdicts, isolation, timing, shards and interrupts."""

import json
import signal
import subprocess
import sys
from xml.etree import ElementTree

import pytest
from support import ASSAY, is_gone, report_in, run, run_line, wait_until

QUICK = ["--python", sys.executable, "--cases", "8", "--dtype", "f32", "--tier", "small"]
PROBLEM = """import assay
@assay.op("x[n] -> out[n]", bench=[dict(n=50000)])
def double(x):
    return 2 * x
"""
RIGHT = "def double(x):\n    return x + x\n"
ANSWERS = {
    "right": RIGHT,
    "slow": "import time, torch.cuda\ndef double(x):\n    time.sleep(0.005)\n    return x + x\n",
    "wrong": "def double(x):\n    return 2.01 * x\n",
    "wrong_when_large": "def double(x):\n    return x + x + (x.numel() == 50000)\n",
    "declines": "def double(x):\n    raise NotImplementedError('not yet')\n",
    "syntax": "def double(x)\n",
    "crash": "import os\nos.abort()\n",
    "exits": "import os\nos._exit(0)\n",
    "quits": "exit()\n",
    "hog": "held = []\nfor _ in range(40):\n    held.append(b'x' * 2**26)\n"
    "import time\ntime.sleep(600)\n",
    "chooses": "import assay\n@assay.kernel('relu')\ndef double(x):\n    return x.relu()\n",
    # Another answer's import has this name too.
    "cuda": "def double(x):\n    return 0 * x\n",
    "other_name": RIGHT.replace("double", "twice"),
}
# It says when it has begun.
HANGS = "import os, time\nopen('began', 'w').write(f'{os.getpid()}\\n')\ntime.sleep(600)\n"


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def rows_of(folder):
    return {row["answer"] or row["problem"]: row for row in report_in(folder)["grade"]["rows"]}


@pytest.fixture(scope="module")
def graded(tmp_path_factory):
    folder = tmp_path_factory.mktemp("grade")
    write(folder, {f"answers/double/{name}.py": text for name, text in ANSWERS.items()})
    write(
        folder,
        {
            "problems/double.py": PROBLEM,
            "problems/unanswered.py": PROBLEM,
            "problems/unloadable.py": PROBLEM + "1 / 0\n",
            "problems/raises.py": PROBLEM.replace("2 * x", "x.no_such_method()"),
            "answers/unloadable.py": RIGHT,
            "answers/raises.py": RIGHT,
            "answers/<b>stray.py": RIGHT,
        },
    )
    (folder / "answers/double/dangling.py").symlink_to("nowhere.py")
    flags = [*QUICK, "--jobs", "2", "--memory", "64MiB", "--seed", "1"]
    return folder, run(folder, "grade", "problems", "answers", *flags, status=1).stdout


def test_a_bad_file_costs_only_its_own_row(graded):
    expected = {
        "double/right.py": ("right", ""),
        "double/slow.py": ("right", ""),
        "double/wrong.py": ("wrong", "value: "),
        "double/wrong_when_large.py": ("wrong", "value: "),
        "double/declines.py": ("unchecked", "not yet"),
        "double/syntax.py": ("broken", "SyntaxError"),
        "double/crash.py": ("broken", "SIGABRT"),
        "double/exits.py": ("broken", "exited with status 0"),
        "double/quits.py": ("broken", "SystemExit"),
        "double/hog.py": ("broken", "GiB of memory"),
        "double/chooses.py": ("broken", "it implements relu"),
        "double/cuda.py": ("wrong", "value: "),
        "double/other_name.py": ("broken", "'double'"),
        "double/dangling.py": ("broken", "is not a file"),
        "raises.py": ("bad-problem", "no_such_method"),
        "unloadable.py": ("bad-problem", "ZeroDivisionError"),
        "unanswered": ("no-answer", ""),
        "<b>stray.py": ("no-problem", "no problem has its name"),
    }
    rows = rows_of(graded[0])
    assert {name: row["verdict"] for name, row in rows.items()} == {
        name: verdict for name, (verdict, _) in expected.items()
    }
    for name, (_, cause) in expected.items():
        assert cause in rows[name]["note"], name


def test_only_right_answers_have_speedups_and_the_totals_count_them(graded):
    rows, grade = rows_of(graded[0]), report_in(graded[0])["grade"]
    speedups = {name: row["speedup"] for name, row in rows.items() if "speedup" in row}
    assert speedups.keys() == {"double/right.py", "double/slow.py"}
    assert rows["double/slow.py"]["seconds"] >= 0.005
    assert (grade["problems"], grade["answers"]) == (4, 16)
    totals = {total.pop("name"): total for total in grade["totals"]}
    assert totals["right"] == dict(answers=2, answer_share=2 / 16, problems=1, problem_share=0.25)
    assert totals["fast_1"]["answers"] == sum(each > 1 for each in speedups.values())
    assert grade["speedup"] ** 2 == pytest.approx(
        speedups["double/right.py"] * speedups["double/slow.py"]
    )


def test_every_format_has_the_table(graded):
    folder, printed = graded
    out = folder / "assay-out"
    for text in (printed, (out / "report.md").read_text(), (out / "report.html").read_text()):
        assert "double/slow.py" in text and "right and faster" in text and "no-answer" in text
    assert "<b>stray" not in (out / "report.html").read_text()
    suite = ElementTree.parse(out / "junit.xml").find("testsuite[@name='grade']")
    assert [suite.get(count) for count in ("tests", "failures", "errors")] == ["18", "11", "5"]


def test_each_failure_has_a_command_that_shows_it(graded):
    rows = rows_of(graded[0])
    for row in rows.values():
        has_fault = row["verdict"] in ("wrong", "broken", "unchecked", "bad-problem")
        assert bool(row["replay"]) == has_fault
    assert (
        "SyntaxError"
        in run_line(graded[0], rows["double/syntax.py"]["replay"] + " --out x", 2).stderr
    )
    assert "wrong value" in run_line(graded[0], rows["double/wrong.py"]["replay"], 1).stdout


def test_shards_merge_into_one_table_and_a_missing_one_is_named(tmp_path):
    write(tmp_path, {f"problems/{n}_double.py": PROBLEM for n in (1, 2, 10)})
    write(tmp_path, {f"answers/{n}.py": RIGHT for n in (1, 2, 10)})
    for index in "12":
        flags = [*QUICK, "--no-timing", "--jobs", "1", "--shard", f"{index}/2", "--out", index]
        run(tmp_path, "grade", "problems", "answers", *flags)
    assert "shard 2 of 2" in run(tmp_path, "report", "1", status=2).stdout
    run(tmp_path, "report", "2", "1", "1")
    grade = report_in(tmp_path)["grade"]
    assert [row["problem"] for row in grade["rows"]] == ["1_double", "2_double", "10_double"]
    assert grade["totals"] == [
        dict(name="right", answers=3, answer_share=1, problems=3, problem_share=1)
    ]

    # Of two attempts at one row, the one that failed counts.
    broken = json.loads((tmp_path / "1/report.json").read_text())
    broken["grade"]["rows"][0]["verdict"] = "broken"
    write(tmp_path, {"again/report.json": json.dumps(broken | {"command": "assay grade again"})})
    for order in (("1", "again"), ("again", "1")):
        assert "1 answer broken" in run(tmp_path, "report", *order, "2", status=1).stdout

    # A failure of another command still counts when it is merged with grades.
    other = json.loads((tmp_path / "1/report.json").read_text())
    del other["grade"]
    other.update(command="assay fuzz", fuzz={"failures": [{"kernel": "cpu", "op": "softmax"}]})
    write(tmp_path, {"3/report.json": json.dumps(other)})
    assert "1 fault in cpu" in run(tmp_path, "report", "1", "2", "3", status=1).stdout


def test_a_hang_ends_at_the_limit(tmp_path):
    write(tmp_path, {"double.py": PROBLEM, "mine.py": HANGS})
    run(tmp_path, "grade", "double.py", "mine.py", *QUICK, "--time-limit", "2s", status=1)
    assert "no result within 2" in rows_of(tmp_path)["mine.py"]["note"]


def test_an_interrupt_keeps_the_rows_so_far(tmp_path):
    write(tmp_path, {"problems/double.py": PROBLEM})
    write(
        tmp_path, {f"answers/double_{i}.py": each for i, each in enumerate([RIGHT, HANGS, RIGHT])}
    )
    command = [ASSAY, "grade", "problems", "answers", *QUICK, "--jobs", "1"]
    began = tmp_path / "began"
    with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.DEVNULL) as process:
        wait_until(lambda: began.exists() and began.read_text().endswith("\n"))
        process.send_signal(signal.SIGINT)
        assert process.wait() == 130
    assert [row["verdict"] for row in rows_of(tmp_path).values()] == ["right", "not-run", "not-run"]
    wait_until(lambda: is_gone(int(began.read_text())))


def pairs_in(folder, problems="problems", answers="answers"):
    """Pairing needs no Python, and without one every problem is bad at once."""
    run(folder, "grade", problems, answers, "--python", "/bin/false", status=2)
    return {row["answer"]: row["problem"] or row["note"] for row in rows_of(folder).values()}


def test_answers_are_paired_as_users_store_them(tmp_path):
    kernelbench = "class Model: ...\ndef get_init_inputs(): ...\n"
    write(
        tmp_path / "problems",
        {
            "level1/19_ReLU.py": kernelbench,
            "level1/1_Matmul.py": kernelbench,
            "level2/19_Conv_GELU.py": kernelbench,
            "definitions/norm.json": '{"name": "norm_h64", "axes": {}}',
            "L1/007_rope/definition.json": '{"name": "model_rope", "axes": {}}',
            "L1/007_rope/reference.py": "",
            "utils.py": "",
        },
    )
    expected = {
        "level1/19_ReLU.py": "level1/19_ReLU",
        "mine/19_Conv_GELU.py": "level2/19_Conv_GELU",
        "run/level_1_problem_19_sample_0_kernel.py": "level1/19_ReLU",
        "run/level_2_problem_19_sample_1_kernel.py": "level2/19_Conv_GELU",
        "level2/019.py": "level2/19_Conv_GELU",
        "1_fast.py": "level1/1_Matmul",
        "1/19.py": "level1/1_Matmul",
        "19_ReLU_v2.py": "level1/19_ReLU",
        "19_ReLU/1.py": "level1/19_ReLU",
        "norm_h64.py": "definitions/norm",
        "007_rope/kernel.py": "L1/007_rope",
        "solutions/1.json": "L1/007_rope",
        "19.py": "it could answer level1/19_ReLU.py or level2/19_Conv_GELU.py. "
        "Give it the path of one",
        "level_3_problem_1_sample_0_kernel.py": "no problem has its name or its number",
        "solutions/norm.json": "no problem is the definition 'other'",
    }
    write(tmp_path / "answers", dict.fromkeys(expected, "import utils\n"))
    write(
        tmp_path / "answers",
        {
            "solutions/1.json": '{"definition": "model_rope", "sources": []}',
            "solutions/norm.json": '{"definition": "other", "sources": []}',
            "run/eval_results.json": "{}",
            "utils.py": "",
            ".hidden/1.py": "",
        },
    )
    assert pairs_in(tmp_path) == expected
    assert "answers/utils.py" in report_in(tmp_path)["grade"]["notes"][0]


def test_one_folder_may_hold_both(tmp_path):
    solution = {"definition": "norm", "sources": [{"path": "kernel.py"}]}
    write(
        tmp_path / "all/rms",
        {
            "definition.json": '{"name": "norm", "axes": {}}',
            "solution.json": json.dumps(solution),
            "cuda.json": json.dumps(solution | {"spec": {"entry_point": "main.cu::run"}}),
            "kernel.py": "",
            "reference.py": "",
        },
    )
    assert pairs_in(tmp_path, "all", "all") == {"rms/cuda.json": "rms", "rms/solution.json": "rms"}
    assert rows_of(tmp_path)["rms/cuda.json"]["verdict"] == "unchecked"


def test_nothing_to_grade_is_an_error(tmp_path):
    write(tmp_path, {"problems/double.py": PROBLEM, "answers/notes.txt": ""})
    assert "holds no answer" in run(tmp_path, "grade", "problems", "answers", status=2).stderr
    assert "holds no problem" in run(tmp_path, "grade", "answers", "problems", status=2).stderr
    assert "cannot read 'lost'" in run(tmp_path, "grade", "problems", "lost", status=2).stderr
    assert not (tmp_path / "assay-out").exists()


def test_an_answer_gets_no_speedup_if_a_workload_is_too_large(tmp_path):
    problem = PROBLEM.replace("dict(n=50000)", "dict(n=1000), dict(n=2**38)")
    write(tmp_path, {"problems/double.py": problem, "answers/double.py": RIGHT})
    run(tmp_path, "grade", "problems", "answers", *QUICK, "--jobs", "1", status=2)
    row = rows_of(tmp_path)["double.py"]
    assert "speedup" not in row and "GB of memory" in row["note"]
