"""Says what a model did that is near the op, but gave no row."""

from __future__ import annotations

import difflib
from collections import Counter
from collections.abc import Iterator, Sequence

from .suite import calls_text
from .watching import Watcher

MOST_NAMED = 6


def letters(name: str) -> str:
    return name.rpartition("::")[2].replace("_", "").lower()


def is_near(name: str, wanted: str) -> bool:
    shorter, longer = sorted([letters(name), letters(wanted)], key=len)
    return (len(shorter) > 2 and shorter in longer) or (
        difflib.SequenceMatcher(None, shorter, longer).ratio() > 0.65
    )


def listed(counts: Counter[str]) -> str:
    return ", ".join(f"{name} ({calls_text(n)})" for name, n in counts.most_common(MOST_NAMED))


def hidden_calls(watcher: Watcher, op: str, fused_into: Sequence[str]) -> Iterator[str]:
    for name in fused_into:
        if count := watcher.torch_functions[f"aten::{name}"] or watcher.python_functions[name]:
            switch = ' In transformers, that is attn_implementation="eager".'
            yield (
                f"{op} is fused into {name} ({calls_text(count)}), which gives no row. "
                "Declare that as an op and capture it, or run the model's unfused form."
                + (switch if name in ("scaled_dot_product_attention", "flex_attention") else "")
            )
    if any(kind.__module__.startswith("torch.jit.") for kind in watcher.modules):
        yield "Within TorchScript, only the calls of an op of torch.ops.aten in `calls` are seen."


def near_calls(watcher: Watcher, wanted: Sequence[str]) -> str:
    seen: Counter[str] = Counter()
    for name, count in (watcher.aten_ops | watcher.torch_functions).items():
        seen[f"torch.ops.{name.replace('::', '.')}"] = count
    for kind, count in watcher.modules.items():
        seen[kind.__name__] += count
    if not seen:
        return "Nothing of PyTorch ran in this thread. Run the model inside the `with` block."
    near = Counter(
        {
            name: count
            for name, count in seen.items()
            if any(is_near(name.rpartition(".")[2], each) for each in wanted)
        }
    )
    found = f"These are near: {listed(near)}" if near else f"The most frequent were {listed(seen)}"
    return f"{found}. To let a call stand for the op, name it in `calls`."
