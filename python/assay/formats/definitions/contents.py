"""Which values an input may hold. The formats do not say, so this goes by the usual names."""

from __future__ import annotations

import re
from typing import NamedTuple

from .axes import names_in
from .constraints import Constraints
from .definition import Definition, Operand

FLOAT_KINDS = {
    r"(^|_)probs$": "probabilities",
    r"^(top|min)_p$": "range(0, 1)",
    r"(^|_)(cos|sin)(_cached?)?$": "range(-1, 1)",
    r"(^|_)(var|variance|r?std|inv_?std|temperature)\d*$": "positive",
}
MOST_USES_OF_PAGE = 4
OFFSETS = r"indptr|cu_\w*len|(^|_)offsets$"
POSITIONS = (
    r"(^|_)(ids?|idx|idxs|index|indexes|indices|tables?|mapping|slots?|loc|labels|targets?)$"
)


class Content(NamedTuple):
    kind: str = ""  # As a signature writes it.
    # "lengths" from 1 to `limit`, or "distinct" indices below it. A hook makes those.
    rule: str = ""
    limit: str = ""  # Plain indices have it too.
    limits: tuple[str, ...] = ()  # For `where`.
    is_guess: bool = False
    usual_limits: tuple[str, ...] = ()  # For `where` too, unless a workload breaks them.


class ContentFinder:
    def __init__(self, definition: Definition, constraints: Constraints) -> None:
        self.definition = definition
        self.constraints = constraints

    def of(self, tensor: Operand) -> Content:
        name = tensor.key.lower()
        if tensor.is_float:
            kinds = (kind for pattern, kind in FLOAT_KINDS.items() if re.search(pattern, name))
            return Content(next(kinds, ""))
        is_list = len(tensor.sizes or ()) == 1
        if tensor.key in self.constraints.totals or (
            tensor.is_integer and is_list and re.search(OFFSETS, name)
        ):
            return self.offsets(tensor)
        # Bytes hold quantised values.
        if tensor.dtype not in ("int16", "int32", "int64"):
            return Content()
        return self.lengths(name) or self.indices(tensor, name) or self.guess(tensor, name)

    def axis(self, pattern: str) -> str:
        """The size of the first axis with such a name, among those of the inputs."""
        used = {name for each in self.definition.tensors for name in dims_of(each)}
        for key, size in self.definition.axes.sizes.items():
            if re.search(pattern, key.lower()) and used >= set(names_in(size)):
                return size
        return ""

    def size(self, pattern: str, dim: int = 0, is_float: bool = True) -> str:
        """One size of the first input with such a name."""
        for each in self.definition.tensors:
            if each.sizes and each.is_float == is_float and re.search(pattern, each.key.lower()):
                return each.sizes[dim]
        return ""

    def other_size(self, tensor: Operand) -> str:
        """The first size of a float input that varies, and that `tensor` does not have."""
        sizes = [each.sizes[0] for each in self.definition.tensors if each.is_float and each.sizes]
        ranks = [(size in (tensor.sizes or ()), not names_in(size)) for size in sizes]
        return sizes[ranks.index(min(ranks))] if sizes else "1"

    def offsets(self, tensor: Operand) -> Content:
        prefix = re.escape(tensor.key.lower().removesuffix("indptr"))
        stated = self.constraints.totals.get(tensor.key) or self.size(
            f"^{prefix}indices$", is_float=False
        )
        is_for_keys = re.search(r"(^|_)kv?(_|$)", tensor.key.lower())
        total = stated or (is_for_keys and self.size(r"^k(ey)?$")) or self.other_size(tensor)
        # Some definitions have both a batch and offsets into it, and leave this unsaid.
        (length,) = tensor.sizes or ["1"]
        batch = self.axis(r"^(batch|batch_size|num_seqs|num_sequences)$")
        is_tied = any(length in names_in(limit) for limit in self.constraints.limits)
        needs_tie = batch and length.isidentifier() and length != batch and not is_tied
        limits = (f"{length} == {batch} + 1",) if needs_tie and batch != total else ()
        return Content(f"offsets({total})", limits=limits, is_guess=not stated)

    def lengths(self, name: str) -> Content | None:
        page_size = self.axis(r"^(page|block)_size$")
        limit = ""
        if "last_page_len" in name:
            limit = page_size
        elif re.search(r"(len|lens|lengths?)$", name):
            pages = self.size(r"(block|page)_table", -1, is_float=False)
            limit = f"({pages}) * ({page_size})" if pages and page_size else ""
            limit = limit or self.axis(r"max_\w*len|kv_len|cache_len") or self.axis(r"seq_?len")
        elif name in ("top_k", "topk"):
            limit = self.axis(r"vocab")
        return Content(rule="lengths", limit=limit) if limit else None

    def indices(self, tensor: Operand, name: str) -> Content | None:
        pages = self.axis(r"^(num|total)_(pages|blocks)$") or self.size(r"cache")
        page_size = self.axis(r"^(page|block)_size$")
        slots = f"({pages}) * ({page_size})" if pages and page_size else pages
        rules = [
            (r"(kv|page|block)_(indices|ids|tables?)$", pages, False),
            (r"sparse_indices$", slots, False),
            # A kernel may write to these in any order, so none may come twice.
            (r"state\w*_(indices|ids|idx)$", self.size(r"state"), True),
            (r"slot|cache_loc", slots, True),
            (r"cache_position", self.axis(r"max_\w*len|cache_len"), True),
            (r"^(topk|expert|router|routing|selected)_", self.axis(r"(num|n)_\w*experts$"), True),
            (r"^positions?(_ids)?$", self.size(r"cos|sin") or self.axis(r"max_(seq|pos)"), False),
            (r"(token|input)_ids$|^labels$|^targets?$", self.axis(r"vocab|classes"), False),
        ]
        for pattern, limit, is_distinct in rules:
            if not limit or not re.search(pattern, name) or re.search(r"counts?$|mask$", name):
                continue
            has_padding = re.search(r"(?<![\w)\]] )(?<![\w)\]])-1\b|of -1\b", tensor.description)
            kind = f"index({limit}, -1)" if has_padding else f"index({limit})"
            # One expert for each token is no list of distinct ones.
            is_one_each = "expert" in pattern and len(tensor.sizes or ()) < 2
            if not is_distinct or not tensor.sizes or is_one_each:
                return Content(kind, limit=limit, usual_limits=self.sharing(tensor, pages, limit))
            return Content(kind, "distinct", limit, (f"{tensor.sizes[-1]} <= {limit}",))
        return None

    def sharing(self, tensor: Operand, pages: str, limit: str) -> tuple[str, ...]:
        """A few sequences may share a page, but a long list of one large page is no real input.

        Its work would also far exceed its operands, by which assay tells a hang from a long call.
        """
        is_page_list = limit == pages and len(tensor.sizes or ()) == 1 and tensor.sizes != [pages]
        if not is_page_list or not tensor.sizes or self.axis(r"^(page|block)_size$") in ("", "1"):
            return ()
        return (f"{tensor.sizes[0]} <= {MOST_USES_OF_PAGE} * ({pages})",)

    def guess(self, tensor: Operand, name: str) -> Content:
        if re.search(r"^positions?(_ids)?$", name):
            return Content("range(0, 4095)")
        if re.search(POSITIONS, name):
            limit = self.other_size(tensor)
            return Content(f"index({limit})", limit=limit, is_guess=True)
        if re.search(r"(^|_)mask$", name):
            return Content("range(0, 1)")
        return Content()


def dims_of(operand: Operand) -> list[str]:
    return [name for size in operand.sizes or () for name in names_in(size)]
