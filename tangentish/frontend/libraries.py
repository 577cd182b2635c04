"""Calls of a library's Python functions: as they stand, unless a derivative reaches them, and then inlined."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from ..errors import NotStatic
from ..ir.nodes import Block, Const
from ..ir.types import ContainerType
from ..limits import MAX_LIBRARY_WORK
from ..objects import callables
from ..objects.registry import is_python_class
from ..templates.registry import NOT_FOLLOWED
from . import containers, objects
from .context import Context, Diverged
from .opaque import opaque

_CALL_WORK = 20  # operations that a call counts for, since most of what it does may fold away


def call_library(cx: Context, callee: Const, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
    """Inside a library every call is inlined if it can be, since its types are what let validation fold away."""
    return _if_followed(cx, callee, args, kwargs, lambda: cx.inlining.call(cx, callee, args, kwargs))


def construct_library_object(cx: Context, callee: Const, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
    return _if_followed(cx, callee, args, kwargs, lambda: objects.construct(cx, callee.value, args, kwargs))


def _if_followed(
    cx: Context, callee: Const, args: Sequence[Any], kwargs: Mapping[str, Any], lower: Callable[[], Any]
) -> Any:
    name, site = callables.display_name(callee.value), cx.site
    obstacle = f"{name} has no rule"
    if (
        cx.differentiates
        and name not in NOT_FOLLOWED
        and (cx.caller or site in cx.facts.followed or _is_on_object(args))
    ):
        cx.facts.library_work += _CALL_WORK
        if cx.facts.library_work > MAX_LIBRARY_WORK:
            raise cx.refuse("the library code that it calls is too large to compile")
        try:
            result = _inlined(cx, lower)
            if callee.reference:  # an earlier pass may have called it as it stands
                callee.reference.pins.discard(site)
            return result
        except NotStatic as problem:
            obstacle = f"in {name}, at {problem.location}, {problem.reason}" if problem.location else problem.reason
    containers.concrete(cx, callee)
    return opaque(cx, callee.value, args, kwargs, obstacle)


def _inlined(cx: Context, lower: Callable[[], Any]) -> Any:
    outer, caller, unseen, size = cx.block, cx.caller, len(cx.opaque_code), cx.size
    cx.caller = caller or cx.origin
    try:
        with cx.inside(Block()) as block, cx.tentatively() as assigned:
            result = lower()
    except NotStatic:
        del cx.opaque_code[unseen:]
        raise
    except Diverged:
        outer.statements += block.statements
        raise
    finally:
        cx.caller = caller
        cx.facts.library_work += 0 if caller else cx.size - size
    outer.statements += block.statements
    cx.variables.update(assigned)
    return result


def _is_on_object(args: Sequence[Any]) -> bool:
    """Whether it may be a method of an object that has been followed, and whose fields it must keep known."""
    return bool(args) and isinstance(args[0].type, ContainerType) and is_python_class(args[0].type.cls)
