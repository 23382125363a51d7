"""Bad usage names the fix, and exits 2."""

import shlex

import pytest
from support import BUILD, run

UNRULY = f"plugin:{BUILD}/lib/libunruly.so"


@pytest.mark.parametrize(
    ("line", "meant"),
    [
        ("fuz", "fuzz"),
        ("lsit", "list"),
        ("help fuzz", "--help"),
        ("fuzz --kernal cpu", "--kernel"),
        ("gate --baselin cpu", "--baseline"),
        ("fuzz --op sofmax", "softmax"),
        ("fuzz --op smu", "sum"),
        ("fuzz --dtype fp16", "f16"),
        ("fuzz --dtype float", "f32"),
        ("fuzz --dtype torch.bfloat16", "bf16"),
        ("fuzz --kernel refrence", "reference"),
        ("fuzz --kernel cpu:protable", "portable"),
        ("fuzz --kernel libmine.so", "plugin:libmine.so"),
        ("fuzz --kernel libmine.so:my::op", "torch:libmine.so:my::op"),
        ("fuzz --kernel mine.py:softmax", "python:mine.py:softmax"),
        ("fuzz --kernel pyton:mine.py:softmax", "python:mine.py:softmax"),
        (f"fuzz --kernel {shlex.quote(UNRULY)}:seriel", "serial"),
        ("fuzz --arrays numpi", "numpy"),
        ("bench --suite nigthly", "nightly"),
    ],
)
def test_a_mistyped_name_gets_a_suggestion(tmp_path, line, meant):
    assert f"Did you mean '{meant}'?" in run(tmp_path, *shlex.split(line), status=2).stderr


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["check", "--cases", "5"], "has no --cases. That is a flag of: fuzz, gate, grade."),
        (["--op", "softmax", "fuzz"], "--op goes after a command"),
        (["list", "ops"], "unknown op 'ops'"),
        (["gate"], "--baseline is required"),
        (["fuzz", "--out", "--strict"], "--out: its value is missing before --strict"),
        (["fuzz", "--kernel", "cpu,reference"], "once for each kernel"),
        (["fuzz", "--dtype", "complex"], "Choose from: f32"),
        (["fuzz", "--cases", "1e3"], "'1e3' is not a whole number from 1 to 2^50"),
        (["replay", "."], "holds no case in a *.case file"),
        (["replay", "assay-out/report.json"], "is a report"),
        (["fuzz", "softmax"], "needs a flag before it"),
        (["fuzz", "--kernel", "cpu:mmx"], "portable"),
        (["fuzz", "--kernel", "plugin:gone.so"], "'gone.so' is not a file"),
        (
            ["fuzz", "--kernel", f"plugin:{BUILD}/lib/libassay_torch.so"],
            "does not export assay_plugin",
        ),
        (["fuzz", "--kernel", "cpu", "--kernel", f"{UNRULY}:serial", "--op", "amax"], "it has sum"),
        (["fuzz", "--op", "softmax", "--dtype", "i32"], "Change --kernel, --op or --dtype"),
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
        tmp_path, "fuzz", "--kernel", f"{UNRULY}:serial", status=2, environment={variable: "1"}
    )
    assert message in done.stderr
