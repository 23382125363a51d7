"""Trains a small DLRM-style click model on the ops of assay and of PyTorch, and compares losses."""

import argparse
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import torch
from torch import Tensor, nn

ROWS, WIDTH, BATCH, DENSE_FEATURES = 50, 8, 64, 4
BAG_MODES = ("sum", "mean", "max")  # One multi-hot feature for each, in the order of `mode`.
ONE_HOT_FEATURES = 2


@dataclass
class Ops:
    """The ops that the model lets one swap."""

    bag: Callable[[Tensor, Tensor, Tensor, int, bool], Tensor]
    select: Callable[[list[Tensor], list[Tensor]], list[Tensor]]
    softmax: Callable[[Tensor, int], Tensor]
    log_softmax: Callable[[Tensor, int], Tensor]
    mean: Callable[[Tensor], Tensor]


ASSAY = Ops(
    bag=lambda table, indices, offsets, mode, sparse: torch.ops.assay.embedding_bag(
        table, indices, offsets, mode=mode, sparse=sparse
    )[0],
    select=lambda tables, rows: torch.ops.assay.group_index_select_dim0(tables, rows),
    softmax=lambda x, dim: torch.ops.assay.softmax(x, dim),
    log_softmax=lambda x, dim: torch.ops.assay.log_softmax(x, dim),
    mean=lambda x: torch.ops.assay.mean(x),
)

PYTORCH = Ops(
    bag=lambda table, indices, offsets, mode, sparse: nn.functional.embedding_bag(
        indices, table, offsets, mode=BAG_MODES[mode], sparse=sparse
    ),
    select=lambda tables, rows: [t.index_select(0, r) for t, r in zip(tables, rows, strict=True)],
    softmax=torch.softmax,
    log_softmax=torch.log_softmax,
    mean=torch.mean,
)


@dataclass
class Batch:
    dense: Tensor
    bags: list[tuple[Tensor, Tensor]]  # Indices and offsets.
    one_hot: list[Tensor]
    clicked: Tensor


def random_bags() -> tuple[Tensor, Tensor]:
    lengths = torch.randint(6, (BATCH,))
    return torch.randint(ROWS, (int(lengths.sum()),)), lengths.cumsum(0) - lengths


def random_batch() -> Batch:
    dense = torch.randn(BATCH, DENSE_FEATURES)
    one_hot = [torch.randint(ROWS, (BATCH,)) for _ in range(ONE_HOT_FEATURES)]
    clicked = dense[:, 0] + 2 * (one_hot[0] % 2) > 1
    return Batch(dense, [random_bags() for _ in BAG_MODES], one_hot, clicked.long())


class Model(nn.Module):
    def __init__(self, ops: Ops, sparse: bool) -> None:
        super().__init__()
        self.ops, self.sparse = ops, sparse
        self.bag_tables = nn.ParameterList(torch.randn(ROWS, WIDTH) / 4 for _ in BAG_MODES)
        self.tables = nn.ParameterList(
            torch.randn(ROWS, WIDTH) / 4 for _ in range(ONE_HOT_FEATURES)
        )
        self.bottom = nn.Sequential(nn.Linear(DENSE_FEATURES, WIDTH), nn.Tanh())
        features = 1 + len(BAG_MODES) + ONE_HOT_FEATURES
        self.top = nn.Sequential(nn.Linear(features * WIDTH, 16), nn.Tanh(), nn.Linear(16, 2))

    def forward(self, batch: Batch) -> Tensor:
        """Gives the cross-entropy loss."""
        vectors = [self.bottom(batch.dense), *self.ops.select(list(self.tables), batch.one_hot)]
        for mode, (indices, offsets) in enumerate(batch.bags):
            sparse = self.sparse and BAG_MODES[mode] != "max"  # PyTorch refuses sparse max.
            vectors.append(self.ops.bag(self.bag_tables[mode], indices, offsets, mode, sparse))

        # Features interact through their dot products.
        features = torch.stack(vectors, 1)
        mixed = features + self.ops.softmax(features @ features.mT, -1) @ features
        log_odds = self.ops.log_softmax(self.top(mixed.flatten(1)), 1)
        return -self.ops.mean(log_odds.gather(1, batch.clicked[:, None]))


def train(ops: Ops, steps: int = 100, sparse: bool = False) -> list[float]:
    """Gives the loss of each step. Weights and data are the same in every call."""
    torch.manual_seed(0)
    model = Model(ops, sparse)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.3)
    losses = []
    for _ in range(steps):
        optimizer.zero_grad()
        loss = model(random_batch())
        loss.backward()
        optimizer.step()
        losses.append(loss.item())
    return losses


def main() -> None:
    built = Path(__file__).resolve().parents[1] / "build/release/lib/libassay_torch.so"
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--library", default=str(built), help="the path of libassay_torch.so")
    parser.add_argument("--steps", type=int, default=100)
    parser.add_argument("--sparse", action="store_true", help="use sparse gradients for the bags")
    options = parser.parse_args()

    torch.ops.load_library(options.library)  # type: ignore[no-untyped-call]
    ours, theirs = (train(ops, options.steps, options.sparse) for ops in (ASSAY, PYTORCH))
    print(f"{'step':>5} {'assay':>10} {'PyTorch':>10}")
    for step in range(options.steps):
        if step % 10 == 0 or step == options.steps - 1:
            print(f"{step:5} {ours[step]:10.6f} {theirs[step]:10.6f}")


if __name__ == "__main__":
    main()
