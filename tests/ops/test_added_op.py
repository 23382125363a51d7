"""An op of one file, with no kernels of assay's, gets all that the engines offer."""

import sys

from support import BUILD, report_in, run

PROGRAM = BUILD / "bin/assay_with_leaky_relu"
PLUGIN = f"plugin:{BUILD}/lib/libleaky_relu_plugin.so"
FUZZ = ["fuzz", "--op", "leaky_relu", "--seed", "1", "--cases", "300"]


def test_right_kernels_of_each_kind_pass(tmp_path):
    (tmp_path / "mine.py").write_text(
        "def leaky_relu(x, slope):\n"
        "    assert type(slope) is float\n"
        "    return x.where(x > 0, x * slope)\n"
    )
    kernels = ["libtorch", f"{PLUGIN}:right", "python:mine.py:leaky_relu"]
    flags = [word for kernel in kernels for word in ("--kernel", kernel)]
    run(tmp_path, *FUZZ, *flags, "--python", sys.executable, program=PROGRAM)
    tallies = report_in(tmp_path)["fuzz"]["tallies"]
    assert {each["kernel"]: each["judged"] for each in tallies} == dict.fromkeys(kernels, 300)


def test_a_fault_is_shrunk_with_its_float_option(tmp_path):
    run(tmp_path, *FUZZ, "--kernel", f"{PLUGIN}:fixed", status=1, program=PROGRAM)
    (failure,) = report_in(tmp_path)["fuzz"]["failures"]
    slope = failure["case"].rpartition("slope=")[2]
    assert slope in ("0.2", "0.5")
    assert failure["needs"] == [f"only with slope={slope}"]
    assert f"slope = {slope}\n" in failure["snippet"]


def test_its_workload_is_timed_beside_libtorch(tmp_path):
    run(tmp_path, "bench", "--kernel", f"{PLUGIN}:right", program=PROGRAM)
    (row,) = report_in(tmp_path)["bench"]["rows"]
    assert row["workload"] == "leaky_relu 64x1024 f32"
    assert row["timings"][0]["speedup"]["value"] > 0


def test_assays_own_kernels_say_that_they_lack_it(tmp_path):
    done = run(tmp_path, *FUZZ, "--kernel", "cpu", status=2, program=PROGRAM)
    assert "cpu takes none of the chosen ops" in done.stderr
