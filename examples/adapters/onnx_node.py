"""Runs one ONNX node in ONNX Runtime."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import onnxruntime
from numpy.typing import NDArray
from onnx import helper, numpy_helper
from onnxruntime.capi.onnxruntime_pybind11_state import NotImplemented as NoKernel

Array = NDArray[Any]


def run_node(
    op: str,
    inputs: Sequence[Array | None],
    *,
    outputs: Sequence[str] = ("y",),
    constants: Sequence[int] = (),
    **attributes: Any,
) -> Any:
    """`constants` are the positions of the weights. ONNX Runtime repacks those, as in a model."""
    if any(x is not None and x.dtype.name == "bfloat16" for x in inputs):
        raise NotImplementedError("only NumPy's own floats")
    names = ["" if x is None else f"x{i}" for i, x in enumerate(inputs)]
    given = {name: x for name, x in zip(names, inputs, strict=True) if x is not None}
    weights = [
        numpy_helper.from_array(given.pop(names[i]), names[i]) for i in constants if names[i]
    ]
    domain, _, op = op.rpartition(".")
    graph = helper.make_graph(
        [helper.make_node(op, names, outputs, domain=domain, **attributes)],
        op,
        [
            helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)
            for name, x in given.items()
        ],
        [helper.make_empty_tensor_value_info(name) for name in outputs if name],
        weights,
    )
    opsets = [helper.make_opsetid("", 26), helper.make_opsetid("com.microsoft", 1)]
    model = helper.make_model(graph, opset_imports=opsets, ir_version=13)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    try:
        session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    except NoKernel as error:
        raise NotImplementedError(str(error)) from None
    return session.run(None, given)


def filled(x: Array | None, value: float, size: int, like: Array) -> Array:
    """For an input that is optional in the catalogue, and required in ONNX."""
    return np.full(size, value, like.dtype) if x is None else x


def with_heads_packed(x: Array) -> Array:
    """From [b, h, s, d] to [b, s, h*d]."""
    return x.swapaxes(1, 2).reshape(len(x), x.shape[2], -1)


def with_heads_apart(x: Array, heads: int) -> Array:
    return x.reshape(*x.shape[:2], heads, -1).swapaxes(1, 2)
