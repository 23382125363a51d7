"""Seeded inputs on which rounding errors are large."""

import torch

PATTERNS = ("normal", "one_signed", "offset", "wide", "tiny", "constant")
DTYPES = (torch.float32, torch.bfloat16, torch.float16)


def draw(pattern, shapes, dtype=torch.float32, seed=0):
    generator = torch.Generator().manual_seed(seed)

    def one(shape):
        x, y = (torch.randn(shape, generator=generator, dtype=torch.float64) for _ in range(2))
        return {
            "normal": x,
            "one_signed": x.abs(),
            "offset": x + 30,
            "wide": x * torch.exp2(3 * y),
            "tiny": x * 1e-4,
            "constant": x.flatten()[:1].sum().expand(shape),
        }[pattern]

    return [one(shape).to(dtype).contiguous() for shape in shapes]
