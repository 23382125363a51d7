"""Scans, sums of segments, and a reduction with scratch memory."""

import math

import assay
import torch
import torch.nn.functional as F
from assay.catalogue.scans import segment_sum
from kit import HALVES, accumulate, right, tiled_sum, tiles, without_tail, wrong


def scan_with_carry(x, carry_dtype):
    carry, blocks = 0.0, []
    for t in tiles(x.shape[1]):
        blocks.append(x[:, t].float().cumsum(1) + carry)
        carry = blocks[-1][:, -1:].to(carry_dtype).float()
    return torch.cat(blocks, 1).to(x.dtype)


def scan_by_doubling(x, steps):
    h = x.float().clone()
    for step in range(steps):
        h[:, 1 << step :] = h[:, 1 << step :] + h[:, : -(1 << step)]
    return h.to(x.dtype)


@right("cumsum")
def cumsum_torch(x):
    return x.cumsum(1)


@right("cumsum")
def cumsum_carried(x):
    return scan_with_carry(x, torch.float32)


@right("cumsum")
def cumsum_doubling(x):
    return scan_by_doubling(x, (x.shape[1] - 1).bit_length())


@wrong("cumsum", "carries the total between tiles in 16 bits", dtypes=HALVES)
def cumsum_narrow_carry(x):
    return scan_with_carry(x, x.dtype)


@wrong("cumsum", "takes one step too few unless n is a power of two")
def cumsum_missing_step(x):
    return scan_by_doubling(x, x.shape[1].bit_length() - 1)


@wrong("cumsum", "carries only the previous tile's own sum")
def cumsum_short_carry(x):
    carry, blocks = 0.0, []
    for t in tiles(x.shape[1]):
        local = x[:, t].float().cumsum(1)
        blocks.append(local + carry)
        carry = local[:, -1:]
    return torch.cat(blocks, 1).to(x.dtype)


@wrong("cumsum", "subtracts suffix sums from the total, which cancels")
def cumsum_from_suffixes(x):
    suffixes = x.float().flip(1).cumsum(1).flip(1)
    return (suffixes[:, :1] - suffixes + x.float()).to(x.dtype)


def add_rows(x, segments, count):
    return torch.zeros(count, x.shape[1]).index_add(0, segments, x.float())


def segments_of_rows(x, offsets):
    return torch.searchsorted(offsets[1:].contiguous(), torch.arange(len(x)), right=True)


def sum_row_tiles(x, offsets, dtype):
    segments = segments_of_rows(x, offsets)
    parts = (add_rows(x[t], segments[t], len(offsets) - 1) for t in tiles(len(x)))
    return accumulate(parts, dtype).to(x.dtype)


@right("segment_sum")
def segment_sum_torch(x, offsets):
    return torch.segment_reduce(x.float(), "sum", lengths=offsets.diff()).to(x.dtype)


@right("segment_sum")
def segment_sum_tiled(x, offsets):
    return sum_row_tiles(x, offsets, torch.float32)


@right("segment_sum")
def segment_sum_as_bags(x, offsets):
    bags = F.embedding_bag(torch.arange(len(x)), x.float(), offsets[:-1].contiguous(), mode="sum")
    return bags.to(x.dtype)


@wrong("segment_sum", "accumulates in 16 bits", dtypes=HALVES)
def segment_sum_narrow(x, offsets):
    return sum_row_tiles(x, offsets, x.dtype)


@wrong("segment_sum", "subtracts prefix sums, which cancels")
def segment_sum_from_prefixes(x, offsets):
    return F.pad(x.float().cumsum(0), (0, 0, 1, 0))[offsets].diff(dim=0).to(x.dtype)


@wrong("segment_sum", "gives an empty segment the row at its start")
def segment_sum_never_empty(x, offsets):
    first_rows = x[offsets[:-1].clamp(max=len(x) - 1)]
    return torch.where(offsets.diff()[:, None] == 0, first_rows, segment_sum(x, offsets))


@wrong("segment_sum", "gives a segment's first row to the segment before it")
def segment_sum_late_boundary(x, offsets):
    segments = torch.searchsorted(offsets[1:].contiguous(), torch.arange(len(x)))
    return add_rows(x, segments, len(offsets) - 1).to(x.dtype)


@assay.op("x[m, n], tmp: f32 scratch[m] -> norm[]", bench=[dict(m=256, n=4096)])
def total_norm(x, tmp):
    return x.float().square().sum().sqrt().to(x.dtype)


