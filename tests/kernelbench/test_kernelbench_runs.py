"""Whole runs on a KernelBench problem. Each imports torch twice, so each holds many answers."""

import sys

import assay
import pytest
from kernelbench_support import BLOCK, problem_text, write
from support import ASSAY, ROOT, report_in, run

# As under KernelBench, these use the problem's globals.
ANSWERS = """
import time

class Right(Model):
    pass

class AssumesPositive(Model):
    def forward(self, x):
        return self.norm(self.linear(x))

class IgnoresNormWeight(Model):
    def forward(self, x):
        return F.batch_norm(self.linear(x.abs()), None, None, None, self.norm.bias, True)

class HardCoded(Model):
    def forward(self, x):
        y = self.linear(x.abs())
        y = y - y.sum(0) / 6
        return y * (y.square().mean(0) + 1e-5).rsqrt() * self.norm.weight + self.norm.bias

class Refuses(Model):
    def forward(self, x):
        return super().forward(x.view(6, 12))

class DetachesBias(Model):
    def forward(self, x):
        return super().forward(x) - self.norm.bias + self.norm.bias.detach()

class SlowToConstruct(Model):
    def __init__(self, *arguments):
        super().__init__(*arguments)
        time.sleep(1.5)
"""
QUICK = {"seed": 1, "tier": "small", "jobs": 1}


@pytest.fixture
def problem(tmp_path, monkeypatch):
    monkeypatch.setenv("ASSAY_ENGINE", str(ASSAY))
    write(tmp_path, "answers.py", ANSWERS)
    return write(tmp_path, "7_Block.py", BLOCK.format(batch=6))


def specs(folder, *names):
    return [f"python:{folder}/answers.py:{name}" for name in names]


def by_class(items):
    return {item["kernel"].rpartition(":")[2]: item for item in items}


def failed_check(*arguments, **keywords):
    with pytest.raises(assay.Failure) as raised:
        assay.check(*arguments, fail_fast=False, **QUICK, **keywords)
    return raised.value.report.data["fuzz"]


def test_wrong_answers_fail_and_other_sizes_are_told_apart(tmp_path, problem):
    names = ("Right", "AssumesPositive", "IgnoresNormWeight", "HardCoded", "Refuses")
    fuzzed = failed_check([*specs(tmp_path, *names), f"python:{problem}:Model"], problem, cases=30)
    needs = {name: [] for name in names}
    for failure in fuzzed["failures"]:
        needs[failure["kernel"].rpartition(":")[2]] += failure["needs"]
    assert "also at the problem's own sizes" in needs["AssumesPositive"]
    assert "only with norm_weight" in needs["IgnoresNormWeight"]
    assert needs["HardCoded"][0].startswith("only seen at other sizes")
    tallies = by_class(fuzzed["tallies"])
    assert [tallies[name]["failed"] for name in ("Model", "Right", "Refuses")] == [0, 0, 0]
    assert tallies["Right"]["judged"] == 30 and 0 < tallies["Refuses"]["declined"] < 30
    assert {each["dtype"] for each in fuzzed["coverage"]} == {"f32"}
    assert {each["layout"] for each in fuzzed["coverage"]} == {"contiguous"}


def test_only_own_sizes_and_another_dtype_can_be_asked_for(tmp_path, problem):
    kernels = specs(tmp_path, "HardCoded", "Refuses")
    report = assay.check(kernels, problem, cases=6, where="own_sizes", dtypes="f64", **QUICK)
    assert [each["judged"] for each in report.data["fuzz"]["tallies"]] == [6, 6]


def test_gradients_reach_the_weights(tmp_path, problem):
    fuzzed = failed_check(specs(tmp_path, "Right", "DetachesBias"), problem, cases=8, grad=True)
    found = {(each["kernel"].rpartition(":")[2], each["op"]) for each in fuzzed["failures"]}
    assert ("DetachesBias", "problem_7_Block_backward") in found
    assert "Right" not in dict(found)


