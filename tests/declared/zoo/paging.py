"""Reads and writes of a paged cache. Hooks make the tables, whose entries must all differ."""

import assay
import torch
from kit import right, tiles, without_tail, wrong


def block_table(blocks, b, pages):
    return torch.randperm(blocks, dtype=torch.int32)[: b * pages].reshape(b, pages)


@assay.op(
    "cache[blocks, size, d], table: i32 index(blocks)[b, pages] -> out[b, pages*size, d]",
    where="b*pages <= blocks",
    make={"table": block_table},
    bench=[dict(blocks=512, size=16, d=128, b=8, pages=32)],
)
def paged_gather(cache, table):
    return cache.float()[table.long()].flatten(1, 2).to(cache.dtype)


@right("paged_gather")
def paged_gather_blocks(cache, table):
    return cache.index_select(0, table.flatten()).reshape(len(table), -1, cache.shape[2])


@right("paged_gather")
def paged_gather_tokens(cache, table):
    size = cache.shape[1]
    tokens = torch.arange(table.shape[1] * size)
    return cache.flatten(0, 1)[table[:, tokens // size].long() * size + tokens % size]


@wrong("paged_gather", "takes block 0 for padding")
def paged_gather_skips_zero(cache, table):
    return torch.where(table[..., None, None] > 0, cache[table.long()], 0).flatten(1, 2)


@wrong("paged_gather", "reads each sequence's blocks in rising order")
def paged_gather_sorted(cache, table):
    return paged_gather(cache, table.sort(1).values)


@wrong("paged_gather", "assumes that the block size is a power of two")
def paged_gather_masks_offset(cache, table):
    size = cache.shape[1]
    return paged_gather(cache[:, torch.arange(size) & (size - 1)], table)


def distinct_slots(capacity, m):
    return torch.randperm(capacity)[:m]


@assay.op(
    "cache[capacity, d]!, rows[m, d], slots: index(capacity)[m]",
    where="m <= capacity",
    make={"slots": distinct_slots},
    bench=[dict(capacity=4096, m=256, d=256)],
)
def cache_write(cache, rows, slots):
    cache[slots] = rows


@right("cache_write")
def cache_write_tiled(cache, rows, slots):
    for t in tiles(len(rows)):
        cache.index_copy_(0, slots[t], rows[t])


@right("cache_write")
def cache_write_scatter(cache, rows, slots):
    cache.scatter_(0, slots[:, None].expand(rows.shape), rows)


@wrong("cache_write", "adds to what the slots held")
def cache_write_adds(cache, rows, slots):
    cache[slots] += rows


@wrong("cache_write", "takes slot 0 for padding")
def cache_write_skips_zero(cache, rows, slots):
    cache[slots[slots > 0]] = rows[slots > 0]


@wrong("cache_write", "skips the last partial tile of each row")
def cache_write_lost_tail(cache, rows, slots):
    end = without_tail(rows.shape[1])
    cache[slots, :end] = rows[:, :end]
