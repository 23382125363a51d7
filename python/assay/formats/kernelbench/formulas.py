"""Writes each extent of a problem's tensors as a formula of its dims, fitted to probes."""

from __future__ import annotations

import math
import random
from collections.abc import Iterator
from typing import NamedTuple

from .dims import Dim, Point, changes_at
from .probing import Prober

LONGEST_PERIOD = 64
# In steps above the least size. A far probe gives the slope, and near ones the phase.
FAR = 20160
NEAR = 6
TRIAL_POINTS = 6


class NoFormula(Exception):
    """The shapes do not follow a formula of this dim."""

    def __init__(self, dim: Dim) -> None:
        super().__init__(dim.name)
        self.dim = dim


class Stairs(NamedTuple):
    """height * ((rise * x + shift) // run) + base"""

    height: int
    rise: int
    shift: int
    run: int
    base: int

    def at(self, x: int) -> int:
        return self.height * ((self.rise * x + self.shift) // self.run) + self.base

    def text(self, name: str) -> str:
        if self.run == 1:
            return plus(times(self.height * self.rise, name), self.at(0))
        whole, base = divmod(self.base, self.height)
        inner = plus(times(self.rise, name), self.shift + whole * self.run)
        quotient = f"{bracketed(inner)}//{self.run}"
        return plus(quotient if self.height == 1 else f"{self.height}*({quotient})", base)


def bracketed(text: str) -> str:
    return text if text.isidentifier() else f"({text})"


def times(factor: int, text: str) -> str:
    return text if factor == 1 else f"{factor}*{text}"


def plus(text: str, term: int) -> str:
    return f"{text}{term:+}" if term else text


def fit_stairs(extents: dict[int, int], step: int) -> Stairs | None:
    """Strides, pools and upsampling give such a function of a size."""
    (first, lowest), (last, highest) = min(extents.items()), max(extents.items())
    slope = (highest - lowest) // (last - first)
    line = Stairs(slope, 1, 0, 1, lowest - slope * first)
    if all(line.at(x) == extent for x, extent in extents.items()):
        return line
    height = math.gcd(*(extent - lowest for extent in extents.values()))
    counts = {x: (extent - lowest) // height for x, extent in extents.items()}
    for period in range(1, LONGEST_PERIOD + 1):
        rise = round((highest - lowest) / height / (last - first) * step * period)
        common = math.gcd(rise, step * period)
        rise, run = rise // common, step * period // common
        shift = max(count * run - rise * x for x, count in counts.items())
        stairs = Stairs(height, rise, shift, run, lowest)
        if rise > 0 and all(stairs.at(x) == extent for x, extent in extents.items()):
            return stairs
    return None


class Fitter:
    def __init__(self, prober: Prober, dims: list[Dim]) -> None:
        self.prober, self.dims = prober, dims
        self.base = {dim: dim.at(1) for dim in dims}

    def extents_at(self, point: Point, suspect: Dim) -> list[int]:
        shapes = self.prober.probe(changes_at(point))
        if shapes is None:
            raise NoFormula(suspect)
        return shapes.extents()

    def along(self, dim: Dim) -> list[Stairs | None]:
        """For each extent. None if it does not depend on the dim."""
        near = NEAR
        while True:
            far = FAR if dim.most is None else LONGEST_PERIOD
            values = sorted({dim.at(steps) for steps in (*range(near), far, far + 1)})
            columns = zip(*(self.extents_at({**self.base, dim: x}, dim) for x in values))
            fits: list[Stairs | None] = []
            for column in columns:
                varies = len(set(column)) > 1
                fits.append(fit_stairs(dict(zip(values, column)), dim.step) if varies else None)
                if varies and fits[-1] is None:
                    raise NoFormula(dim)
            needed = max((each.run // dim.step + 2 for each in fits if each), default=0)
            if needed <= near:
                return fits
            near = needed

    def candidates(self, extent: int, parts: dict[Dim, Stairs]) -> Iterator[str]:
        """`extent` is the value at the base point, where each part was fitted alone."""
        if len(parts) <= 1:
            yield next((stairs.text(dim.name) for dim, stairs in parts.items()), str(extent))
            return
        terms = "+".join(stairs.text(dim.name) for dim, stairs in parts.items())
        yield plus(terms, -extent * (len(parts) - 1))
        factors, constant = [], extent
        for dim, stairs in parts.items():
            common = math.gcd(stairs.height, stairs.base)
            factor = stairs._replace(height=stairs.height // common, base=stairs.base // common)
            factors.append(bracketed(factor.text(dim.name)))
            constant //= factor.at(self.base[dim])
        yield times(constant, "*".join(factors))

    def trial_points(self) -> Iterator[Point]:
        yield {dim: dim.own for dim in self.dims}
        yield {dim: dim.least for dim in self.dims}
        generator = random.Random(0)
        for _ in range(TRIAL_POINTS):
            most = generator.choice((3, 12, 70))
            yield {dim: dim.at(generator.randrange(most)) for dim in self.dims}

    def formulas(self) -> list[str]:
        """In the order of Shapes.extents."""
        if not self.dims:
            return [str(extent) for extent in self.prober.own.extents()]
        smallest = min(self.dims, key=lambda dim: dim.own)
        fits = {dim: self.along(dim) for dim in self.dims}
        trials = [
            ({dim.name: value for dim, value in point.items()}, self.extents_at(point, smallest))
            for point in self.trial_points()
        ]
        found = []
        for i, extent in enumerate(self.extents_at(self.base, smallest)):
            parts = {dim: stairs for dim in self.dims if (stairs := fits[dim][i])}
            for text in self.candidates(extent, parts):
                if all(eval(text, {}, names) == extents[i] for names, extents in trials):
                    found.append(text)
                    break
            else:
                raise NoFormula(min(parts, key=lambda dim: dim.own, default=smallest))
        return found
