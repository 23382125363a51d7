"""Times a DLRM-style click model with 26 tables, as PyTorch has it and after assay.nn.swap."""

import argparse
import copy
import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass

import assay.nn
import torch
from torch import Tensor, nn

# The sizes of the categorical features of Criteo's Kaggle click logs. The data here is random.
CRITEO_ROWS = (
    *(1460, 583, 10131227, 2202608, 305, 24, 12517, 633, 3, 93145, 5683, 8351593, 3194),
    *(27, 14992, 5461306, 10, 5652, 2173, 4, 7046547, 18, 15, 286181, 105, 142572),
)
DENSE_FEATURES = 13
LEARNING_RATE = 0.1


@dataclass
class Batch:
    dense: Tensor
    # Each model gets the lookups as its data loader would give them.
    indices: list[Tensor]  # For each table.
    offsets: list[Tensor]
    all_indices: Tensor  # Table after table.
    all_offsets: Tensor
    clicked: Tensor


def random_batch(rows: list[int], samples: int, lookups: int) -> Batch:
    dense = torch.randn(samples, DENSE_FEATURES)
    lengths = [torch.randint(1, 2 * lookups, (samples,)) for _ in rows]
    indices = [torch.randint(n, (int(each.sum()),)) for n, each in zip(rows, lengths, strict=True)]
    offsets = [each.cumsum(0) - each for each in lengths]
    all_offsets = nn.functional.pad(torch.cat(lengths).cumsum(0), (1, 0))
    clicked = (dense[:, 0] > 0).float()
    return Batch(dense, indices, offsets, torch.cat(indices), all_offsets, clicked)


class Model(nn.Module):
    def __init__(self, rows: list[int], width: int) -> None:
        super().__init__()
        self.bags = nn.ModuleList(nn.EmbeddingBag(n, width, mode="sum", sparse=True) for n in rows)
        for table in self.bags.parameters():
            nn.init.uniform_(table, -0.05, 0.05)
        self.bottom = nn.Sequential(
            nn.Linear(DENSE_FEATURES, 128), nn.ReLU(), nn.Linear(128, width), nn.ReLU()
        )
        features = len(rows) + 1
        pairs = torch.tril_indices(features, features, -1)
        self.pairs = nn.Buffer(pairs[0] * features + pairs[1])
        self.top = nn.Sequential(
            nn.Linear(width + len(self.pairs), 256), nn.ReLU(), nn.Linear(256, 1)
        )

    def pool(self, batch: Batch) -> list[Tensor]:
        if isinstance(self.bags, assay.nn.EmbeddingBagList):
            # The only change to the model: one call in place of a loop.
            return [self.bags(batch.all_indices, batch.all_offsets)]
        each_table = zip(self.bags, batch.indices, batch.offsets, strict=True)
        return [bag(indices, offsets) for bag, indices, offsets in each_table]

    def forward(self, batch: Batch) -> Tensor:
        """Gives the logit of a click."""
        dense = self.bottom(batch.dense)
        pooled = self.pool(batch)
        # Features interact through their dot products.
        features = torch.cat([dense, *pooled], 1).view(len(dense), -1, dense.shape[1])
        products = (features @ features.mT).flatten(1).index_select(1, self.pairs)
        logits: Tensor = self.top(torch.cat([dense, products], 1)).squeeze(1)
        return logits


Step = Callable[[Batch], Tensor]


def inference(model: Model) -> Step:
    model.eval()
    return torch.inference_mode()(model)


def pooling(model: Model) -> Step:
    return torch.inference_mode()(lambda batch: model.pool(batch)[-1][:, -1])


def training(model: Model) -> Step:
    # A fused table has no gradient, so this optimiser passes it over.
    optimizer = torch.optim.SGD(model.parameters(), lr=LEARNING_RATE)

    def step(batch: Batch) -> Tensor:
        optimizer.zero_grad()
        loss = nn.functional.binary_cross_entropy_with_logits(model(batch), batch.clicked)
        loss.backward()  # type: ignore[no-untyped-call]
        optimizer.step()
        return loss.detach()

    return step


def compare(title: str, steps: dict[str, Step], batches: list[Batch]) -> None:
    """The variants take turns on each batch. The first batch only warms them up."""
    seconds: dict[str, list[float]] = {name: [] for name in steps}
    results: dict[str, Tensor] = {}
    for batch in batches:
        for name, step in steps.items():
            start = time.perf_counter()
            results[name] = step(batch)
            seconds[name].append(time.perf_counter() - start)
    medians = {name: statistics.median(times[1:]) for name, times in seconds.items()}
    for name, median in medians.items():
        difference = (results[name] - results["PyTorch"]).abs().max()
        speed_up = medians["PyTorch"] / median
        print(f"{title:10} {name:13} {1000 * median:8.2f} {speed_up:8.2f}x {difference:11.1e}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=500_000, help="the most rows of a table")
    parser.add_argument("--width", type=int, default=64)
    parser.add_argument("--batch", type=int, default=128)
    parser.add_argument("--lookups", type=int, default=10, help="the mean length of a bag")
    parser.add_argument("--steps", type=int, default=30)
    options = parser.parse_args()
    if min(vars(options).values()) < 1:
        parser.error("each number must be at least 1")

    torch.manual_seed(0)
    rows = [min(n, options.rows) for n in CRITEO_ROWS]
    batches = [random_batch(rows, options.batch, options.lookups) for _ in range(options.steps + 1)]
    theirs = Model(rows, options.width)
    ours = assay.nn.swap(copy.deepcopy(theirs))
    quantized = assay.nn.swap(copy.deepcopy(theirs), bits=8)

    print(f"{'':24} {'ms':>8} {'speed-up':>9} {'difference':>11}")
    models = {"PyTorch": theirs, "assay": ours, "assay, 8 bits": quantized}
    compare("inference", {name: inference(model) for name, model in models.items()}, batches)
    compare("its tables", {name: pooling(model) for name, model in models.items()}, batches)
    assay.nn.FusedOptimizer(ours, "sgd", lr=LEARNING_RATE)
    steps = {"PyTorch": training(theirs.train()), "assay": training(ours.train())}
    compare("training", steps, batches)


if __name__ == "__main__":
    main()
