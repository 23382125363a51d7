"""The steps, with the most telling first."""

import json
import sys
from pathlib import Path

from . import judges
from .attempts import Attempt, Judge, Outcome, Runner, exits_with_0
from .build import build_plugin, stopped
from .machine import ROOT, Machine

Words = list[str | Path]
KERNELS = ROOT / "tests/device"
DRAFT = "assay-out/known-draft.toml"


def assay(machine: Machine, command: str, *flags: str | Path) -> Words:
    return [machine.assay, command, "--config", "none", *flags]


def fuzz(machine: Machine, kernel: str, seconds: int, jobs: int, *flags: str | Path) -> Words:
    """A rehearsal takes a few fixed cases."""
    amount = machine.choose(
        ["--time", f"{seconds}s", "--jobs", str(jobs)],
        ["--cases", "1" if "model" in flags else "24", "--seed", "1", "--jobs", "1"],
    )
    return assay(machine, "fuzz", "--kernel", kernel, *amount, *flags)


def find_gpu(machine: Machine, runner: Runner) -> None:
    def could_run(outcome: Outcome) -> str:
        # A wrong sum is no reason to stop.
        return "" if outcome.status == 1 else exits_with_0(outcome)

    replay: Words = [machine.assay, "replay", "sum self=f32[3]:[1,2,3]", "--kernel", "cuda"]
    if not runner.run(Attempt("find-gpu", 60, replay, could_run)):
        raise stopped(runner, "find-gpu")


def step_fuzz(machine: Machine, runner: Runner) -> None:
    def attempt(name: str, kernel: str, jobs: int, *flags: str) -> Attempt:
        command = fuzz(machine, kernel, 30, jobs, "--strict", "--timeout", "30s", *flags)
        return Attempt(name, 150, command, judges.passes_on(machine.ops))

    runner.run(
        attempt("fuzz", "cuda", 5),
        attempt("fuzz-invalid", "cuda", 1, "--invalid", "--tier", "small"),
        # Only these sizes fill a GPU, and so take the paths that benchmarks take.
        attempt("fuzz-model", "cuda", 6, "--tier", "model"),
        # If this fails too, the cause is this machine's PyTorch or compiler.
        attempt("fuzz-cpu", "cpu", 2),
    )


def known_list(machine: Machine) -> Path:
    """It lies in the build, so that a later job finds it."""
    return machine.build / "libtorch-cuda-known.toml"


def add_drafts(machine: Machine, runner: Runner, *names: str) -> None:
    """Adds those attempts' entries for libtorch:cuda to the list."""
    heading = "# A draft of the known failures of libtorch:cuda.\nversion = 1\n"
    files = [known_list(machine), *(runner.runs / name / DRAFT for name in names)]
    entries = dict.fromkeys(
        entry
        for file in files
        if file.exists()
        for entry in file.read_text().split("\n[[known]]\n")
        if entry.startswith('kernel = "libtorch:cuda"\n')
    )
    text = "\n[[known]]\n".join([heading, *entries])
    known_list(machine).write_text(text)
    runner.keep(known_list(machine).name, text)


def step_libtorch(machine: Machine, runner: Runner) -> None:
    # A run has 18 s to shrink all its failures, so each gets only some of the ops.
    groups = machine.choose(6, 1)
    attempts = [
        Attempt(
            f"libtorch-{i + 1}",
            150,
            fuzz(machine, "libtorch:cuda", 25, 2, "--op", ",".join(machine.ops[i::groups])),
            judges.gives_a_verdict,
        )
        for i in range(groups)
    ]
    runner.run(*attempts)
    known_list(machine).unlink(missing_ok=True)
    add_drafts(machine, runner, *(attempt.name for attempt in attempts))
    runner.say(f"  {known_list(machine).read_text().count('[[known]]')} entries were drafted")


def bench(machine: Machine, runner: Runner, name: str, judge: Judge, *flags: str) -> list[str]:
    """Gives the rows on which libtorch:cuda is wrong in a way that the list lacks."""
    add_drafts(machine, runner)
    command = assay(machine, "bench", "--kernel", "cuda", "--known", known_list(machine), *flags)
    runner.run(Attempt(name, 540, command, judge))
    add_drafts(machine, runner, name)
    reports = runner.runs / name / "assay-out"
    if not (reports / "report.json").exists():
        return []
    pages = sorted(runner.runs.glob("bench-*/assay-out/report.md"))
    runner.keep("bench.md", "\n".join(page.read_text() for page in pages))
    result = json.loads((reports / "report.json").read_text())["bench"]
    for each in result["summaries"]:
        if not each["family"] and not machine.is_rehearsal:
            runner.say(
                f"  {each['kernel']}: {each['geometric_mean']:.2f}x libtorch:cuda over "
                f"{each['rows']} rows, and {each['lowest']:.2f}x on the worst"
            )
    return [
        row["workload"]
        for row in result["rows"]
        for each in row["timings"]
        if (each["kernel"], each["status"]) == ("libtorch:cuda", "peer-fault")
    ]


