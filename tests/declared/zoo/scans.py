"""Prefix sums, sums of segments, and a reduction with scratch memory."""

import assay
import torch
import torch.nn.functional as F
from kit import HALVES, accumulate, right, tiled_sum, tiles, without_tail, wrong


@assay.op("x[m, n] -> out[m, n]", bench=[dict(m=256, n=4096)])
def cumsum(x):
    return x.float().cumsum(1).to(x.dtype)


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


def segments_of_rows(x, starts):
    return torch.searchsorted(starts[1:].contiguous(), torch.arange(len(x)), right=True)


@assay.op(
    "x[total, d], starts: offsets(total)[b+1] -> out[b, d]",
    bench=[dict(total=8192, d=64, b=128)],
)
def segment_sum(x, starts):
    return add_rows(x, segments_of_rows(x, starts), len(starts) - 1).to(x.dtype)


def sum_row_tiles(x, starts, dtype):
    segments = segments_of_rows(x, starts)
    parts = (add_rows(x[t], segments[t], len(starts) - 1) for t in tiles(len(x)))
    return accumulate(parts, dtype).to(x.dtype)


@right("segment_sum")
def segment_sum_torch(x, starts):
    return torch.segment_reduce(x.float(), "sum", lengths=starts.diff()).to(x.dtype)


@right("segment_sum")
def segment_sum_tiled(x, starts):
    return sum_row_tiles(x, starts, torch.float32)


@right("segment_sum")
def segment_sum_as_bags(x, starts):
    bags = F.embedding_bag(torch.arange(len(x)), x.float(), starts[:-1].contiguous(), mode="sum")
    return bags.to(x.dtype)


@wrong("segment_sum", "accumulates in 16 bits", dtypes=HALVES)
def segment_sum_narrow(x, starts):
    return sum_row_tiles(x, starts, x.dtype)


@wrong("segment_sum", "subtracts prefix sums, which cancels")
def segment_sum_from_prefixes(x, starts):
    return F.pad(x.float().cumsum(0), (0, 0, 1, 0))[starts].diff(dim=0).to(x.dtype)


@wrong("segment_sum", "gives an empty segment the row at its start")
def segment_sum_never_empty(x, starts):
    first_rows = x[starts[:-1].clamp(max=len(x) - 1)]
    return torch.where(starts.diff()[:, None] == 0, first_rows, segment_sum(x, starts))


@wrong("segment_sum", "gives a segment's first row to the segment before it")
def segment_sum_late_boundary(x, starts):
    segments = torch.searchsorted(starts[1:].contiguous(), torch.arange(len(x)))
    return add_rows(x, segments, len(starts) - 1).to(x.dtype)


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
