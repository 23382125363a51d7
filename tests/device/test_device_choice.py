"""Which device is used, and what is said where there is none."""

import pytest
from device_support import GPU, MOCK, needs_cuda
from support import BUILD

pytestmark = needs_cuda

EXAMPLE = f"plugin:{BUILD}/lib/libcuda_softmax_plugin.so"
TWO_DEVICES = f"plugin:{BUILD}/lib/libtwo_devices.so"


@pytest.mark.parametrize("command", ["fuzz", "bench"])
@pytest.mark.parametrize("kernel", ["cuda", EXAMPLE], ids=["own", "example"])
def test_the_real_runtime_without_a_gpu_gives_the_reason(tmp_path, command, kernel):
    done = GPU.run(tmp_path, command, "--kernel", kernel, status=2, CUDA_VISIBLE_DEVICES="")
    assert "no GPU can be used: cudaGetDeviceCount gave cudaError" in done.stderr
    assert ("cuda-sim" in done.stderr) == ("cannot time" in done.stderr) == (kernel == "cuda")


def test_libtorch_has_only_one_other_device(tmp_path):
    assert "cuda" in GPU.run(tmp_path, "fuzz", "--kernel", "libtorch:gpu", status=2).stderr


@pytest.mark.parametrize(("mock", "ending"), [("", "Mock GPU (sm_90)"), ("no-gpu", "no GPU")])
def test_version_names_the_gpu(tmp_path, mock, ending):
    version = MOCK.run(tmp_path, "--version", mock=mock).stdout
    assert ", CUDA 1" in version and version.endswith(f", {ending}\n")


@pytest.mark.parametrize(
    ("mock", "chosen"), [("", "cuda"), ("no-gpu", "cuda-sim"), ("old-gpu", "cuda-sim")]
)
def test_a_default_run_takes_the_gpu_or_else_the_simulator(tmp_path, mock, chosen):
    result = MOCK.fuzz(tmp_path, "--op", "sum", "--cases", "3", mock=mock)
    assert {t["kernel"] for t in result["tallies"] if t["kernel"].startswith("cuda")} == {chosen}


def test_an_old_gpu_runs_only_plugins(tmp_path):
    done = MOCK.run(tmp_path, "fuzz", "--kernel", "cuda", mock="old-gpu", status=2)
    assert "need sm_80 or later, and Mock GPU is sm_70" in done.stderr
    MOCK.fuzz(tmp_path, "--kernel", MOCK.planted("right"), "--cases", "30", mock="old-gpu")


@pytest.mark.parametrize(
    ("selection", "variables", "message"),
    [
        ("", {"SECOND_DEVICE": "10"}, "its device is 10, but must be kDLCPU or kDLCUDA"),
        ("", {"SECOND_DEVICE": "2"}, "shares its name with a kernel for another device"),
        ("", {"SECOND_DEVICE": "2", "SECOND_NAME": "b"}, ":b is a CUDA kernel, but no GPU"),
        (":first", {"SECOND_DEVICE": "2", "SECOND_NAME": "b"}, "declined"),
    ],
)
def test_a_plugin_for_two_devices(tmp_path, selection, variables, message):
    flags = ["replay", "sum self=f32[1]", "--kernel", TWO_DEVICES + selection]
    done = MOCK.run(tmp_path, *flags, mock="no-gpu", status=2, **variables)
    assert message in done.stdout + done.stderr