def test_a_class_is_checked_from_python(problem):
    import torch

    class ModelNew(torch.nn.Module):
        def __init__(self, features, width, rate):
            super().__init__()
            self.layers = torch.nn.Sequential(
                torch.nn.Linear(features, width), torch.nn.BatchNorm1d(width)
            )

        def forward(self, x):
            return self.layers(x.abs())

    assert (
        assay.check(ModelNew, problem, cases=8, **QUICK).data["fuzz"]["tallies"][0]["judged"] == 8
    )


def test_constructing_is_no_hang(tmp_path, problem):
    case = "problem_7_Block x=f32[2,1]:[1,2] width=1"
    assert assay.replay(case, specs(tmp_path, "SlowToConstruct"), problem, timeout="1s").passed


def test_the_programs_of_a_failure_run(tmp_path, problem):
    flags = ["--define", problem, "--python", sys.executable, "--jobs", "1", "--seed", "1"]
    kernel = ["--kernel", "python:answers.py:AssumesPositive", "--where", "own_sizes"]
    run(tmp_path, "fuzz", *flags, "--cases", "4", *kernel, status=1)
    failure = report_in(tmp_path)["fuzz"]["failures"][0]
    assert f"--define {problem}" in failure["replay"]
    (tmp_path / "snippet.py").write_text(failure["snippet"])
    python = {"program": sys.executable, "environment": {"PYTHONPATH": str(ROOT / "python")}}
    assert "as given" in run(tmp_path, "snippet.py", **python).stdout
    (test,) = (tmp_path / "assay-out").glob("regression_*.py")
    assert "AssertionError" in run(tmp_path, test, status=1, **python).stderr


def test_a_row_that_does_not_fit_is_refused(tmp_path, problem):
    huge = write(tmp_path, "huge.py", BLOCK.format(batch=2).replace("12, 8 * 2", "2**20, 2**20"))
    with pytest.raises(assay.UsageError, match="GB of memory"):
        assay.bench(f"python:{huge}:Model", huge)


def test_the_own_sizes_are_timed_in_the_own_dtype(tmp_path, problem):
    flags = ["--python", sys.executable, "--function", "Right", "--cases", "4", "--jobs", "1"]
    run(tmp_path, "grade", problem, "answers.py", *flags, "--tier", "small")
    (row,) = report_in(tmp_path)["grade"]["rows"]
    assert row["verdict"] == "right" and row["speedup"] > 0
    timed = [each["workload"] for each in report_in(tmp_path)["bench"]["rows"]]
    assert timed == ["problem_7_Block batch_size=6 features=12 width=16 f32"]


def test_the_answer_and_its_weights_are_on_the_device(tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(ROOT / "tests/user"))
    layers = "self.w = nn.Parameter(torch.ones(n))"
    write(tmp_path, "scale.py", problem_text("n = 64", "torch.rand(n)", "x * self.w", "x", layers))
    answer = """
        import toy_device
        class ModelNew(Model):
            def forward(self, x):
                assert x.device.type == self.w.device.type == "toy"
                return x * self.w
        """
    write(tmp_path, "answer.py", answer)
    flags = ["--define", "scale.py", "--python", sys.executable, "--device", "toy", "--jobs", "1"]
    run(tmp_path, "fuzz", *flags, "--kernel", "python:answer.py:ModelNew", "--cases", "8")
    assert report_in(tmp_path)["fuzz"]["tallies"][0]["judged"] == 8


def test_a_model_whose_own_kernels_are_coarse_passes_in_16_bits(tmp_path, problem):
    loss = problem_text("n = 64", "torch.rand(1, n)", "-x.log_softmax(1)")
    path = write(tmp_path, "loss.py", loss)
    (tmp_path / "cases").write_text("loss x=bf16[1,2]:[4,0]\nloss x=bf16[1,2]:[0,0]\n")
    report = assay.replay(tmp_path / "cases", f"python:{path}:Model", path)
    assert report.data["fuzz"]["tallies"][0]["unproven_elements"] == 2
