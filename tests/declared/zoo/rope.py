"""Embeddings, and RoPE from tables and from positions."""

import torch
from assay.catalogue.embeddings import rope, rope_at
from kit import HALVES, HandWritten, right, tiles, truncate, wrong


def split_pairs(x, interleaved):
    h = x.float()
    return (h[..., 0::2], h[..., 1::2]) if interleaved else h.chunk(2, -1)


def join_pairs(first, second, interleaved):
    if interleaved:
        return torch.stack((first, second), -1).flatten(-2)
    return torch.cat((first, second), -1)


def rotate_half_terms(x, cos, sin, interleaved):
    first, second = split_pairs(x, interleaved)
    c, s = (join_pairs(table, table, interleaved).float() for table in (cos, sin))
    return x.float() * c, join_pairs(-second, first, interleaved) * s


@right("rope")
def rope_rotate_half(x, cos, sin, interleaved):
    return torch.add(*rotate_half_terms(x, cos, sin, interleaved)).to(x.dtype)


@right("rope")
def rope_complex(x, cos, sin, interleaved):
    z = torch.complex(*split_pairs(x, interleaved)) * torch.complex(cos.float(), sin.float())
    return join_pairs(z.real, z.imag, interleaved).to(x.dtype)


@right("rope")
def rope_tiled(x, cos, sin, interleaved):
    blocks = [rope_rotate_half(x[:, :, t], cos[t], sin[t], interleaved) for t in tiles(len(cos))]
    return torch.cat(blocks, 2)


@wrong("rope", "always pairs the two halves")
def rope_never_interleaved(x, cos, sin, interleaved):
    return rope(x, cos, sin, False)


@wrong("rope", "rounds each product to 16 bits", dtypes=HALVES)
def rope_narrow_products(x, cos, sin, interleaved):
    straight, turned = rotate_half_terms(x, cos, sin, interleaved)
    return straight.to(x.dtype) + turned.to(x.dtype)


@wrong("rope", "computes the second of a pair from the first's new value")
def rope_overwrites_first(x, cos, sin, interleaved):
    first, second = split_pairs(x, interleaved)
    first = first * cos.float() - second * sin.float()
    return join_pairs(first, second * cos.float() + first * sin.float(), interleaved).to(x.dtype)


@wrong("rope", "wraps positions at 64")
def rope_wrapped_positions(x, cos, sin, interleaved):
    rows = torch.arange(len(cos)) % 64
    return rope(x, cos[rows], sin[rows], interleaved)


def with_backward(x, cos, sin, interleaved, direction):
    def backward(dy, x, cos, sin):
        (x1, x2), (g1, g2) = split_pairs(x, interleaved), split_pairs(dy, interleaved)
        dx = rope(dy, cos, direction * sin, interleaved)
        return dx, (g1 * x1 + g2 * x2).sum((0, 1)), (g2 * x1 - g1 * x2).sum((0, 1))

    return HandWritten.apply(lambda *inputs: rope(*inputs, interleaved), backward, x, cos, sin)


@right("rope", grad=True)
def rope_autograd(x, cos, sin, interleaved):
    return with_backward(x, cos, sin, interleaved, direction=-1)


@wrong("rope", "rotates the gradient forwards instead of back", grad=True)
def rope_autograd_same_direction(x, cos, sin, interleaved):
    return with_backward(x, cos, sin, interleaved, direction=1)


def exponents(x):
    pairs = x.shape[-1] // 2
    return torch.arange(pairs, dtype=torch.float32) / pairs


def rotate(x, angles):
    return rope(x, angles.cos(), angles.sin(), False)


@right("rope_at")
def rope_at_inverse_frequencies(x, positions, base):
    return rotate(x, torch.outer(positions.float(), 1 / base ** exponents(x)))


@right("rope_at")
def rope_at_polar(x, positions, base):
    angles = positions.float()[:, None] * base ** -exponents(x)
    turn = torch.polar(torch.ones_like(angles), angles)
    return rope_complex(x, turn.real, turn.imag, False)


@wrong("rope_at", "rounds the positions to 16 bits", dtypes=HALVES)
def rope_at_narrow_positions(x, positions, base):
    return rope_at(x, positions.to(x.dtype).float(), base, False)


@wrong("rope_at", "rounds the frequencies to 16 bits", dtypes=HALVES)
def rope_at_narrow_frequencies(x, positions, base):
    return rotate(x, positions.float()[:, None] * (base ** -exponents(x)).to(x.dtype).float())


@wrong("rope_at", "ignores the base")
def rope_at_fixed_base(x, positions, base):
    return rope_at(x, positions, 1e4, False)


@wrong("rope_at", "truncates the result instead of rounding it", dtypes=HALVES)
def rope_at_truncated(x, positions, base):
    return truncate(rope_at(x.float(), positions, base, False), x.dtype)


@right("apply_rotary_pos_emb")
def rotary_pos_emb_narrow(q, k, cos, sin):
    def turn(x):
        first, second = x.chunk(2, -1)
        return x * cos[:, None] + torch.cat((-second, first), -1) * sin[:, None]

    return turn(q), turn(k)


@wrong("apply_rotary_pos_emb", "uses the first sample's tables for all")
def rotary_pos_emb_shared_tables(q, k, cos, sin):
    return rotary_pos_emb_narrow(q, k, cos[:1], sin[:1])


def rotate_heads(positions, tensors, head_size, cache, is_neox):
    r = cache.shape[1] // 2
    cos, sin = cache[positions, :r], cache[positions, r:]
    for x in tensors:
        heads = x.unflatten(1, (-1, head_size)).transpose(0, 1)[..., : 2 * r]
        heads.copy_(rope_rotate_half(heads, cos, sin, not is_neox))


@right("rotary_embedding")
def rotary_embedding_fused(positions, query, key, head_size, cos_sin_cache, is_neox):
    rotate_heads(positions, (query, key), head_size, cos_sin_cache, is_neox)


@wrong("rotary_embedding", "rotates only the first head of the key")
def rotary_embedding_one_key_head(positions, query, key, head_size, cos_sin_cache, is_neox):
    rotate_heads(positions, (query, key[:, :head_size]), head_size, cos_sin_cache, is_neox)


@right("embedding")
def embedding_select(x, weight):
    return weight.index_select(0, x.flatten()).reshape(*x.shape, -1)


@wrong("embedding", "takes row 0 for padding")
def embedding_skips_zero(x, weight):
    return embedding_select(x, weight).masked_fill(x[..., None] == 0, 0)
