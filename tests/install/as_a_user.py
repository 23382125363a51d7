"""scripts/test-install copies this file out, and runs it where pip has installed the wheel."""

import importlib.metadata
import os
import re
import subprocess
import sys
from pathlib import Path

import assay
import pytest
import torch


def softmax(self, dim):
    return torch.softmax(self, dim)


def naive_softmax(self, dim):
    return self.exp() / self.exp().sum(dim, keepdim=True)


def test_the_package_and_its_plug_in_are_the_wheels(pytestconfig):
    package = Path(assay.__file__).parent
    assert package.is_relative_to(sys.prefix) and (package / "py.typed").exists()
    assert pytestconfig.pluginmanager.has_plugin("assay")
    assert not any("torch" in need for need in importlib.metadata.requires("assay-kernels"))
    assert list(package.glob("_native/licences/cli11-*/*"))


def test_a_right_kernel_passes():
    assay.check(softmax, op="softmax", dtypes=["f32"], tier="small", cases=50, seed=1)


def test_a_wrong_kernel_fails():
    with pytest.raises(assay.Failure, match=r"softmax self=f32\["):
        assay.replay("softmax self=f32[2]:[0,100] dim=0", naive_softmax)


def test_an_op_and_its_gradient():
    import assay.torch_ops  # noqa: F401

    x = torch.randn(3, 5, requires_grad=True)
    ours, theirs = torch.ops.assay.softmax(x, 1), torch.softmax(x, 1)
    torch.testing.assert_close(ours, theirs)
    torch.testing.assert_close(*(torch.autograd.grad(y[0, 0], x) for y in (ours, theirs)))


def test_our_libtorch_stays_out_of_this_process():
    assay.replay("softmax self=f32[2]:[0,100] dim=0", softmax)
    files = set(re.findall(r"/.*", Path("/proc/self/maps").read_text()))
    (libtorch,) = (file for file in files if file.endswith("/libtorch_cpu.so"))
    assert Path(libtorch).is_relative_to(sys.prefix)
    assert "LD_LIBRARY_PATH" not in os.environ


def test_missing_certificates_are_named(tmp_path):
    """Only pip's build of py-rattler refuses to start without them."""
    environment = os.environ | {"SSL_CERT_FILE": os.devnull, "SSL_CERT_DIR": ""}
    command = ["assay", "fetch", "--to", tmp_path]
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert done.returncode == 2 and "CA certificates" in done.stderr
