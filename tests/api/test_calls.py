"""assay.check, assay.replay and assay.bench: their keywords, results and errors."""

import json
import os
import pickle
import re
import signal
import threading
import time
from pathlib import Path

import assay
import pytest
import torch
from api_support import QUICK
from assay.api import engine
from support import BUILD, ROOT, is_gone, wait_until


@assay.op("x[m, n], scale: float = 2.0 -> out[m, n]", bench=[dict(m=8, n=64, dtype="f32")])
def scaled(x, scale):
    return x * scale


MANY = {**QUICK, "cases": 300}


def right(x, scale):
    return scale * x


def wrong(x, scale):
    return x * scale + (x.shape[1] > 2)


def failure_of(kernel, **keywords):
    with pytest.raises(assay.Failure) as raised:
        assay.check(kernel, **{"op": scaled, **QUICK, **keywords})
    return raised.value


def test_a_right_kernel_gives_its_report(tmp_path):
    report = assay.check(right, op=scaled, out=tmp_path, **QUICK)
    assert (report.verdict, report.cases, report.seed, report.failures) == ("passed", 12, 1, [])
    assert str(report).endswith("PASSED: 12 cases fuzzed")
    assert json.loads((tmp_path / "report.json").read_text())["fuzz"]["cases"] == 12


def test_a_failure_is_an_assertion_whose_replay_line_runs(capsys):
    with pytest.raises(assay.Failure) as raised:
        assay.check(wrong, op=scaled, allow="ftz", **QUICK)
    failure = raised.value
    (fault,) = failure.report.failures
    assert isinstance(failure, AssertionError)
    assert fault.case.startswith("scaled x=f32[1,3]")
    assert str(failure).splitlines()[0] == f"wrong is wrong on {fault.case}"
    assert fault.replay == f"assay.replay({fault.case!r}, wrong, op=scaled, allow='ftz')"
    assert "/assay-" not in json.dumps(failure.report.data)
    assert str(pickle.loads(pickle.dumps(failure))) == str(failure)
    with pytest.raises(assay.Failure):
        eval(fault.replay)
    capsys.readouterr()
    assert assay.replay(fault.case, right, op=scaled).passed
    printed = capsys.readouterr().out
    assert "expected" in printed and "PASSED" not in printed


def test_the_readmes_test_fails_as_shown():
    code = re.search(r"```python\n(.*?)```", (ROOT / "README.md").read_text(), re.DOTALL)[1]
    names = {"__name__": "readme"}
    exec(code, names)
    with pytest.raises(assay.Failure, match="value failure in my_kernel on rms_norm"):
        names["test_rms_norm"]()


def test_a_result_is_shown_with_digits_that_put_it_outside_its_bound():
    with pytest.raises(assay.Failure, match=r"expected  1\.73145\n +got       1\.73242\n"):
        assay.replay("scaled x=f16[1,1]:[0.8657]", lambda x, scale: x * scale + 2**-10, op=scaled)


def test_a_captured_suite_is_timed():
    with assay.capture("softmax") as suite:
        torch.ones(3, 500).softmax(1)
    assert assay.replay(suite, "cpu").cases == 1
    report = assay.bench("cpu", op="softmax", suite=suite)
    assert {row["case"].split(":")[0] for row in report.data["bench"]["rows"]} == {
        "softmax self=f32[3,500]"
    }


def test_a_kernel_that_declines_everything_is_inconclusive():
    def declines(x, scale):
        raise NotImplementedError("not yet")

    with pytest.raises(assay.Inconclusive, match="not yet") as raised:
        assay.check(declines, op=scaled, **QUICK)
    assert not isinstance(raised.value, AssertionError) and not raised.value.report


def test_a_crash_does_not_reach_the_caller():
    failure = failure_of(lambda x, scale: os.abort())
    assert failure.report.failures[0].kind == "crash"


def test_allocations_are_guarded():
    def overruns(x, scale):
        out = torch.empty(x.shape)
        __import__("ctypes").memset(out.data_ptr(), 0, out.nbytes + 128)
        return x * scale

    assert failure_of(overruns).report.failures[0].kind == "memory"


def test_gradients():
    assert assay.check(right, op=scaled, grad=True, **QUICK).cases == 24
    failure = failure_of(lambda x, scale: (x * scale).detach() + (x - x.detach()), grad=True)
    (fault,) = failure.report.failures
    assert fault.op == "scaled_backward" and "grad=True" in fault.replay


def test_a_shipped_op_and_a_spec():
    def softmax(self, dim):
        return torch.softmax(self, dim)

    plugin = f"plugin:{BUILD}/lib/libsoftmax_plugin.so"
    report = assay.check([softmax, plugin], "softmax", **{**QUICK, "dtypes": [torch.float32]})
    assert {each["kernel"] for each in report.data["fuzz"]["tallies"]} >= {"softmax"}
    assert len(report.data["fuzz"]["tallies"]) == 2


