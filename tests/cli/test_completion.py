"""Shell completion."""

import os
import pty
import subprocess

import pytest
from cli_support import COMMANDS, flags_of, kernel_table
from support import ASSAY, run

# What is typed before Tab, and the words of the line after it.
TYPED = {
    "check --strict od": ["check", "--strict", "odd $(name)"],
    "fuzz --conti": ["fuzz", "--contiguous"],
    "fuzz --dtype=f32,bf": ["fuzz", "--dtype=f32,bf16"],
    "fuzz --kernel cpu:port": ["fuzz", "--kernel", "cpu:portable"],
    "fuzz --kernel python:s\tm\tso": ["fuzz", "--kernel", "python:src/mine.py:softmax"],
    "gate --define src/m": ["gate", "--define", "src/mine.py"],
}


@pytest.fixture
def folder(tmp_path):
    names = ["rms_norm", '"odd $(name)"']
    (tmp_path / "assay.toml").write_text("".join(kernel_table(name, "cpu") for name in names))
    (tmp_path / "src").mkdir()
    (tmp_path / "src/mine.py").write_text("def softmax(self, dim): ...\n")
    return tmp_path


def choices(folder, *words):
    lines = run(folder, "complete", *words).stdout.splitlines()
    return {line.partition("\t")[0] for line in lines[1:]}


def test_tab_completes_in_bash(folder):
    (folder / "bashrc").write_text(
        'eval "$(assay completion bash)"\nshow() { shift; (IFS="|"; echo "$*" >>lines); }\n'
    )
    # Ctrl-A goes to the start of the line, so that the line is shown and not run.
    keys = "".join(f"assay {typed}\t\x01show \n" for typed in TYPED) + "exit\n"
    keyboard, terminal = pty.openpty()
    variables = {"PATH": f"{ASSAY.parent}:{os.environ['PATH']}", "TERM": "dumb", "HOME": folder}
    with subprocess.Popen(
        ["bash", "--rcfile", "bashrc", "-i"],
        cwd=folder,
        env=variables,
        stdin=terminal,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    ) as bash:
        os.write(keyboard, keys.encode())
        bash.wait(timeout=300)
    os.close(keyboard)
    os.close(terminal)
    lines = (folder / "lines").read_text().splitlines()
    assert [line.split("|") for line in lines] == list(TYPED.values())


def test_the_choices_are_the_real_commands_and_flags(folder):
    assert choices(folder, "") == set(COMMANDS)
    assert choices(folder, "gate", "--") == flags_of("gate") | {"--help"}


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        (["fuzz", "--tier", "m"], {"medium", "model"}),
        (["fuzz", "--allow", "ftz,f"], {"ftz,ftz", "ftz,fast-math"}),
        (["fuzz", "--op", "log_"], {"log_softmax", "log_softmax_backward"}),
        (["gate", "--baseline", "g"], {"git:"}),
    ],
)
def test_choices(folder, words, expected):
    assert choices(folder, *words) == expected
