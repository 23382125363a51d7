"""Turns a problem into a declared op, whose dims are its sizes and whose inputs include weights."""

from __future__ import annotations

import inspect
import keyword
import re
import warnings
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch import Tensor

from ...declaration import Declaration
from ...worker.dtype_names import dtype_name
from ...worker.errors import Unusable, describe
from .. import MOST_EVALUATED_ELEMENTS
from .answers import Answer
from .dims import Dim, DimFinder, changes_at
from .domains import Domain, TargetsOfLosses, domains_of, draw_inputs
from .formulas import Fitter, NoFormula
from .models import construct_problem, own_inputs, seed_generators, tensors_in, with_names
from .probing import OnMeta, Prober, float_dtype
from .problem import Plan, Problem
from .source import Source

# A signature has at most 4,096 bytes. Further weights keep the values that their constructor draws.
MOST_WEIGHTS = 24
# Case strings, `where`, benchmark rows and snippets have their own uses for these.
RESERVED = {
    *("expect", "calls", "dtype", "min", "max", "cdiv", "pow2", "len", "own_sizes", "num_threads"),
    *("nonfinite", "invalid", "torch", "run", "inf", "nan", "references", "expected"),
    *keyword.kwlist,
}


class Names:
    def __init__(self) -> None:
        self.taken = set(RESERVED)

    def new(self, wanted: str) -> str:
        name = re.sub(r"\W|^(?=\d)", "_", wanted, flags=re.ASCII)
        while name in self.taken:
            name += "_"
        self.taken.add(name)
        return name


def op_name_for(source: Source) -> str:
    name = re.sub(r"\W", "_", source.path.stem, flags=re.ASCII)
    return name if name[0].isalpha() else "problem_" + name


def input_names(source: Source) -> tuple[list[str], bool]:
    """Also says whether get_inputs() gives only tensors."""
    with OnMeta():
        namespace = source.run({})
        arguments = own_inputs(namespace)
    _self, *named = inspect.signature(namespace["Model"].forward).parameters.values()
    names = [each.name for each in named if each.kind <= each.POSITIONAL_OR_KEYWORD]
    names += [f"input{i}" for i in range(len(names), len(arguments))]
    return [
        name if isinstance(argument, Tensor) else f"{name}{i}"
        for name, argument in zip(names, arguments)
        for i, _ in enumerate(tensors_in(argument))
    ], all(isinstance(each, Tensor) for each in arguments)


def find_dims(prober: Prober, names: Names) -> tuple[list[Dim], list[str]]:
    """A dim that the shapes follow by no formula keeps its stated size."""
    fixed: set[int] = set()
    while True:
        finder, own_names = DimFinder(prober), Names()
        own_names.taken = set(names.taken)
        dims = finder.find(fixed)
        for dim in dims:
            dim.name = own_names.new(dim.name)
        smallest = prober.probe(changes_at(finder.corner)) or prober.own
        if smallest.elements() > MOST_EVALUATED_ELEMENTS:
            raise Unusable(
                f"has {smallest.elements():,} elements in its tensors even at the smallest sizes "
                f"that work, and assay derives no bound past {MOST_EVALUATED_ELEMENTS:,}."
            )
        finder.confirm_on_cpu(dims)
        try:
            formulas = Fitter(prober, dims).formulas()
        except NoFormula as error:
            fixed.update(error.dim.numbers)
            continue
        names.taken = own_names.taken
        return dims, formulas


def is_finite(results: list[Tensor]) -> bool:
    return all(bool(each.isfinite().all()) for each in results)


def are_close(ours: list[Tensor], theirs: list[Tensor]) -> bool:
    return all(torch.allclose(a, b, 1e-3, 1e-5, equal_nan=True) for a, b in zip(ours, theirs))


