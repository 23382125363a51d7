"""Rewrites a kernel, so that Python gives its syntax the meaning that Triton's compiler does."""

from __future__ import annotations

import ast
import builtins
import functools
import inspect
import operator
import sys
from collections.abc import Iterator
from typing import Any, Callable

import triton.language as tl
from triton.runtime.interpreter import interpreter_semantic as semantic

from .call import Call

# The name by which a rewritten kernel knows this module.
HELPERS = "_assay_"


class BlockAsCondition(TypeError):
    pass


class StaticAssertion(AssertionError):
    pass


def plain(value: Any) -> Any:
    """Python would ask a constexpr on the left of a tensor, which gives a constexpr of a tensor."""
    return value.value if isinstance(value, tl.constexpr) else value


def value_of(owner: Any) -> Any:
    """`owner.value`. A constexpr argument is a plain value in the interpreter."""
    return getattr(owner, "value", owner)


def assigned(value: Any) -> Any:
    value = plain(value)
    return semantic.to_tensor(value) if isinstance(value, (int, float)) else value


def truth(value: Any) -> Any:
    return semantic.cast(value, tl.int1)


def condition(value: Any) -> bool:
    if not isinstance(value, tl.tensor):
        return bool(value)
    if value.handle.data.size > 1:
        raise BlockAsCondition("the condition is a block with more than one value")
    return bool(truth(value).handle.data.item())


def negation(value: Any) -> Any:
    return semantic.not_(truth(value)) if isinstance(value, tl.tensor) else not value


def connect(is_or: bool, *operands: Callable[[], Any]) -> Any:
    """`and` or `or`. On tensors they work element by element, and skip no operand."""
    tensors = []
    for operand in operands:
        value = operand()
        if isinstance(value, tl.tensor):
            tensors.append(truth(value))
        elif bool(value) == is_or:
            return value
    return functools.reduce(semantic.or_ if is_or else semantic.and_, tensors) if tensors else value


def extreme(function: Any, *values: Any, **options: Any) -> Any:
    """A call of `min` or `max`, which need not be Python's."""
    is_builtin = function is builtins.min or function is builtins.max
    if not is_builtin or not any(isinstance(each, tl.tensor) for each in values):
        return function(*values, **options)
    pairwise = tl.minimum if function is builtins.min else tl.maximum
    return functools.reduce(functools.partial(pairwise, **options), values)


def limits_of(arg1: Any, arg2: Any = None, step: Any = None, *_: Any, **__: Any) -> list[Any]:
    """Stands in for `tl.range`."""
    start, end = (0, arg1) if arg2 is None else (arg1, arg2)
    return [plain(start), plain(end), 1 if step is None else plain(step)]


def static_range(*arguments: Any, **named: Any) -> range:
    return range(*map(operator.index, limits_of(*arguments, **named)))


def static_assert(cond: Any, msg: str = "") -> None:
    if not cond:
        raise StaticAssertion(msg)


def loop(function: Any, *arguments: Any, **named: Any) -> Iterator[Any]:
    """The values of `for ... in function(...)`. Those of a range are tensors."""
    if function is not builtins.range and function is not limits_of:
        yield from function(*arguments, **named)
        return
    limits = limits_of(*arguments, **named)
    dtypes = [semantic.to_tensor(each).dtype for each in limits]
    dtype = functools.reduce(semantic.integer_promote_impl, dtypes)
    # Triton 3.6 calls int() on an array of one element, which NumPy 2.4 refuses.
    indices = range(*(x.handle.data.item() if isinstance(x, tl.tensor) else x for x in limits))
    Call.current.spend(len(indices))
    for index in indices:
        yield semantic.scalar_constant(index, dtype)


def helper(function: Callable[..., Any], *arguments: ast.expr) -> ast.Call:
    name = ast.Attribute(ast.Name(HELPERS, ast.Load()), function.__name__, ast.Load())
    return ast.copy_location(ast.Call(name, list(arguments), []), arguments[-1])


def connected(is_or: bool, operands: list[ast.expr]) -> ast.Call:
    nothing = ast.arguments([], [], None, [], [], None, [])
    lazy = [ast.copy_location(ast.Lambda(nothing, each), each) for each in operands]
    return helper(connect, ast.Constant(is_or), *lazy)


