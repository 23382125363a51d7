"""A callable of the user's: which arguments it takes, and how to hand them over."""

from __future__ import annotations

import functools
import inspect
import re
import sys
from inspect import Parameter, Signature
from typing import Any, Callable

from ..declaration import implemented_by
from .channel import Message
from .errors import Unusable

# A function with an argument of this name is told how many threads to use.
THREADS = "num_threads"


def read_signature(target: Any) -> Signature:
    """Python 3.14 evaluates annotations here, and they may name what only a type checker sees."""
    if sys.version_info >= (3, 14):
        from annotationlib import Format

        return inspect.signature(target, annotation_format=Format.STRING)
    return inspect.signature(target)


def signature_of_schema(schema: Any) -> Signature:
    return Signature(
        [
            Parameter(
                each.name,
                Parameter.KEYWORD_ONLY if each.kwarg_only else Parameter.POSITIONAL_ONLY,
                default=each.default_value if each.has_default_value() else Parameter.empty,
                annotation=each.type,
            )
            for each in schema.arguments
        ]
    )


def schema_of(torch: Any, target: Any) -> Any:
    """None unless it is a registered op or a scripted function."""
    if isinstance(target, torch.jit.ScriptFunction):
        return target.schema
    # torch.library.custom_op keeps its op here.
    target = getattr(target, "_opoverload", target)
    if isinstance(target, torch._ops.OpOverloadPacket):
        overloads = target.overloads()
        if len(overloads) > 1 and "default" not in overloads:
            raise Unusable(f"it has the overloads {', '.join(overloads)}. Name one after a dot.")
        target = getattr(target, overloads[0] if len(overloads) == 1 else "default")
    return target._schema if isinstance(target, torch._ops.OpOverload) else None


def signature_of_apply(function: Any, base: Any) -> Signature:
    """The signature of an autograd function's forward, without ctx. apply takes no keywords."""
    parameters = list(read_signature(function.forward).parameters.values())
    if getattr(function, "setup_context", None) is getattr(base, "setup_context", None):
        del parameters[:1]
    named = (each for each in parameters if each.kind == Parameter.POSITIONAL_OR_KEYWORD)
    return Signature([each.replace(kind=Parameter.POSITIONAL_ONLY) for each in named])


def with_signature(target: Any) -> tuple[Callable[..., Any], Signature]:
    """Finds the real signature, since most of torch's callables declare (*args, **kwargs)."""
    torch = sys.modules.get("torch")
    if torch is None:
        return target, read_signature(getattr(target, "forward", target))
    is_apply = getattr(target, "__name__", None) == "apply"
    owner = getattr(target, "__self__", None) if is_apply else target
    if inspect.isclass(owner) and issubclass(owner, torch.autograd.Function):
        return owner.apply, signature_of_apply(owner, torch.autograd.Function)
    if inspect.isclass(target) and issubclass(target, torch.nn.Module):
        raise Unusable(
            "it is a class of modules. Create one in the file, and name that. "
            "If it answers a KernelBench problem, give the problem to --define."
        )
    if (schema := schema_of(torch, target)) is not None:
        return target, signature_of_schema(schema)
    # torch.compile keeps its module here.
    module = getattr(target, "_orig_mod", target)
    forward = getattr(module, "forward", module)
    if isinstance(forward, torch._C.ScriptMethod):
        _self, *parameters = signature_of_schema(forward.schema).parameters.values()
        return target, Signature(parameters)
    return target, read_signature(forward)


def signature_of_builtin(target: Any) -> Signature | None:
    """PyTorch's C++ functions say nothing of their arguments, but their ATen ops do."""
    torch = sys.modules.get("torch")
    if not inspect.isbuiltin(target) or not str(target.__module__).startswith("torch"):
        return None
    op = getattr(getattr(torch and torch.ops.aten, target.__name__, None), "default", None)
    return op and signature_of_schema(op._schema)


def takes_none(parameter: Parameter) -> bool:
    says_so = re.search(r"\b(None|NoneType|Optional)\b", str(parameter.annotation))
    return parameter.default is not Parameter.empty or says_so is not None


def refuses_none(parameter: Parameter) -> bool:
    """Only a schema's types are binding. Python's own annotations often leave None out."""
    return hasattr(parameter.annotation, "isSubtypeOf") and not takes_none(parameter)


class SourceCode(str):
    def __repr__(self) -> str:
        return str(self)


class Function:
    # Source code that sets `kernel` to it, if importing its file is not enough.
    import_text = ""

    def __init__(self, target: Callable[..., Any]) -> None:
        if not callable(target):
            raise Unusable(f"it is a {type(target).__name__}, and not a function.")
        try:
            builtin = signature_of_builtin(target)
            self.target, self.signature = (target, builtin) if builtin else with_signature(target)
            self.suffix = ".apply" if inspect.isclass(target) and self.target is not target else ""
        except (TypeError, ValueError):
            message = "its signature cannot be read. Wrap it in a def that names the arguments."
            raise Unusable(message) from None
        self.implements = implemented_by(target)
        parameters = self.signature.parameters.values()
        variadic = (Parameter.VAR_POSITIONAL, Parameter.VAR_KEYWORD)
        self.named = [each for each in parameters if each.kind not in variadic]
        self.takes_any_name = any(each.kind == Parameter.VAR_KEYWORD for each in parameters)

    def describe(self) -> Message:
        arguments = [
            {
                "name": each.name,
                "has_default": each.default is not Parameter.empty,
                "takes_none": takes_none(each),
                "refuses_none": refuses_none(each),
            }
            for each in self.named
            if each.name != THREADS
        ]
        return {
            "arguments": arguments,
            "takes_any_name": self.takes_any_name,
            "op": self.implements.op,
            "bound_names": self.implements.names,
        }

    def bind(self, values: dict[str, Any], threads: int) -> functools.partial[Any]:
        """By position as far as possible, since a wrapper often has a `self` of its own."""
        positional, keywords = [], dict(values)
        if THREADS in self.signature.parameters:
            keywords[THREADS] = threads
        for each in self.named:
            if each.kind == Parameter.POSITIONAL_ONLY:
                positional.append(keywords.pop(each.name, each.default))
            elif each.kind == Parameter.POSITIONAL_OR_KEYWORD and each.name in keywords:
                positional.append(keywords.pop(each.name))
            else:
                break
        return functools.partial(self.target, *positional, **keywords)

    def call_text(self, name: str, arguments: dict[str, str]) -> str:
        """Source code that calls it as `bind` does, given the source code of each argument."""
        bound = self.bind({key: SourceCode(text) for key, text in arguments.items()}, threads=2)
        texts = [
            *map(repr, bound.args),
            *(f"{key}={each!r}" for key, each in bound.keywords.items()),
        ]
        return f"{name}{self.suffix}({', '.join(texts)})"
