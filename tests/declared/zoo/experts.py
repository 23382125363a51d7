"""Routing, and the other steps of a mixture of experts."""

import torch
from gated import silu_and_mul_rounded_activation
from kit import HALVES, accumulate, right, tiled_matmul, wrong
from selection import top_k_first_of_ties, top_k_last_of_ties


@right("topk_softmax")
def topk_softmax_from_logits(x, k, renormalize):
    best, indices = top_k_last_of_ties(x.float(), k)
    exps = torch.exp((best if renormalize else x.float()) - best[:, :1])
    return torch.exp(best - best[:, :1]) / exps.sum(1, keepdim=True), indices.int()


@wrong("topk_softmax", "rounds the probabilities to 16 bits", dtypes=HALVES)
def topk_softmax_narrow(x, k, renormalize):
    weights, indices = x.softmax(1).float().topk(k)
    return weights / (weights.sum(1, keepdim=True) if renormalize else 1), indices.int()


def route(x, bias, k, num_groups, topk_groups, renormalize, closed_score):
    scores = 1 / (1 + torch.exp(-x.float()))
    biased = (scores + bias).unflatten(1, (num_groups, -1))
    best_two = biased.sort(2).values[..., -2:].sum(2)
    groups = top_k_first_of_ties(best_two, topk_groups)[1]
    is_open = (groups[:, None] == torch.arange(num_groups)[:, None]).any(2, keepdim=True)
    indices = top_k_last_of_ties(torch.where(is_open, biased, closed_score).flatten(1), k)[1]
    weights = scores.gather(1, indices)
    return weights * (1 / weights.sum(1, keepdim=True) if renormalize else 1), indices.int()


@right("grouped_topk")
def grouped_topk_sorted(x, bias, k, num_groups, topk_groups, renormalize):
    return route(x, bias, k, num_groups, topk_groups, renormalize, -torch.inf)


@wrong("grouped_topk", "gives closed groups the score 0, which beats a negative one")
def grouped_topk_masks_with_zero(x, bias, k, num_groups, topk_groups, renormalize):
    return route(x, bias, k, num_groups, topk_groups, renormalize, 0.0)


def permute(x, indices, num_experts, order):
    offsets = torch.searchsorted(indices.flatten()[order], torch.arange(num_experts + 1))
    return x.repeat_interleave(indices.shape[1], 0)[order], offsets.int()


@right("moe_permute")
def moe_permute_stable_sort(x, indices, num_experts):
    return permute(x, indices, num_experts, indices.flatten().argsort(stable=True))


@wrong("moe_permute", "fills each expert's rows from the end")
def moe_permute_reversed(x, indices, num_experts):
    order = indices.flatten().argsort(descending=True, stable=True).flip(0)
    return permute(x, indices, num_experts, order)


def combine(x, weights, dtype):
    return accumulate((x.float() * weights[..., None]).unbind(1), dtype).to(x.dtype)


@right("moe_combine")
def moe_combine_in_order(x, weights):
    return combine(x, weights, torch.float32)


@wrong("moe_combine", "accumulates in 16 bits", dtypes=HALVES)
def moe_combine_narrow_sum(x, weights):
    return combine(x, weights, x.dtype)


def run_experts(x, w1, w2, indices, before, after):
    """Each token's input is scaled by `before`, and its output by `after`."""
    outs = x.new_empty(*indices.shape, x.shape[1])
    inputs = x.float()[:, None] * before[..., None]
    for expert in indices.unique():
        chosen = indices == expert
        hidden = tiled_matmul(inputs[chosen], w1[expert].T).to(x.dtype)
        out = tiled_matmul(silu_and_mul_rounded_activation(hidden), w2[expert].T)
        outs[chosen] = (out * after[chosen][:, None]).to(x.dtype)
    return outs.float().sum(1).to(x.dtype)


@right("fused_moe")
def fused_moe_three_steps(x, w1, w2, weights, indices):
    return run_experts(x, w1, w2, indices, torch.ones_like(weights), weights)


@wrong("fused_moe", "weights an expert's input, and not its output")
def fused_moe_early_weights(x, w1, w2, weights, indices):
    return run_experts(x, w1, w2, indices, weights, torch.ones_like(weights))
