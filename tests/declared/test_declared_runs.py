"""A declared op under each command, and with each kind of kernel."""

import re

from declared_support import SCALE, assay, by_function, define, fuzz, plugin
from support import BUILD, report_in

IN_PLACE = """
@assay.op("x[n]!, factor: float = 2.0", bench=[dict(n=1000, dtype=torch.float32)])
def scale(x, factor):
    x.copy_(x.float() * factor)
"""


def length_in(case):
    return int(re.search(r"x=f32\[(\d+)\]", case)[1])


def test_cases_and_shrinking_keep_to_where(tmp_path):
    define(tmp_path, SCALE.format(keywords=", where='n % 24 == 0'"))
    result = fuzz(
        tmp_path, *plugin("whole_tiles"), *plugin("first_16"), "--corpus", "found", status=1
    )
    (failure,) = result["failures"]
    assert failure["kernel"].endswith("first_16") and length_in(failure["case"]) == 24
    assert [tally["judged"] for tally in result["tallies"]] == [100, 100]
    assay(tmp_path, "replay", "found", *plugin("first_16"), status=1)
    outside = assay(tmp_path, "replay", "scale x=f32[7] factor=2", *plugin("right"), status=2)
    assert "declined: scale takes only sizes of at least 1, where n % 24 == 0" in outside.stdout


def test_the_flag_where_narrows_a_run(tmp_path):
    define(tmp_path, SCALE.format(keywords=""))
    where = "n % 1000 == 0 and not x.strided"
    result = fuzz(tmp_path, *plugin("whole_tiles"), "--where", where, cases=40)
    assert result["cases"] == 40 and result["where"] == where
    nothing = assay(tmp_path, "fuzz", *plugin("right"), "--where", "n > 9 and n < 5", status=2)
    assert "no case of scale" in nothing.stderr and "^" in nothing.stderr


def test_a_known_failure_can_name_a_dim(tmp_path):
    define(tmp_path, SCALE.format(keywords=""))
    entry = "[[known]]\nkernel='*'\nop='scale'\nkind=['value','nan']\nwhen='n > 16'\nreason='r'"
    (tmp_path / "known.toml").write_text(entry)
    assert fuzz(tmp_path, *plugin("first_16"), "--known", "known.toml")["tallies"][0]["known"] > 0


def test_plugins_and_torch_ops_change_a_tensor_in_place(tmp_path):
    define(tmp_path, IN_PLACE)
    library = f"torch:{BUILD}/lib/libdeclared_torch_ops.so:declared::"
    kernels = ("--kernel", library + "right", "--kernel", library + "on_a_copy")
    result = fuzz(tmp_path, *kernels, *plugin("right"), *plugin("whole_tiles"), status=1)
    failures = by_function(result["failures"])
    assert set(failures) == {"on_a_copy", "whole_tiles"}
    assert "only when x is not contiguous" in failures["on_a_copy"]["needs"]


def test_a_benchmark_restores_an_input_and_times_both_references(tmp_path):
    define(tmp_path, IN_PLACE)
    printed = assay(tmp_path, "bench", *plugin("needs_fresh_input")).stdout
    (row,) = report_in(tmp_path)["bench"]["rows"]
    timings = by_function(row["timings"])
    assert {name: timing["status"] for name, timing in timings.items()} == dict.fromkeys(
        ["needs_fresh_input", "libtorch", "compiled"], "timed"
    )
    assert (row["workload"], row["flops"], row["necessary_bytes"]) == (
        "scale n=1000 f32",
        1000,
        8000,
    )
    assert "GFLOP/s" in printed and timings["compiled"]["speedup"]


def test_the_gate_checks_every_piece_of_a_large_row(tmp_path):
    define(tmp_path, SCALE.format(keywords=", bench=[dict(n=1_000_003, dtype='f32')]"))
    flags = ("--baseline", plugin("right")[1], "--cases", "0", "--time", "1s")
    assay(tmp_path, "gate", *plugin("whole_tiles"), *flags, status=1)
    (row,) = report_in(tmp_path)["gate"]["rows"]
    assert row["verdict"] == "wrong"
    assert "counting from position 917504 of an axis of 1000003" in row["finding"]["message"]


def test_a_dim_whose_positions_interact_is_not_cut(tmp_path):
    define(
        tmp_path,
        """
        @assay.op("x[m, n] -> out[m, n]")
        def shifted(x):
            return x + torch.arange(len(x))[:, None]
        """,
    )
    case = "shifted x=f32[90000,3]:normal(1,0,1)"
    assay(tmp_path, "replay", case, "--kernel", "libtorch", "--out", "assay-out")
    (tally,) = report_in(tmp_path)["fuzz"]["tallies"]
    assert (tally["elements"], tally["unproven_elements"]) == (270000, 0)
