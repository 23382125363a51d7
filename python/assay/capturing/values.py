"""Value patterns for a case's tensors. Those of integers resemble what the model passed."""

from __future__ import annotations

import math

import torch
from torch import Tensor

from .schema import Inexpressible, Parameter, Positions

MOST_SAMPLES = 1 << 16
MOST_LITERALS = 32
ALPHAS = (1.01, 1.05, 1.1, 1.15, 1.2, 1.3, 1.4, 1.6, 2, 2.5, 3, 5)
# Larger tensors repeat, which fills them quickly. The period is a prime, so that rows differ.
MOST_DRAWN, PERIOD = 1 << 24, 262147


def elements(tensor: Tensor) -> Tensor | None:
    """None if there are none to read, as on the meta device or in a fake tensor."""
    is_wrapper = torch._C._dispatch_keys(tensor).has(torch.DispatchKey.Python)
    if tensor.numel() == 0 or tensor.is_meta or is_wrapper:
        return None
    return tensor.detach().cpu().flatten().long()


def reuse(rows: Tensor) -> tuple[int, int]:
    """The number of distinct rows, and how often the hottest is looked up."""
    counts = torch.unique(rows.long(), return_counts=True)[1]
    return len(counts), int(counts.max())


def nearest_distribution(rows: Tensor, limit: int, seed: int) -> str:
    """Draws from each pattern as docs/cases.md defines it, and takes the one nearest in reuse."""
    rows = rows[:MOST_SAMPLES]
    distinct, hottest = reuse(rows)
    # Its own generator, so that the model's random numbers stay as they are.
    generator = torch.Generator().manual_seed(0)
    unit = torch.rand(len(rows), dtype=torch.float64, device="cpu", generator=generator)
    uniform = unit * limit
    expected = reuse(uniform)[0]
    if distinct >= expected - max(0.05 * expected, math.sqrt(expected)):
        return f"index({seed})"
    drawn = {f"index({seed})": uniform}
    for few in (distinct, int(rows.max()) + 1):
        drawn[f"first({seed},{few})"] = unit * few
    for alpha in ALPHAS:
        tail = (limit + 1) ** (1 - alpha)
        drawn[f"zipf({seed},{alpha})"] = (1 - unit * (1 - tail)) ** (1 / (1 - alpha))

    def distance(pattern: str) -> float:
        count, top = reuse(drawn[pattern])
        return abs(math.log(count / distinct)) + abs(math.log(top / hottest)) / 4

    return min(drawn, key=distance)


def index_values(name: str, tensor: Tensor, positions: Positions | None, seed: int) -> str:
    every = elements(tensor)
    if every is None or positions is None or not len(every := every[positions.part]):
        return f"index({seed})"
    limit, padding = positions.limit, positions.padding
    rows = every if padding is None else every[every != padding]
    if len(rows) == 0:
        return f"const({padding})"
    if not 0 <= int(rows.min()) <= int(rows.max()) < limit:
        raise Inexpressible(f"{name} holds values that are no indices below {limit}")
    is_walk = len(rows) > 2 and bool((rows.diff() == 1).all())
    pattern = "walk(1)" if is_walk else nearest_distribution(rows, limit, seed)
    if len(rows) < len(every):
        pattern += f":sprinkle({seed + 100},{1 - len(rows) / len(every):.2g},{padding})"
    return pattern


def offset_values(name: str, tensor: Tensor, positions: Positions, seed: int) -> str:
    if (offsets := elements(tensor)) is None:
        return "even"
    ends = offsets
    if positions.is_open and offsets[-1] < positions.limit:
        ends = torch.cat([offsets, offsets.new_tensor([positions.limit])])
    lengths = ends.diff().double()
    if ends[0] != 0 or ends[-1] != positions.limit or bool((lengths < 0).any()):
        raise Inexpressible(f"{name} does not rise from 0 to {positions.limit}")
    if bool((lengths == lengths[:1]).all()):
        return "even"
    if len(offsets) <= MOST_LITERALS:
        return str(offsets.tolist()).replace(" ", "")
    filled = lengths[lengths > 0]
    # Lengths that go as u^k have a squared coefficient of variation of k^2 / (2k + 1).
    spread = float(filled.var(correction=0) / filled.mean() ** 2)
    skew = min(round(spread + math.sqrt(spread**2 + spread)), 64)
    return f"ragged({seed},{1 - len(filled) / len(lengths):.2g},{skew})"


def integer_values(parameter: Parameter, tensor: Tensor, seed: int) -> str:
    seen = elements(tensor)
    if tensor.dtype == torch.bool:
        return f"sprinkle({seed},{0.5 if seen is None else float(seen.double().mean()):.2g},1)"
    possible = torch.iinfo(tensor.dtype)
    least = 1 if parameter.content == "positive" else possible.min
    low, high = parameter.bounds or (max(least, -(2**52)), min(possible.max, 2**52))
    if seen is not None:
        ends = (int(seen.min()), int(seen.max()))
    else:
        ends = (int(low), int(high)) if parameter.bounds else (-1000, 1000)
    first, last = (int(min(max(end, low), high)) for end in ends)
    return f"ints({seed},{first},{last})"


def quantized_values(tensor: Tensor, seed: int) -> str:
    """Random codes, and a scale and a bias of usual sizes, whether those are f32 or f16."""
    size = tensor.shape[1]
    tops = [(size - 5, 0x3C), (size - 3, 0x30), (size - 1, 0xBF)]
    masks = "".join(f":mask({size},{at},{at + 1},{byte})" for at, byte in tops)
    return f"bits({seed}){masks}" + (f":tile({4099 * size})" if tensor.numel() > MOST_DRAWN else "")


def is_derived(parameter: Parameter) -> bool:
    return parameter.content in ("hook", "probabilities", "result")


def values_of(parameter: Parameter, tensor: Tensor, positions: Positions | None, seed: int) -> str:
    name, content = parameter.name, parameter.content
    if content == "index":
        return index_values(name, tensor, positions, seed)
    if content == "offsets" and positions:
        return offset_values(name, tensor, positions, seed)
    if content == "codes":
        return quantized_values(tensor, seed)
    if content == "hook":
        # A hook takes its seed from the first value.
        return f"const({seed % 128}):forward"
    if not tensor.is_floating_point():
        is_saved = content == "result"
        return f"index({seed}):forward" if is_saved else integer_values(parameter, tensor, seed)
    bounds = {"positive": (0.25, 2), "probabilities": (0, 1)}.get(content, parameter.bounds)
    pattern = f"uniform({seed},{bounds[0]},{bounds[1]})" if bounds else f"normal({seed},0,1)"
    if tensor.numel() > MOST_DRAWN:
        pattern += f":tile({PERIOD})"
    return f"{pattern}:forward" if is_derived(parameter) else pattern