@right("total_norm")
def total_norm_two_stages(x, tmp):
    tmp.copy_(x.float().square().sum(1))
    return tmp.sum().sqrt().to(x.dtype)


@right("total_norm")
def total_norm_tiled(x, tmp):
    tmp.zero_()
    for t in tiles(x.shape[1]):
        tmp += x[:, t].float().square().sum(1)
    return tiled_sum(tmp)[0].sqrt().to(x.dtype)


@right("total_norm")
def total_norm_torch(x, tmp):
    return torch.linalg.vector_norm(x.float()).to(x.dtype)


@wrong("total_norm", "assumes that the scratch memory starts as zeros")
def total_norm_dirty_scratch(x, tmp):
    return tmp.add_(x.float().square().sum(1)).sum().sqrt().to(x.dtype)


@wrong("total_norm", "squares in 16 bits", dtypes=HALVES)
def total_norm_narrow_squares(x, tmp):
    return x.square().float().sum().sqrt().to(x.dtype)


@wrong("total_norm", "leaves out the last partial tile of rows")
def total_norm_lost_rows(x, tmp):
    return total_norm(x[: without_tail(len(x))], tmp)


def doubling(h, dim, combine):
    """A parallel scan, in which each step joins elements twice as far apart."""
    h = h.movedim(dim, 0)
    for step in range((len(h) - 1).bit_length()):
        h = torch.cat((h[: 1 << step], combine(h[: -(1 << step)], h[1 << step :])))
    return h.movedim(0, dim)


@right("cumsum")
def cumsum_either_dim(x, dim):
    return doubling(x.float(), dim, torch.add).to(x.dtype, copy=True)


@right("cumprod")
def cumprod_doubling(x, dim):
    return doubling(x.float(), dim, torch.mul).to(x.dtype, copy=True)


@wrong("cumprod", "keeps its partial products in 16 bits", dtypes=HALVES)
def cumprod_narrow(x, dim):
    return doubling(x, dim, torch.mul).clone()


@right("logcumsumexp")
def logcumsumexp_doubling(x, dim):
    return doubling(x.float(), dim, torch.logaddexp).to(x.dtype, copy=True)


@wrong("logcumsumexp", "subtracts the whole row's maximum, so that early sums underflow")
def logcumsumexp_one_maximum(x, dim):
    top = x.float().amax(dim, keepdim=True)
    return ((x.float() - top).exp().cumsum(dim).log() + top).to(x.dtype)


def recur(h, decay, initial=None):
    """A parallel scan along dim 1, of pairs of a factor and a term."""

    def join(earlier, later):
        factor = later[..., :1]
        return torch.cat(
            (earlier[..., :1] * factor, earlier[..., 1:] * factor + later[..., 1:]), -1
        )

    factors, terms = doubling(torch.stack((decay, h), -1), 1, join).unbind(-1)
    return terms if initial is None else factors * initial.float()[:, None] + terms


@right("linear_recurrence")
def linear_recurrence_parallel(x, decay, initial=None):
    return recur(x.float(), decay.float(), initial).to(x.dtype)


@wrong("linear_recurrence", "carries the state between tiles in 16 bits", dtypes=HALVES)
def linear_recurrence_narrow_carry(x, decay, initial=None):
    blocks = []
    for t in tiles(x.shape[1]):
        blocks.append(linear_recurrence_parallel(x[:, t], decay[:, t], initial))
        initial = blocks[-1][:, -1]
    return torch.cat(blocks, 1)


@right("selective_scan")
def selective_scan_parallel(u, delta, A, B, C, D=None, z=None):
    u32, step = u.float().mT[..., None], delta.float().mT[..., None]
    decay = torch.exp2(step * (A * math.log2(math.e)))
    states = recur(u32 * (step * B.float().mT[:, :, None]), decay)
    out = torch.einsum("bsdn,bns->bds", states, C.float())
    out = out if D is None else out + u.float() * D[:, None]
    return (out if z is None else out * z.float() * torch.sigmoid(z.float())).to(u.dtype)


@wrong("selective_scan", "adds D * u after the gate")
def selective_scan_late_skip(u, delta, A, B, C, D, z):
    gated = selective_scan_parallel(u.float(), delta, A, B, C, z=z)
    return (gated + u.float() * D[:, None]).to(u.dtype)
