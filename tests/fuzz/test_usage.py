"""Bad usage names the fix, and exits 2."""

import os
import pty
import subprocess

import pytest
from fuzz_support import unruly
from support import ASSAY, BUILD, run


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["fuz"], "Did you mean 'fuzz'?"),
        (["fuzz", "--kernal", "cpu"], "Did you mean '--kernel'?"),
        (["fuzz", "softmax"], "needs a flag before it"),
        (["fuzz", "--op", "sofmax"], "Did you mean 'softmax'?"),
        (["fuzz", "--dtype", "float"], "Choose from: f32"),
        (["fuzz", "--kernel", "refrence"], "Did you mean 'reference'?"),
        (["fuzz", "--kernel", "cpu:mmx"], "portable"),
        (["fuzz", "--kernel", "plugin:gone.so"], "'gone.so' is not a file"),
        (
            ["fuzz", "--kernel", f"plugin:{BUILD}/lib/libassay_torch.so"],
            "does not export assay_plugin",
        ),
        (["fuzz", "--kernel", unruly("seriel")], "Did you mean 'serial'?"),
        (["fuzz", "--kernel", "cpu", "--kernel", unruly("serial"), "--op", "amax"], "it has sum"),
        (["fuzz", "--op", "softmax", "--dtype", "i32"], "Change --op or --dtype"),
        (["fuzz", "--time", "soon"], "such as 500ms"),
        (["fuzz", "--time", "-3s"], "--time"),
        (["fuzz", "--cases", "0"], "--cases"),
        (["fuzz", "--cases", "-5"], "--cases"),
        (["fuzz", "--seed", "-1"], "whole number"),
        (["fuzz", "--shard", "4/3"], "I from 1 to N"),
        (["fuzz", "--shard", "2"], "I from 1 to N"),
        (["fuzz", "--tier", "huge"], "Choose from"),
        (["fuzz", "--allow", "nan"], "ftz"),
        (["fuzz", "--known", "gone.toml"], "cannot read gone.toml"),
        (["replay", "gone.case"], "cannot read gone.case"),
        (["replay", "softmax self=f32[1000000,1000000] dim=0"], "Raise --memory"),
        (["replay", "embedding_bag weight=f32[2,2] indices=i64[1,1]:[5]"], "indices[0,0] = 5"),
        (["replay", "sum self=f32[2] out=f32[] expect=error"], "but is valid"),
    ],
)
def test_bad_usage(tmp_path, arguments, message):
    assert message in run(tmp_path, *arguments, status=2).stderr


@pytest.mark.parametrize(
    ("variable", "message"), [("UNRULY_IS_NEWER", "upgrade assay"), ("UNRULY_ABORTS", "SIGABRT")]
)
def test_a_plugin_that_cannot_load(tmp_path, variable, message):
    done = run(
        tmp_path, "fuzz", "--kernel", unruly("serial"), status=2, environment={variable: "1"}
    )
    assert message in done.stderr


def test_list_shows_ops_kernels_targets_and_workloads(tmp_path):
    listing = run(tmp_path, "list").stdout
    assert "amax(Tensor self, int[] dim=[], bool keepdim=False)" in listing
    assert all(word in listing for word in ["plugin:LIB.so", "cpu:portable", "Workloads", "* "])


def test_only_a_terminal_gets_live_progress(tmp_path):
    command = [ASSAY, "fuzz", "--op", "sum", "--time", "1s"]
    assert b"\x1b" not in subprocess.run(command, cwd=tmp_path, capture_output=True).stderr
    ours, theirs = pty.openpty()
    environment = os.environ | {"TERM": "xterm"}
    subprocess.run(command, cwd=tmp_path, stdout=subprocess.DEVNULL, stderr=theirs, env=environment)
    assert b"\r\x1b[K" in os.read(ours, 4096)
