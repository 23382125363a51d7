"""Group, instance and batch norm, whose channels are the second dim."""

import torch
from kit import HALVES, right, wrong
from layer_norms import moments, welford_moments


def planes(x):
    """x as f32 [n, c, positions]."""
    return x.float().reshape(*x.shape[:2], -1)


def column(vector):
    return vector.float()[:, None]


def finish(normed, x, weight, bias):
    normed = normed.reshape(planes(x).shape)
    normed = normed if weight is None else normed * column(weight)
    return (normed if bias is None else normed + column(bias)).reshape(x.shape).to(x.dtype)


def standardised(rows, eps, statistics=welford_moments):
    mean, var = statistics(rows)
    return (rows - mean) * torch.rsqrt(var + eps)


def unbiased_moments(rows):
    (mean, var), count = moments(rows), rows.shape[-1]
    return mean, var * count / (count - 1)


@right("group_norm")
def group_norm_welford(x, num_groups, eps, weight=None, bias=None):
    return finish(standardised(x.float().reshape(len(x), num_groups, -1), eps), x, weight, bias)


@wrong("group_norm", "puts channel c in group c % num_groups")
def group_norm_round_robin(x, num_groups, eps, weight=None, bias=None):
    groups = planes(x).unflatten(1, (-1, num_groups)).transpose(1, 2)
    normed = standardised(groups.flatten(2), eps).reshape(groups.shape).transpose(1, 2)
    return finish(normed, x, weight, bias)


@right("instance_norm")
def instance_norm_welford(x, eps, weight=None, bias=None):
    return finish(standardised(planes(x), eps), x, weight, bias)


@wrong("instance_norm", "divides the variance by the count less 1")
def instance_norm_unbiased(x, eps, weight=None, bias=None):
    return finish(standardised(planes(x), eps, unbiased_moments), x, weight, bias)


@right("batch_norm_training")
def batch_norm_training_welford(x, eps, weight=None, bias=None):
    channels = planes(x).transpose(0, 1)
    normed = standardised(channels.flatten(1), eps).reshape(channels.shape).transpose(0, 1)
    return finish(normed, x, weight, bias)


@wrong("batch_norm_training", "averages the samples' variances, and misses how their means differ")
def batch_norm_training_mean_of_variances(x, eps, weight=None, bias=None):
    mean, var = (each.mean(0) for each in moments(planes(x)))
    return finish((planes(x) - mean) * torch.rsqrt(var + eps), x, weight, bias)


@right("batch_norm")
def batch_norm_divide(x, running_mean, running_var, eps, weight=None, bias=None):
    normed = (planes(x) - column(running_mean)) / torch.sqrt(column(running_var) + eps)
    return finish(normed, x, weight, bias)


@right("batch_norm")
def batch_norm_folded_gain(x, running_mean, running_var, weight, bias, eps):
    gain = weight.float() / torch.sqrt(running_var.float() + eps)
    return finish(planes(x) - column(running_mean), x, gain, bias)


@right("batch_norm")
def batch_norm_folded_shift(x, running_mean, running_var, weight, bias, eps):
    gain = weight.float() * torch.rsqrt(running_var.float() + eps)
    return finish(planes(x), x, gain, bias.float() - running_mean.float() * gain)


@wrong("batch_norm", "takes eps as a floor of the variance")
def batch_norm_eps_as_floor(x, running_mean, running_var, weight, bias, eps):
    return batch_norm_divide(x, running_mean, running_var.float().clamp(min=eps), 0, weight, bias)


@wrong("batch_norm", "subtracts the mean in 16 bits", dtypes=HALVES)
def batch_norm_narrow_difference(x, running_mean, running_var, weight, bias, eps):
    centred = (planes(x) - column(running_mean)).to(x.dtype).float()
    return finish(centred * torch.rsqrt(column(running_var) + eps), x, weight, bias)


@wrong("batch_norm", "adds the bias before it multiplies by the weight")
def batch_norm_early_bias(x, running_mean, running_var, weight, bias, eps):
    return batch_norm_divide(x, running_mean, running_var, eps, weight, bias.float() * weight)
