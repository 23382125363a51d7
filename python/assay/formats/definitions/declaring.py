"""Turns a definition and its workloads into a declared op."""

from __future__ import annotations

import inspect
import math
import re
from typing import Any

from ...declaration import Declaration
from ...worker.errors import Unusable
from .. import MOST_EVALUATED_ELEMENTS
from .axes import evaluate, names_in
from .constraints import sort_constraints
from .contents import Content, ContentFinder, dims_of
from .definition import DTYPES, Definition, Operand, identifier
from .making import InputMaker, shape_of
from .program import Program
from .reading import loading_text
from .workloads import Workload, read_workloads

MOST_VALUES = 16
# For a number that neither a workload nor the reference gives.
USUAL_FLOATS = {r"eps": [1e-6], r"scale": [0.125], r"": [0.5, 1.0]}
USUAL_INTEGERS = {r"offset|start|^dim$": [0], r"": [1, 2]}


def main_input(definition: Definition) -> Operand | None:
    """--dtype replaces its dtype. A definition with 16-bit tensors keeps its f32 ones."""
    floats = [each for each in definition.tensors if each.is_float and "float8" not in each.dtype]
    return min(floats, key=lambda each: "16" not in each.dtype, default=None)


def python_type(number: Operand) -> type:
    return float if number.is_float else int if number.is_integer else bool


