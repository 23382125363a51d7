"""Finds which numbers of a problem can vary, in which steps, and down to what."""

from __future__ import annotations

import bisect
import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass

from .probing import Prober

# Steps that the limits of windows and pools ask for. Divisors of the stated size are tried too.
SMALL_STEPS = range(1, 9)
# Far above any size that is drawn for a small case.
MANY_STEPS = 1 << 16


@dataclass(eq=False)
class Dim:
    """One number of the source, or several that must keep their ratio."""

    name: str
    own: int
    numbers: dict[int, int]  # Their stated values, by position.
    step: int = 1
    least: int = 1
    most: int | None = None

    def at(self, steps: int) -> int:
        value = self.least + steps * self.step
        return value if self.most is None else min(value, self.most)

    def limits(self) -> list[str]:
        return [
            *([f"{self.name} >= {self.least}"] if self.least > 1 else []),
            *([f"{self.name} <= {self.most}"] if self.most is not None else []),
            *([f"{self.name} % {self.step} == {self.own % self.step}"] if self.step > 1 else []),
        ]


Point = Mapping[Dim, int]


def changes_at(point: Point) -> dict[int, int]:
    return {
        position: stated * value // dim.own
        for dim, value in point.items()
        for position, stated in dim.numbers.items()
    }


def first_true(test: Callable[[int], bool], last: int) -> int:
    """The first of 0 to `last` that passes, given that `last` does. It is mostly near 0."""
    high = 0
    while high < last and not test(high):
        high = min(2 * high + 1, last)

    class Results:
        def __getitem__(self, position: int) -> bool:
            return test(position)

        def __len__(self) -> int:
            return high

    return bisect.bisect_left(Results(), True, (high + 1) // 2 if high < last else 0)


class DimFinder:
    def __init__(self, prober: Prober) -> None:
        self.prober = prober
        self.numbers = prober.source.numbers
        # The dims found so far, each at its least value. All work together there.
        self.corner: dict[Dim, int] = {}

    def works(self, point: Point) -> bool:
        return self.prober.probe(changes_at(point)) is not None

    def find(self, fixed: set[int]) -> list[Dim]:
        """The numbers at the positions `fixed` keep their stated values."""
        others = [i for i in range(len(self.numbers)) if i not in fixed]
        sizes = [i for i in others if self.prober.is_size(i)]
        # The largest first, since a Python loop over one makes each probe slow.
        sizes.sort(key=lambda i: -self.numbers[i].value)
        alone = [i for i in sizes if not self.add([i])]
        for position in alone:
            if not any(position in dim.numbers for dim in self.corner):
                any(map(self.add, self.groups_with(position, sizes, others)))
        return sorted(self.corner, key=lambda dim: min(dim.numbers))

    def groups_with(
        self, position: int, sizes: list[int], others: list[int]
    ) -> Iterator[list[int]]:
        """Sets of numbers that may have to change together, as a layer's width and its input's."""
        value = self.numbers[position].value
        equal = [i for i in others if self.numbers[i].value == value]
        yield from ([position, i] for i in sizes if i != position)
        yield from ([position, i] for i in equal if i not in sizes)
        if len(equal) > 2:
            yield equal

    def add(self, positions: list[int]) -> bool:
        """Makes these numbers one dim, if they can vary together."""
        replaced = [dim for dim in self.corner if set(dim.numbers) & set(positions)]
        joined = {*positions, *(position for dim in replaced for position in dim.numbers)}
        first = min(joined, key=lambda i: (self.numbers[i].value, i))
        dim = Dim(*self.numbers[first], {i: self.numbers[i].value for i in sorted(joined)})
        rest = {each: value for each, value in self.corner.items() if each not in replaced}

        def works(value: int) -> bool:
            return value > 0 and self.works({**rest, dim: value})

        whole = dim.own // math.gcd(*dim.numbers.values())
        divisors = (d for d in range(1, math.isqrt(dim.own) + 1) if dim.own % d == 0)
        steps = sorted({*SMALL_STEPS, *(each for d in divisors for each in (d, dim.own // d))})
        dim.step = next(
            (
                step
                for step in steps
                for sign in (1, -1)
                if step % whole == 0 and all(works(dim.own + sign * k * step) for k in (1, 2, 3))
            ),
            0,
        )
        if not dim.step or not works(dim.own):
            return False
        self.lower(dim, works)
        low, high = (self.prober.probe(changes_at({**rest, dim: dim.at(k)})) for k in (1, 3))
        is_looped = low is None or high is None or high.calls >= low.calls + 2
        if is_looped or not works(dim.own + MANY_STEPS * dim.step):
            dim.most = dim.own
        self.corner = {**rest, dim: dim.least}
        return True

    @staticmethod
    def lower(dim: Dim, works: Callable[[int], bool]) -> None:
        """A size of 1 can work by broadcasting alone, so the next size must work too."""
        start = (dim.own - 1) % dim.step + 1

        def works_from(steps: int) -> bool:
            value = start + steps * dim.step
            return works(value) and works(min(value + dim.step, dim.own))

        dim.least = start + dim.step * first_true(works_from, (dim.own - start) // dim.step)

    def confirm_on_cpu(self, dims: list[Dim]) -> None:
        """Raises the lower limits if the meta device has let a size pass that the CPU refuses."""
        if self.prober.runs_on_cpu(changes_at(self.corner)):
            return
        points = ({dim: dim.at(steps) for dim in dims} for steps in (1, 2, 4, 8))
        point = next((each for each in points if self.prober.runs_on_cpu(changes_at(each))), {})
        for dim in list(point):
            while point[dim] > dim.least and self.prober.runs_on_cpu(
                changes_at({**point, dim: point[dim] - dim.step})
            ):
                point[dim] -= dim.step
            dim.least = point[dim]