class Trial:
    """Runs the problem at small sizes, to see which values its model can take."""

    def __init__(self, problem: Problem, sizes: dict[str, int]) -> None:
        self.problem = problem
        self.namespace = problem.namespace(problem.sizes_in(sizes))
        seed_generators()
        self.values = {**sizes, **dict(zip(problem.plan["inputs"], draw_inputs(self.namespace)))}
        self.model = construct_problem(self.namespace).to(problem.dtype_in(self.values))

    def keeps_state(self) -> bool:
        def call() -> list[Tensor]:
            copies = {k: x.clone() if isinstance(x, Tensor) else x for k, x in self.values.items()}
            return [x.clone() for x in tensors_in(self.model(*self.problem.arguments_in(copies)))]

        return not all(a.equal(b) for a, b in zip(call(), call()))

    def takes(self, changes: dict[str, Tensor]) -> bool:
        try:
            return is_finite(self.problem.evaluate({**self.values, **changes}))
        except Exception:
            return False

    def labels(self) -> set[int]:
        """The inputs that a loss takes as its target probabilities, by their ids."""
        targets = TargetsOfLosses()
        with targets:
            self.takes({})
        return targets.ids

    def narrowed(self, domains: list[Domain]) -> Iterator[Domain]:
        """An input of which the model takes a logarithm, say, keeps the problem's own values."""
        labels = self.labels()
        for i, (name, domain) in enumerate(zip(self.problem.plan["inputs"], domains)):
            signed = draw_inputs(self.namespace, scale=3)[i]
            tries = [signed, signed.abs(), -signed.abs()] if domain.kind == "any" else [signed]
            is_free = domain.kind in ("any", "structured")
            is_narrow = is_free and not all(self.takes({name: each}) for each in tries)
            is_label = domain.kind == "any" and id(self.values[name]) in labels
            yield Domain("own") if is_narrow or is_label else domain

    def free_weights(self) -> dict[str, str]:
        """Those that may be signed, and from which the model derives nothing in its constructor."""
        weights = self.problem.plan["weights"]
        drawn = {k: torch.randn_like(self.model.get_parameter(path)) for k, path in weights.items()}

        def are_free(names: list[str]) -> bool:
            for sign in (1, -1):
                changes = {name: sign * drawn[name] for name in names}
                values = {**self.values, **changes}
                try:
                    expected = self.problem.evaluate(values)
                    given = Answer(self.problem.plan).target(**values)
                except Exception:
                    return False
                if not is_finite(expected) or not are_close(expected, given):
                    return False
            return True

        if not weights or are_free(list(weights)):
            return weights
        return {name: path for name, path in weights.items() if are_free([name])}


def hooks_for(problem: Problem, domains: list[Domain]) -> dict[str, Callable[..., Any]]:
    shared = [i for i, domain in enumerate(domains) if domain.is_shared]
    # Hooks are called in order, so the first of the related inputs leaves the others here.
    related: dict[object, list[Tensor]] = {}

    def hook_for(position: int) -> Callable[..., Any]:
        def make(**dims: int) -> Tensor:
            sizes = problem.sizes_in(dims)
            if position in shared[1:] and sizes in related:
                return related[sizes][position]
            is_signed = domains[position].kind == "structured"
            scale = (None, 1, 3)[int(torch.randint(3, ()))] if is_signed else None
            inputs = draw_inputs(problem.namespace(sizes), scale)
            if position in shared:
                related.clear()
                related[sizes] = inputs
            return inputs[position]

        return with_names(make, problem.dims)

    return {
        problem.plan["inputs"][i]: hook_for(i)
        for i, domain in enumerate(domains)
        if domain.kind in ("structured", "own")
    }