class Rewriter(ast.NodeTransformer):
    def __init__(self) -> None:
        self.constexprs: set[str] = set()

    def assigned_to(self, target: ast.expr, value: ast.expr) -> ast.expr:
        if isinstance(target, ast.Tuple) and isinstance(value, ast.Tuple):
            if len(target.elts) == len(value.elts):
                value.elts = list(map(self.assigned_to, target.elts, value.elts))
            return value
        is_constexpr = isinstance(target, ast.Name) and target.id in self.constexprs
        return value if is_constexpr else helper(assigned, value)

    def visit_Assign(self, node: ast.Assign) -> ast.AST:
        node.value = self.assigned_to(node.targets[0], self.visit(node.value))
        return node

    def visit_AnnAssign(self, node: ast.AnnAssign) -> ast.AST:
        if "constexpr" in ast.unparse(node.annotation):
            self.constexprs.add(ast.unparse(node.target))
        if node.value is not None:
            node.value = self.assigned_to(node.target, self.visit(node.value))
        return node

    def visit_If(self, node: ast.If | ast.IfExp | ast.While) -> ast.AST:
        self.generic_visit(node)
        node.test = helper(condition, node.test)
        return node

    visit_IfExp = visit_While = visit_If

    def visit_For(self, node: ast.For) -> ast.AST:
        self.generic_visit(node)
        if isinstance(node.iter, ast.Call):
            node.iter = self.through(loop, node.iter)
        return node

    def through(self, function: Callable[..., Any], call: ast.Call) -> ast.Call:
        wrapped = helper(function, call.func, *call.args)
        wrapped.keywords = call.keywords
        return ast.copy_location(wrapped, call)

    def visit_Call(self, node: ast.Call) -> ast.AST:
        self.generic_visit(node)
        is_extreme = isinstance(node.func, ast.Name) and node.func.id in ("min", "max")
        return self.through(extreme, node) if is_extreme else node

    def visit_Attribute(self, node: ast.Attribute) -> ast.AST:
        self.generic_visit(node)
        is_value = node.attr == "value" and isinstance(node.ctx, ast.Load)
        return helper(value_of, node.value) if is_value else node

    def visit_BinOp(self, node: ast.BinOp) -> ast.AST:
        self.generic_visit(node)
        node.left = helper(plain, node.left)
        return node

    def visit_UnaryOp(self, node: ast.UnaryOp) -> ast.AST:
        self.generic_visit(node)
        return helper(negation, node.operand) if isinstance(node.op, ast.Not) else node

    def visit_BoolOp(self, node: ast.BoolOp) -> ast.AST:
        self.generic_visit(node)
        return connected(isinstance(node.op, ast.Or), node.values)

    def visit_Compare(self, node: ast.Compare) -> ast.AST:
        self.generic_visit(node)
        pairs: list[ast.expr] = [
            ast.copy_location(ast.Compare(helper(plain, left), [op], [right]), node)
            for left, op, right in zip([node.left, *node.comparators], node.ops, node.comparators)
        ]
        return pairs[0] if len(pairs) == 1 else connected(False, pairs)


def definition_of(function: Any) -> ast.FunctionDef:
    """With the line numbers of its file, and without what has been evaluated already."""
    lines, first = inspect.getsourcelines(function)
    is_indented = lines[0][0].isspace()
    tree = ast.parse("if True:\n" * is_indented + "".join(lines))
    ast.increment_lineno(tree, first - 1 - is_indented)
    definition = next(node for node in ast.walk(tree) if isinstance(node, ast.FunctionDef))
    arguments = definition.args
    definition.decorator_list, definition.returns, arguments.defaults = [], None, []
    arguments.kw_defaults = [None] * len(arguments.kwonlyargs)
    for argument in ast.walk(arguments):
        if isinstance(argument, ast.arg):
            argument.annotation = None
    return definition


@functools.cache
def rewritten(function: Any) -> Callable[..., Any]:
    """The function is defined anew inside another, whose arguments are its closure."""
    cells = zip(function.__code__.co_freevars, function.__closure__ or ())
    closure = {HELPERS: sys.modules[__name__], **{name: c.cell_contents for name, c in cells}}
    definition = Rewriter().visit(definition_of(function))
    # Under its own name it would hide the global, which a recursive call must find.
    definition.name = "kernel" + HELPERS
    module: Any = ast.parse(f"def outer({', '.join(closure)}): return {definition.name}")
    module.body[0].body.insert(0, definition)
    code = compile(ast.fix_missing_locations(module), function.__code__.co_filename, "exec")
    scope: dict[str, Any] = {}
    exec(code, function.__globals__, scope)
    result: Callable[..., Any] = scope["outer"](**closure)
    result.__code__ = result.__code__.replace(co_name=function.__name__)
    result.__qualname__ = function.__qualname__
    result.__defaults__, result.__kwdefaults__ = function.__defaults__, function.__kwdefaults__
    return result