class Declarer:
    def __init__(self, definition: Definition, program: Program) -> None:
        self.definition = definition
        self.program = program
        self.name = identifier(definition.name)
        self.constraints = sort_constraints(definition)
        self.workloads = read_workloads(definition)
        self.main = main_input(definition)
        self.warnings: list[str] = []
        self.dims = self.needed_dims()
        self.refuse_if_too_large()
        self.sample = self.sample_of_custom_inputs()
        self.custom = [name for each in self.workloads for name in each.custom]
        if not self.workloads:
            self.custom = list(self.sample)

        finder = ContentFinder(definition, self.constraints)
        self.contents = {
            each.name: Content() if each.name in self.custom else finder.of(each)
            for each in definition.tensors
        }
        self.limits = list(self.constraints.limits)
        self.others = list(self.constraints.others)
        for each in definition.tensors:
            self.limits += self.contents[each.name].limits
            # The definition's own function makes these offsets, so they are only checked.
            if each.name in self.custom and each.key in self.constraints.totals:
                self.contents[each.name] = Content(f"offsets({self.constraints.totals[each.key]})")

    def needed_dims(self) -> list[str]:
        """An axis that nothing uses would only lengthen the case strings."""
        definition, constraints = self.definition, self.constraints
        used = {dim for each in definition.inputs + definition.outputs for dim in dims_of(each)}
        used.update(each.name for each in definition.numbers)
        for text in [*constraints.limits, *constraints.totals.values()]:
            used.update(names_in(text))
        needs_all = definition.input_maker or constraints.others
        return [dim for dim in definition.axes.dims.values() if needs_all or dim in used]

    def refuse_if_too_large(self) -> None:
        ones = dict.fromkeys(self.dims, 1)
        operands = self.definition.inputs + self.definition.outputs
        count = sum(math.prod(shape_of(each, ones)) for each in operands)
        if count > MOST_EVALUATED_ELEMENTS:
            raise Unusable(
                f"its const axes give every case at least {count:,} elements, and assay derives "
                f"bounds for at most {MOST_EVALUATED_ELEMENTS:,}. Check a copy with smaller axes."
            )

    def sample_of_custom_inputs(self) -> dict[str, Any]:
        """It shows which inputs the function makes, and its numbers. Empty if workloads say so."""
        numbers = {each.name for each in self.definition.numbers}
        has_number = any(numbers.intersection(each.custom) for each in self.workloads)
        if not self.definition.input_maker or (self.workloads and not has_number):
            return {}
        if not self.workloads:
            given = {each.name: self.usual_values(each)[0] for each in self.definition.numbers}
            return self.program.custom_inputs(dict.fromkeys(self.dims, 16), given)
        smallest = min(self.workloads, key=lambda each: math.prod(each.dims.values()))
        return self.program.custom_inputs(smallest.dims, smallest.numbers)

    def usual_values(self, number: Operand) -> list[Any]:
        parameters = list(inspect.signature(self.program.module.run).parameters.values())
        for own in parameters[self.definition.inputs.index(number) :][:1]:
            if isinstance(own.default, (bool, int, float)):
                return [own.default]
        if python_type(number) is bool:
            return [False, True]
        usual: dict[str, Any] = USUAL_FLOATS if number.is_float else USUAL_INTEGERS
        return next(each for pattern, each in usual.items() if re.search(pattern, number.key))

    def values_of(self, number: Operand) -> list[Any]:
        axes = self.definition.axes
        values = [
            each.numbers[number.name] for each in self.workloads if number.name in each.numbers
        ]
        if number.name in self.sample:
            values.append(self.sample[number.name])
        if number.key in axes.sizes and not names_in(axes.sizes[number.key]):
            values = [int(axes.sizes[number.key])]
        values = [python_type(number)(each) for each in values or self.usual_values(number)]
        if not all(map(math.isfinite, values)):
            raise Unusable(
                f"'{number.key}' is NaN or infinite, and assay takes only finite numbers."
            )
        return list(dict.fromkeys(values))[:MOST_VALUES]

    def size_equal_to(self, number: Operand) -> str | None:
        """For an integer that only repeats an axis, as max_seqlen often does."""
        axes = self.definition.axes
        if not number.is_integer or number.name in self.dims:
            return None
        if number.key in axes.sizes:
            return axes.sizes[number.key]
        values = [each.numbers.get(number.name) for each in self.workloads]
        for dim in self.dims if len(set(values)) > 1 else ():
            if values == [each.dims[dim] for each in self.workloads]:
                return dim
        return None

    def number_text(self, number: Operand) -> str:
        if size := self.size_equal_to(number):
            self.limits.append(f"{number.name} == {size}")
        if size or number.name in self.dims:
            return f"{number.name}: int"
        return f"{number.name}: {python_type(number).__name__} in {tuple(self.values_of(number))}"

    def tensor_text(self, tensor: Operand) -> str:
        follows_case = self.main and tensor.dtype == self.main.dtype
        kind = self.contents.get(tensor.name, Content()).kind
        words = " ".join(filter(None, ["" if follows_case else DTYPES[tensor.dtype], kind]))
        return f"{tensor.name}{': ' if words else ''}{words}[{', '.join(tensor.sizes or ())}]"

    def signature(self) -> str:
        definition, written = self.definition, self.program.written_inputs()
        inputs = [
            self.number_text(each)
            if each.sizes is None
            else self.tensor_text(each) + "!" * (each.name in written)
            for each in definition.inputs
        ]
        given = {dim for each in definition.inputs for dim in [each.name, *dims_of(each)]}
        inputs += [f"{dim}: int" for dim in self.dims if dim not in given]
        return f"{', '.join(inputs)} -> {', '.join(map(self.tensor_text, definition.outputs))}"

    def hooks(self) -> dict[str, Any]:
        definition = self.definition
        named = {name for text in self.others for name in names_in(text)}
        tensors = [
            each
            for each in definition.tensors
            if each.name in self.custom or self.contents[each.name].rule or each.key in named
        ]
        for each in tensors:
            # The constraint says more about its values than its name does.
            content = self.contents[each.name]
            if each.key in named and not content.rule and not content.kind.startswith("offsets"):
                self.contents[each.name] = Content()
        numbers = [each.name for each in definition.numbers if each.name not in self.dims]
        for text in self.others:
            if {each.key for each in definition.tensors}.isdisjoint(names_in(text)):
                raise Unusable(
                    f"assay cannot draw cases that meet its constraint '{text}'. Write it with "
                    "the axes, whole numbers, + - * // %, min, max and comparisons."
                )
        maker = InputMaker(definition, self.program, self.contents, self.custom, self.others)
        return maker.hooks(tensors, self.dims, numbers)

    def row_of(self, workload: Workload) -> dict[str, Any]:
        row: dict[str, Any] = {dim: workload.dims[dim] for dim in self.dims}
        for number in self.definition.numbers:
            if size := self.size_equal_to(number):
                row[number.name] = evaluate(size, workload.dims)
            elif number.name in workload.numbers and number.name not in self.dims:
                row[number.name] = python_type(number)(workload.numbers[number.name])
            elif number.name not in self.dims:
                row[number.name] = self.values_of(number)[0]
        return row

    def rows(self) -> list[dict[str, Any]]:
        rows: list[dict[str, Any]] = []
        unmet = []
        # Nothing can index an empty tensor, yet some recorded workloads say so.
        sizes = [f"{each.limit} >= 1" for each in self.contents.values() if each.limit]
        for workload in self.workloads:
            row = self.row_of(workload)
            if broken := [limit for limit in self.limits + sizes if not evaluate(limit, row)]:
                unmet.append(f"{workload.place} does not meet {broken[0]}")
                continue
            if workload.files:
                # Such workloads may differ in nothing but their files.
                row.update({"(files)": workload.files, "(detail)": f"#{workload.label}"})
            elif workload.unavailable:
                row["(detail)"] = "drawn values"
            if row not in rows:
                rows.append(row)
        self.warn_of(unmet, "left out")
        lacking = [each.unavailable[0] for each in self.workloads if each.unavailable]
        self.warn_of(lacking, "timed on drawn values, for lack of stored ones")
        return rows

    def where(self, rows: list[dict[str, Any]]) -> str:
        usual = [limit for each in self.contents.values() for limit in each.usual_limits]
        limits = [
            *(f"({each})" if " or " in each else each for each in self.limits),
            *(limit for limit in usual if all(evaluate(limit, row) for row in rows)),
            *(f"{dim} >= 0" for dim in self.dims if any(row[dim] == 0 for row in rows)),
        ]
        return " and ".join(dict.fromkeys(limits))

    def warn_of(self, causes: list[str], effect: str) -> None:
        if causes:
            count = f"{len(causes)} of the {len(self.workloads)} workloads of {self.name}"
            self.warnings.append(
                f"{count} {'is' if len(causes) == 1 else 'are'} {effect}: {causes[0]}."
            )

    def declaration(self) -> Declaration:
        hooks = self.hooks()
        signature = self.signature()
        for each in self.definition.tensors:
            if self.contents[each.name].is_guess:
                self.warnings.append(
                    f"{self.name} does not say which values '{each.key}' may hold, so assay takes "
                    f"{self.contents[each.name].kind}. A constraint can state them."
                )
        rows = self.rows()
        return Declaration(
            name=self.name,
            reference=self.program.reference(self.main),
            signature=signature,
            example=None,
            where=self.where(rows),
            bench=rows,
            make=hooks,
            grad=None,
            origin=(str(self.definition.path), 1),
            dtype=DTYPES[self.main.dtype] if self.main else None,
            is_dense=True,
            binds_by_position=True,
            source=loading_text(self.definition.path)
            + f"{self.name} = lambda *, _run=source['run'], **inputs: _run(*inputs.values())",
            warnings=self.warnings,
        )