def signature_of(
    prober: Prober, plan: Plan, domains: list[Domain], formulas: list[str], names: Names
) -> str:
    own = prober.own
    extents = iter(formulas)
    shapes = [f"[{', '.join(next(extents) for _ in each.shape)}]" for each in own.tensors()]
    limits = list(extents)

    def text_of(name: str, position: int, values: str = "") -> str:
        dtype = own.tensors()[position].dtype
        fixed = "" if dtype == float_dtype(own.inputs) else dtype_name(dtype)
        kind = f"{fixed} {values}".strip()
        return f"{name}{': ' if kind else ''}{kind}{shapes[position]}"

    def values_of(domain: Domain) -> str:
        if domain.kind != "integers":
            return ""
        limit = limits[domain.limit]
        if domain.low == 0:
            return f"index({limit})"
        return f"range({domain.low}, {int(limit) - 1})"

    inputs = [text_of(name, i, values_of(domains[i])) for i, name in enumerate(plan["inputs"])]
    positions = {path: i for i, path in enumerate(own.weights, len(own.inputs))}
    inputs += [text_of(name, positions[path]) + "?" for name, path in plan["weights"].items()]
    used = set(re.findall(r"(?<![\w])[A-Za-z_]\w*", " ".join(inputs)))
    inputs += [f"{dim}: int" for dim in plan["own_sizes"] if dim not in used]
    first = len(own.inputs) + len(own.weights)
    outputs = [
        text_of(names.new(f"out{i}" if len(own.outputs) > 1 else "out"), first + i)
        for i in range(len(own.outputs))
    ]
    return f"{', '.join(inputs)} -> {', '.join(outputs)}"


def prober_for(source: Source) -> Prober:
    try:
        prober = Prober(source)
    except (Unusable, ModuleNotFoundError):
        raise
    except Exception as error:
        raise Unusable(
            "does not run at its own sizes on PyTorch's meta device, which is how assay finds its "
            f"shapes.\n{describe(error)}"
        ) from None
    if not prober.own.inputs or not prober.own.outputs:
        raise Unusable("needs a tensor from get_inputs(), and a tensor from Model.forward.")
    return prober


@torch.no_grad()
def declare(path: str) -> Declaration:
    # A process with a pool of threads cannot fork its workers.
    torch.set_num_threads(1)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        source, names = Source(path), Names()
        prober = prober_for(source)
        wanted, has_only_tensors = input_names(source)
        inputs = [names.new(name) for name in wanted]
        dims, formulas = find_dims(prober, names)
        plan = Plan(
            path=path,
            own_sizes={dim.name: dim.own for dim in dims},
            own_values={},
            own_intermediate=prober.own.intermediate,
            numbers={dim.name: list(dim.numbers) for dim in dims},
            inputs=inputs,
            weights={names.new(each): each for each in list(prober.own.weights)[:MOST_WEIGHTS]},
            has_only_tensors=has_only_tensors,
            writes_inputs=prober.own.writes_inputs,
            keeps_state=False,
        )
        trial = Trial(Problem(plan), {dim.name: dim.at(2) for dim in dims})
        plan["keeps_state"] = trial.keeps_state()
        domains = list(trial.narrowed(domains_of(trial.namespace, inputs)))
        plan["weights"] = trial.free_weights()
    limits = formulas[len(formulas) - len(prober.own.limits) :]
    for i, (name, domain) in enumerate(zip(inputs, domains)):
        if domain.own_values:
            plan["own_values"][name] = domain.own_values
        if domain.kind == "integers" and domain.low != 0 and not limits[domain.limit].isdigit():
            domains[i] = Domain("own")
    problem, dtype = Problem(plan), float_dtype(prober.own.inputs)
    return Declaration(
        name=op_name_for(source),
        reference=problem.reference(),
        signature=signature_of(prober, plan, domains, formulas, names),
        example=None,
        where=" and ".join(limit for dim in dims for limit in dim.limits()),
        bench=[{**plan["own_sizes"], **dict.fromkeys(plan["weights"])}],
        make=hooks_for(problem, domains),
        grad=None,
        origin=(path, 1),
        dtype=None if dtype is None else dtype_name(dtype),
        is_dense=True,
        source=(
            "from assay.formats import kernelbench\n\n"
            "# Model, at the given sizes. A weight that is None stays as it is constructed.\n"
            f"{op_name_for(source)} = kernelbench.declare({path!a}).reference"
        ),
        problem=plan,
    )
