"""assay.nn's norms take the place of PyTorch's."""

import pytest
import torch
from assay.nn.norms import LayerNorm, RMSNorm
from op_samples import CallLog
from torch.testing import assert_close

MODULES = [
    (RMSNorm, {}),
    (RMSNorm, {"eps": 1e-7, "elementwise_affine": False}),
    (LayerNorm, {}),
    (LayerNorm, {"eps": 0.1, "bias": False}),
    (LayerNorm, {"elementwise_affine": False}),
]


def pair(kind, shape, **options):
    """Ours and PyTorch's, with the same random parameters."""
    ours, theirs = kind(shape, **options), getattr(torch.nn, kind.__name__)(shape, **options)
    for parameter in theirs.parameters():
        torch.nn.init.normal_(parameter)
    ours.load_state_dict(theirs.state_dict())
    return ours, theirs


def output_and_gradients(module, x):
    y = module(x)
    return y, *torch.autograd.grad(y.sin().sum(), [x, *module.parameters()])


@pytest.mark.parametrize("shape", [5, (4, 5), (3, 4, 5)], ids=str)
@pytest.mark.parametrize(("kind", "options"), MODULES)
def test_outputs_and_gradients_are_those_of_pytorch(kind, options, shape):
    ours, theirs = pair(kind, shape, dtype=torch.float64, **options)
    x = torch.randn(3, 5, 4, dtype=torch.float64).mT.requires_grad_()
    with CallLog() as log:
        got = output_and_gradients(ours, x)
    assert sum(op.namespace == "assay" for op, _ in log.calls) == 2
    assert_close(got, output_and_gradients(theirs, x), rtol=1e-11, atol=1e-11)
    assert repr(ours) == repr(theirs)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float32, torch.float64])
def test_rms_norm_without_an_eps_takes_that_of_pytorch(dtype):
    ours, theirs = pair(RMSNorm, 8, dtype=dtype)
    # Here the mean square is about as large as eps.
    x = torch.randn(2, 8, dtype=dtype) * (1e-8 if dtype == torch.float64 else 3e-4)
    assert_close(ours(x), theirs(x))


@pytest.mark.filterwarnings("ignore:Mismatch dtype")
@pytest.mark.parametrize("under_autocast", [False, True])
@pytest.mark.parametrize("kind", [RMSNorm, LayerNorm])
def test_a_16_bit_input_meets_f32_parameters(kind, under_autocast):
    ours, theirs = pair(kind, 8)
    x = torch.randn(2, 8, dtype=torch.bfloat16)
    with torch.autocast("cpu", enabled=under_autocast):
        assert_close(ours(x), theirs(x))


@pytest.mark.parametrize("shape", [(), (5,), (5, 4), (2, 20)], ids=str)
def test_an_input_of_another_shape_is_refused(shape):
    with pytest.raises(RuntimeError, match=r"does not end with normalized_shape, \[4, 5\]"):
        LayerNorm((4, 5), elementwise_affine=False)(torch.ones(shape))


@pytest.mark.parametrize("kind", [RMSNorm, LayerNorm])
def test_a_row_that_does_not_fit_the_weight_is_refused(kind):
    with pytest.raises(RuntimeError, match=r"weight.*\[5\].*\[4\]"):
        kind(5)(torch.ones(2, 4))


@pytest.mark.parametrize("kind", [RMSNorm, LayerNorm])
def test_a_parametrised_weight_is_used(kind):
    modules = pair(kind, 8)
    for module in modules:
        torch.nn.utils.parametrize.register_parametrization(module, "weight", torch.nn.Tanh())
    x = torch.randn(2, 8, requires_grad=True)
    assert_close(*(output_and_gradients(module, x) for module in modules))


def test_an_empty_batch_and_a_device_without_kernels():
    assert LayerNorm((4, 5))(torch.ones(0, 4, 5)).shape == (0, 4, 5)
    assert RMSNorm(5, device="meta")(torch.ones(2, 5, device="meta")).is_meta


def test_the_modules_compile_into_one_graph():
    model = torch.nn.Sequential(RMSNorm(5), LayerNorm((4, 5)))
    x = torch.randn(3, 4, 5, requires_grad=True)
    compiled = torch.compile(model, backend="aot_eager", fullgraph=True)
    assert_close(output_and_gradients(compiled, x), output_and_gradients(model, x))