def gpu_suite(machine: Machine) -> list[str]:
    return ["--suite", "gpu", *machine.choose([], ["--workload", "mean 2048x50257"])]


def step_bench(machine: Machine, runner: Runner) -> None:
    judge = judges.times("cuda", "libtorch:cuda")
    if rows := bench(machine, runner, "bench-gpu", judge, *gpu_suite(machine)):
        # The list now has these faults, so the rows get a speed-up.
        flags = [f"--workload={row}" for row in rows]
        bench(machine, runner, "bench-gpu-again", judges.times("cuda"), "--suite", "gpu", *flags)


def step_compiled(machine: Machine, runner: Runner) -> None:
    # The mock is not PyTorch's GPU, so a rehearsal gets only as far as the refusal.
    name = machine.choose("bench-compiled", "compiled-finds-no-gpu")
    judge = machine.choose(judges.times("cuda", "compiled:cuda"), judges.finds_no_device)
    bench(machine, runner, name, judge, *gpu_suite(machine), "--peer", "compiled:cuda")


def step_large(machine: Machine, runner: Runner) -> None:
    def attempt(name: str, seconds: int, ops: list[str], *flags: str) -> Attempt:
        large = ["--kernel", "cuda", "--tier", "large", "--seed", "1", "--op", ",".join(ops)]
        command = assay(machine, "fuzz", *large, *flags)
        return Attempt(name, seconds, command, judges.passes_past_2_to_31(ops))

    # Each op's 64th case has over 2^31 real elements, and up to 13 GiB. Five fit in 80 GB. On the
    # mock most ops would take minutes. A norm's gradient has no such case, since assay cannot judge
    # it in pieces.
    ops = [op for op in machine.ops if not op.endswith("norm_backward")]
    ops = machine.choose(ops, ["embedding_bag"])
    groups = [group for i in range(5) if (group := ops[i::5])]
    runner.run(
        *(
            attempt(f"large-{i + 1}", 420, group, "--cases", "64", "--shard", "64/64")
            for i, group in enumerate(groups)
        )
    )
    # Alone, because the device must hold the gaps too, which can take 32 GiB.
    runner.run(attempt("large-strides", 120, machine.ops, "--cases", machine.choose("4", "2")))


def step_triton(machine: Machine, runner: Runner) -> None:
    file = KERNELS / "triton_kernels.py"
    op: Words = ["--define", ROOT / "examples/rms_norm.py"]
    op += machine.choose(["--device", "cuda"], ["--interpret"])

    def attempt(name: str, judge: Judge, *flags: str) -> Attempt:
        command = fuzz(machine, f"python:{file}:{name}", 25, 3, *op, *flags)
        return Attempt(f"triton-{name.replace('_', '-')}", 200, command, judge)

    runner.run(
        attempt("right", judges.passes_on(["rms_norm"])),
        attempt("late_eps", judges.catches("value"), "--fail-fast"),
        attempt("overruns", judges.catches("memory"), "--fail-fast"),
    )
    right = f"python:{file}:right"
    timed = Attempt(
        "triton-bench",
        200,
        assay(machine, "bench", "--kernel", right, *op),
        judges.times(right, "libtorch", "compiled"),
    )
    runner.run(machine.choose(timed, Attempt("triton-compiles", 60, [sys.executable, file])))


