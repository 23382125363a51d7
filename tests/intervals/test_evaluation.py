"""What an evaluation reports besides intervals, and what the recorder refuses."""

import math

import pytest
import torch
import torch.nn.functional as F
from hard_data import PATTERNS, draw
from probe import (
    PROVED,
    SAMPLED,
    UNPROVEN,
    count_flops,
    derive,
    enclose,
    evaluate,
    record,
    recorder,
)

(X,) = draw("normal", [(4, 6)])
WITHOUT_RULE = {
    "aten::lgamma": lambda x: x.abs().lgamma(),
    "aten::upsample_bilinear2d": lambda x: F.interpolate(x[None, None], (5, 701), mode="bilinear"),
    "aten::linalg_inv_ex": lambda x: (x[:, :4] + torch.eye(4)).inverse(),
}


@pytest.mark.parametrize("op", WITHOUT_RULE)
def test_an_op_without_a_rule_is_named_and_sampled(op):
    evaluation, (result,) = derive(WITHOUT_RULE[op], X)
    (enclosure,) = evaluation.outputs
    assert evaluation.ops_without_rule == [op]
    assert (enclosure.proof == SAMPLED).all() and enclosure.outside(result * 1.01).any()
    assert (enclose(WITHOUT_RULE[op], X, may_sample=False).proof == UNPROVEN).all()
    for pattern in PATTERNS:
        evaluation, (result,) = derive(WITHOUT_RULE[op], *draw(pattern, [(4, 6)]))
        assert not evaluation.outputs[0].outside(result).any(), pattern


def test_an_exact_integer_op_needs_no_rule():
    evaluation, _ = derive(lambda x: torch.bucketize(x, torch.tensor([0.0, 1.0])), X)
    assert not evaluation.ops_without_rule and (evaluation.outputs[0].proof == PROVED).all()


@pytest.mark.parametrize("read", [bool, lambda x: x.tolist(), lambda x: len(x.nonzero())])
def test_a_branch_that_the_interval_leaves_open_proves_nothing(read):
    def reference(x):
        return x * 2 if read(x.sum() > 0) else x

    certain, _ = derive(reference, torch.tensor([0.1, 0.2, 0.3]))
    assert not certain.open_branch and (certain.outputs[0].proof == PROVED).all()
    uncertain, _ = derive(reference, torch.tensor([0.1, 0.2, -0.3]))
    assert "a right kernel may get 0 to 1" in uncertain.open_branch
    assert (uncertain.outputs[0].proof == UNPROVEN).all()


def test_an_open_condition_admits_both_sides():
    x = torch.tensor([0.1, 0.2, -0.3])
    enclosure = enclose(lambda x: torch.where(x.sum() > 0, 100.0, 101.0), x)
    assert (enclosure.low, enclosure.high) == (100, 101)


@pytest.mark.parametrize(
    ("reference", "expected"),
    [
        (lambda x: x * x + x, True),
        (lambda x: F.layer_norm(x, (6,)), True),
        (lambda x: (x.float() * 3).to(x.dtype), False),
        (lambda x: x.relu().T[torch.tensor([1, 0])].abs().amax(0), False),
    ],
)
def test_16_bit_arithmetic_is_noted(reference, expected):
    evaluation, _ = derive(reference, X.bfloat16(), dtype=torch.bfloat16)
    assert evaluation.has_16_bit_arithmetic == expected


NARROW = [torch.bfloat16, torch.float16, torch.float8_e4m3fn, torch.float8_e5m2]


@pytest.mark.parametrize("dtype", NARROW)
def test_a_cast_permits_one_rounding_to_nearest(dtype):
    for seed, pattern in enumerate(PATTERNS):
        x = draw(pattern, [(300,)], seed=seed)[0].clamp(-400, 400)
        inner = enclose(lambda x: (x * 1.1).to(dtype).float(), x)
        assert not inner.outside(x * 1.1).any()
        assert not inner.outside((x * 1.1).to(dtype).float()).any()
        assert not enclose(lambda x: (x * 1.1).to(dtype), x).outside((x * 1.1).to(dtype)).any()
    biased = X * (1 - torch.finfo(dtype).eps / 2)
    assert enclose(lambda x: x.to(dtype), X).outside(biased.to(dtype)).any()


def test_a_cast_to_an_integer_admits_both_neighbours_only_near_a_tie():
    enclosure = enclose(lambda x: (x / 0.1).round().to(torch.int8), torch.tensor([0.25, 0.27]))
    assert (enclosure.low.tolist(), enclosure.high.tolist()) == ([2, 3], [3, 3])


def test_tied_indices_are_all_admitted_but_must_differ():
    x = torch.tensor([[1.0, 5.0, 0.0, 5.0, 5.0], [4.0, 3.0, 2.0, 1.0, 0.0]])
    best = enclose(lambda x: x.argmax(1), x)
    assert [i for i in range(-1, 6) if best.admits(0, i)] == [1, 3, 4] and best.group(0) == -1
    top = enclose(lambda x: x.topk(2)[1], x)
    assert not top.outside(torch.tensor([[4, 1], [0, 1]])).any()
    assert top.outside(torch.tensor([[0, 2], [1, 0]])).all()
    assert [top.group(position) for position in range(4)] == [0, 0, 1, 1]


def test_special_values_are_required_exactly():
    x = torch.tensor([math.nan, math.inf, -math.inf, 0.0])
    enclosure = enclose(lambda x: x * 3 + 1, x)
    assert not enclosure.outside(x * 3 + 1).any() and enclosure.outside(x.roll(1)).all()


def test_writes_through_views_and_strided_inputs_are_followed():
    def reference(x):
        x[1:, ::2].mul_(3)
        return x

    enclosure = evaluate(record(reference, [X]).trace, [X.T.contiguous().T]).outputs[0]
    assert not enclosure.outside(reference(X.clone())).any()
    assert enclosure.outside(X).sum() == 9


@pytest.mark.parametrize("reference", [torch.randn_like, F.dropout, lambda x: x.normal_()])
def test_random_numbers_are_refused(reference):
    with pytest.raises(recorder.DefinitionError, match="Pass the noise in"):
        record(reference, [X])


def test_dropout_that_is_off_is_not_refused():
    assert not enclose(lambda x: F.dropout(x, training=False) * 2, X).outside(X * 2).any()


def test_a_tensor_off_the_cpu_is_refused():
    with pytest.raises(recorder.DefinitionError, match="take the device from an input"):
        record(lambda x: torch.ones(3, device="meta"), [X])


def test_a_trace_that_does_not_fit_is_refused():
    trace = record(torch.exp, [X]).trace
    with pytest.raises(RuntimeError, match="malformed"):
        evaluate(trace[:40], [X])
    with pytest.raises(RuntimeError, match=r"sizes \[4, 6\], but got \[6, 4\]"):
        evaluate(trace, [X.T])
    with pytest.raises(RuntimeError, match="1 inputs, but got 2"):
        evaluate(trace, [X, X])


def test_flops_count_products_twice_and_moves_not_at_all():
    assert count_flops(lambda x: x @ x.T, X) == 2 * 4 * 4 * 6
    assert count_flops(lambda x: (x * 2).sum(1), X) == 2 * 24
    assert count_flops(lambda x: x.T.contiguous().half(), X) == 0
    assert count_flops(F.conv1d, torch.ones(1, 2, 7), torch.ones(3, 2, 3)) == 2 * 15 * 6
