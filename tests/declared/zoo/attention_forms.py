"""Attention with masks, windows, packed sequences and a paged cache."""

import itertools

import torch
from attention import attention_flash, online, per_query_head, scores
from kit import HALVES, right, tiles, wrong


def flash(logits, q, v, sinks=None):
    """The output and the logsumexp. A query may see no key of a tile."""
    top = torch.full((*logits.shape[:-1], 1), -torch.inf)
    top, exps = (top, 0.0) if sinks is None else (top.clamp(min=sinks.float()[:, None, None]), 1.0)
    values, out = per_query_head(v, q), 0.0
    for t in tiles(v.shape[2]):
        new_top = torch.maximum(top, logits[..., t].amax(-1, keepdim=True))
        shift = new_top.nan_to_num(neginf=0.0)
        weights, decay = torch.exp(logits[..., t] - shift), torch.exp(top - shift)
        exps = exps * decay + weights.sum(-1, keepdim=True)
        out, top = out * decay + weights.to(q.dtype).float() @ values[:, :, t], new_top
    return (out / exps).to(q.dtype), (top + exps.log())[..., 0]


@right("attention")
def attention_capped(q, k, v, scale, causal, softcap):
    logits = scores(q, k, scale / (softcap or 1), causal)
    capped = torch.where(logits == -torch.inf, logits, softcap * logits.tanh())
    return online(capped if softcap else logits, q, v)


@wrong("attention", "caps the scores after the mask, so that hidden keys count again")
def attention_caps_mask(q, k, v, scale, causal, softcap):
    logits = scores(q, k, scale, causal)
    return online(softcap * torch.tanh(logits / softcap) if softcap else logits, q, v)


def plain_scores(query, key, is_causal):
    scale = 1 / torch.tensor(float(query.shape[3])).sqrt()
    return scores(query, key, scale, is_causal, shift=query.shape[2] - key.shape[2])


@right("scaled_dot_product_attention")
def sdpa_flash(query, key, value, is_causal, enable_gqa, attn_mask=None):
    logits = plain_scores(query, key, is_causal)
    return flash(logits if attn_mask is None else logits + attn_mask.float(), query, value)[0]


@wrong("scaled_dot_product_attention", "scales the mask with the scores")
def sdpa_scaled_mask(query, key, value, attn_mask):
    return sdpa_flash(query, key, value, False, False, attn_mask.float() * query.shape[3] ** -0.5)


@right("attention_with_lse")
def attention_with_lse_flash(q, k, v, scale, causal):
    return flash(scores(q, k, scale, causal), q, v)


@wrong("attention_with_lse", "rounds the logsumexp to 16 bits", dtypes=HALVES)
def attention_with_lse_narrow(q, k, v, scale, causal):
    out, lse = attention_with_lse_flash(q, k, v, scale, causal)
    return out, lse.to(q.dtype).float()


@right("sliding_window_attention")
def sliding_window_flash(q, k, v, scale, window, sinks=None):
    logits = scores(q, k, scale, True)
    too_old = torch.ones(logits.shape[2:], dtype=torch.bool).tril(k.shape[2] - q.shape[2] - window)
    return flash(logits.masked_fill(too_old, -torch.inf), q, v, sinks)[0]


@wrong("sliding_window_attention", "sees `window` keys besides the query's own")
def sliding_window_one_more(q, k, v, scale, window, sinks=None):
    return sliding_window_flash(q, k, v, scale, window + 1, sinks)


def attend_sequences(q, k, v, cu_seqlens, scale, causal, key_multiple):
    out = torch.empty_like(q)
    for start, end in itertools.pairwise(cu_seqlens.tolist()):
        if start < end:
            last = end if causal else end + (start - end) % key_multiple
            parts = (x.transpose(0, 1)[None] for x in (q[start:end], k[start:last], v[start:last]))
            out[start:end] = attention_flash(*parts, scale, causal)[0].transpose(0, 1)
    return out


@right("varlen_attention")
def varlen_flash(q, k, v, cu_seqlens, scale, causal):
    return attend_sequences(q, k, v, cu_seqlens, scale, causal, key_multiple=1)


@wrong("varlen_attention", "reads whole tiles of keys, and so into the next sequence")
def varlen_reads_on(q, k, v, cu_seqlens, scale, causal):
    return attend_sequences(q, k, v, cu_seqlens, scale, causal, key_multiple=8)


@right("paged_decode_attention")
def paged_decode_flash(q, k_cache, v_cache, block_table, seq_lens, scale, softcap):
    size, outs = k_cache.shape[1], []
    for query, blocks, length in zip(q, block_table.long(), seq_lens.tolist(), strict=True):
        tokens = torch.arange(length)
        k, v = (
            x[blocks[tokens // size], tokens % size].transpose(0, 1) for x in (k_cache, v_cache)
        )
        outs.append(attention_capped(query[None, :, None], k[None], v[None], scale, False, softcap))
    return torch.cat(outs)[:, :, 0]


@wrong("paged_decode_attention", "reads all of the last block")
def paged_decode_whole_blocks(q, k_cache, v_cache, block_table, seq_lens, scale):
    lengths = seq_lens + -seq_lens % k_cache.shape[1]
    return paged_decode_flash(q, k_cache, v_cache, block_table, lengths, scale, 0.0)


def merge(out_a, lse_a, out_b, lse_b, top):
    a, b = torch.exp(lse_a - top), torch.exp(lse_b - top)
    out = out_a.float() * (a / (a + b))[..., None] + out_b.float() * (b / (a + b))[..., None]
    return out.to(out_a.dtype), top + torch.log(a + b)


@right("merge_attention_states")
def merge_states_by_maximum(out_a, lse_a, out_b, lse_b):
    return merge(out_a, lse_a, out_b, lse_b, torch.maximum(lse_a, lse_b))


@wrong("merge_attention_states", "subtracts the first logsumexp, and not the larger")
def merge_states_by_first(out_a, lse_a, out_b, lse_b):
    return merge(out_a, lse_a, out_b, lse_b, lse_a)


def store_tokens(k, v, k_cache, v_cache, slots):
    blocks, places = slots // k_cache.shape[1], slots % k_cache.shape[1]
    k_cache[blocks, places], v_cache[blocks, places] = k, v


@right("write_kv_cache")
def write_kv_cache_by_blocks(k, v, k_cache, v_cache, slot_mapping):
    tokens = (slot_mapping != -1).nonzero()[:, 0]
    store_tokens(k[tokens], v[tokens], k_cache, v_cache, slot_mapping[tokens])


@wrong("write_kv_cache", "writes a padding token to the last slot")
def write_kv_cache_writes_padding(k, v, k_cache, v_cache, slot_mapping):
    for token in range(len(k)):
        store_tokens(k[token], v[token], k_cache, v_cache, slot_mapping[token])