def step_tensor_cores(machine: Machine, runner: Runner) -> None:
    device = machine.choose("cuda", "toy")

    def attempt(name: str, function: str, judge: Judge, *flags: str) -> Attempt:
        # Libraries take their fast paths only on dense, aligned operands.
        layout = ["--device", device, "--contiguous", "--alignment", "16"]
        kernel = f"python:{KERNELS}/tensor_cores.py:{function}"
        command = fuzz(machine, kernel, 25, 2, *layout, *flags)
        return Attempt(name, 200, command, judge, {"ASSAY_TEST_DEVICE": device})

    product = ["--op", "matmul"]
    tf32 = [*product, "--dtype", "f32", "--where", "m >= 16 and n >= 16 and k >= 8"]
    attention = ["--op", "scaled_dot_product_attention", "--dtype", "f16,bf16"]
    attention += ["--where", "d % 8 == 0"]
    allowed = [*attention, "--allow", "fast-math,rounded-operands"]
    runner.run(
        attempt("cublas", "matmul", judges.passes, *product),
        attempt("cublas-model", "matmul", judges.passes, *product, "--tier", "model"),
        attempt("cublas-tf32", "matmul_in_tf32", judges.passes, *tf32, "--allow", "tf32"),
        # Without this, the one above could pass because no tensor core was used.
        attempt("cublas-tf32-caught", "matmul_in_tf32", judges.catches("value"), *tf32),
        attempt("attention-flash", "flash_attention", judges.passes, *allowed),
        attempt("attention-efficient", "efficient_attention", judges.passes, *allowed),
        attempt("attention-cudnn", "cudnn_attention", judges.passes, *allowed),
        # Its report shows which allowances are needed.
        attempt("attention-unallowed", "flash_attention", judges.gives_a_verdict, *attention),
    )


def step_tests(machine: Machine, runner: Runner) -> None:
    def pytest(name: str, judge: Judge, *arguments: str | Path) -> Attempt:
        flags = ["-q", "-p", "no:cacheprovider", "--junitxml", "junit.xml", *arguments]
        variables = {"ASSAY_BUILD_DIR": str(machine.build)}
        return Attempt(name, 300, [sys.executable, "-m", "pytest", *flags], judge, variables)

    build_plugin(machine, runner, "planted_on_gpu", "tests/device/planted.cu")
    build_plugin(machine, runner, "cuda_softmax_plugin", "examples/softmax_plugin.cu")
    chosen = ["-k", machine.choose("real_gpu", "mock")]
    # As on a GPU that is newer than the build, where the first launch compiles for many seconds.
    only_ptx = machine.choose(
        {"CUDA_FORCE_PTX_JIT": "1", "CUDA_CACHE_DISABLE": "1"}, {"ASSAY_MOCK": "slow-load"}
    )
    few = ["--kernel", "cuda", "--cases", "4", "--tier", "small", "--jobs", "1", "--timeout", "1s"]
    torch_ops = ROOT / "tests/torch/test_cuda.py"
    runner.run(
        pytest("tests-torch", machine.choose(judges.runs_tests, exits_with_0), torch_ops),
        pytest("tests-fuzz", judges.runs_tests, KERNELS / "test_device_fuzz.py", *chosen),
        pytest("tests-bench", judges.runs_tests, KERNELS / "test_device_bench.py", *chosen),
        Attempt("ptx", 300, assay(machine, "fuzz", *few), judges.passes_on(machine.ops), only_ptx),
    )


def step_sanitize(machine: Machine, runner: Runner) -> None:
    own = fuzz(machine, "cuda", 30, 2, "--timeout", "60s")
    if machine.is_rehearsal:
        runner.run(Attempt("without-sanitizer", 300, own, judges.passes_on(machine.ops)))
        return
    build_plugin(machine, runner, "planted_on_gpu", "tests/device/planted.cu")
    sanitizer = ["compute-sanitizer", "--target-processes", "all", "--launch-timeout", "60"]
    sanitizer += ["--max-connections", "100", "--log-file", "sanitizer.log"]
    planted: Words = [machine.assay, "replay", "softmax self=f32[5] dim=0", "--timeout", "60s"]
    planted += ["--kernel", f"plugin:{machine.build}/lib/libplanted_on_gpu.so:reads_after"]
    runner.run(
        *(
            Attempt(tool, 300, [*sanitizer, "--tool", tool, *own], judges.is_clean_on(machine.ops))
            for tool in ("memcheck", "racecheck", "initcheck", "synccheck")
        ),
        # A clean log proves nothing unless the tool sees into assay's forked workers.
        Attempt("memcheck-sees-workers", 100, [*sanitizer, *planted], judges.finds_bad_read),
    )


STEPS = {
    "fuzz": step_fuzz,
    "libtorch": step_libtorch,
    "bench": step_bench,
    "large": step_large,
    "triton": step_triton,
    "tensor-cores": step_tensor_cores,
    "tests": step_tests,
    "sanitize": step_sanitize,
    "compiled": step_compiled,
}