def test_an_example_binds_by_position():
    example = (torch.randn(3, 4), torch.randn(4, 5))
    keywords = {"reference": torch.matmul, "example": example, **QUICK}
    assert assay.check(lambda p, q: (p[:, :, None] * q).sum(1), **keywords).passed
    with pytest.raises(assay.Failure, match=r"', \.\.\., reference=torch.matmul, example=example"):
        assay.check(lambda p, q: p[:, :1] * q[:1], **keywords)


def test_a_reference_that_needs_two_rows_still_gets_odd_sizes():
    def drops_an_odd_tail(x):
        return x[: len(x) // 2 * 2].topk(2).values

    with pytest.raises(assay.Failure, match=r"x=\w+\[3\]") as raised:
        example = (torch.arange(8.0),)
        assay.check(drops_an_odd_tail, reference=lambda x: x.topk(2)[0], example=example, **MANY)
    assert '"x[m] -> out[2]", where="m >= 2"' in raised.value.report.warnings[0]


def test_a_module_keeps_its_weights_and_its_dtype():
    layer = torch.nn.Linear(6, 4)
    keywords = {"reference": layer, "example": (torch.randn(3, 6),), "cases": 12, "tier": "small"}
    assert assay.check(lambda x: x @ layer.weight.T + layer.bias, **keywords).cases == 12
    with pytest.raises(assay.Failure):
        assay.check(torch.nn.Linear(6, 4), **keywords)


def test_bench_times_right_kernels_only():
    suite = {"op": "softmax", "workload": "softmax 32x50257 f32"}
    kernels = {"good": lambda self, dim: self.softmax(dim), "bad": lambda self, dim: self}
    with pytest.warns(UserWarning, match="wrong results from bad"):
        report = assay.bench(kernels, **suite)
    timings = {each.kernel: each for each in report.timings}
    assert timings["good"].seconds > 0 and timings["good"].speedup > 0
    assert (timings["bad"].status, timings["bad"].seconds) == ("wrong", None)
    assert report.failures[0].replay.startswith("assay.replay('softmax ")


def test_a_notebook_shows_a_kernels_words_as_text():
    def shouts(x, scale):
        raise ValueError('"><script>alert(1)</script>')

    page = failure_of(shouts).report._repr_html_()
    assert re.fullmatch(r'<iframe [^<>]* srcdoc="[^"<>]*" [^<>]*></iframe>', page)
    assert "&amp;lt;script&amp;gt;" in page


def twice(x):
    return x


assay.op("x[n] -> out[n]")(twice)
assay.op("x[m, n] -> out[m, n]")(twice)


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"op": "sofmax"}, "Did you mean 'softmax'"),
        ({"op": right}, "op=right is not declared"),
        ({"op": twice}, "could mean either"),
        ({"op": scaled, "contigous": True}, "Did you mean 'contiguous='"),
        ({"op": scaled, "dtypes": []}, "nothing to check"),
        ({"op": scaled, "time": 0}, "time= cannot be '0'"),
        ({"op": scaled, "python": "python2"}, "only for the command line"),
        ({"reference": torch.nn.ReLU, "example": ()}, "the class ReLU"),
        ({"reference": torch.nn.Linear(2, 2), "example": (), "grad": True}, "module's parameters"),
        ({"reference": scaled}, "needs example arguments"),
        ({"op": "softmax"}, "^right: .*which softmax does not have"),
    ],
)
def test_a_wrong_call_names_its_cause(keywords, message):
    with pytest.raises(assay.UsageError, match=message):
        assay.check(right, **keywords)


def test_further_checks_fork_from_the_same_interpreter(tmp_path):
    def notes_its_origin(x, scale):
        # A new interpreter would have its own address for this object.
        (tmp_path / str(id(torch.Tensor))).touch()
        return x * scale

    for _ in range(2):
        assay.check(notes_its_origin, op=scaled, **QUICK)
    assert len(list(tmp_path.iterdir())) == 1


def test_ctrl_c_ends_the_kernel_and_the_next_check_sees_a_new_environment(tmp_path, monkeypatch):
    def hangs(x, scale):
        (tmp_path / str(os.getpid())).touch()
        time.sleep(600)

    def interrupt():
        wait_until(lambda: any(tmp_path.iterdir()))
        os.kill(os.getpid(), signal.SIGINT)

    threading.Thread(target=interrupt).start()
    with pytest.raises(KeyboardInterrupt):
        assay.check(hangs, op=scaled, timeout="10m", **QUICK)
    wait_until(lambda: all(is_gone(Path(file).name) for file in tmp_path.iterdir()))

    running = engine.Engine()
    assert running.is_usable()
    monkeypatch.setenv("TRITON_INTERPRET", "changed")
    assert not running.is_usable()
    running.stop()
