"""Lower the body of a Python function at the place where it is called."""

import functools
import inspect
import types
from collections.abc import Mapping, Sequence
from typing import Any

import gast

from ..errors import Unsupported
from ..ir.nodes import Const, Var, tuple_of
from ..limits import MAX_INLINED_CALLS, MAX_UNROLLED_CALLS
from ..objects import callables
from ..syntax import source, trees
from ..syntax.trees import Node
from . import containers, jumps
from .context import Context, InliningPolicy
from .desugaring import desugared
from .values import Closure, Consumer, Frame, Generator, Slot


def is_generator(function: types.FunctionType) -> bool:
    return bool(function.__code__.co_flags & inspect.CO_GENERATOR)


@functools.lru_cache(maxsize=4096)
def _scope(tree: Node) -> tuple[frozenset[str], bool]:
    """The function's local names, and whether it yields."""
    names, outer, hidden, yields = set(trees.parameter_names(tree.args)), set(), set(), False
    for node in trees.walk_scope(tree.body):
        match node:
            case gast.comprehension():
                hidden |= set(gast.walk(node.target))
            case gast.Name(ctx=gast.Store() | gast.Del()) if node not in hidden:
                names.add(node.id)
            case gast.FunctionDef() | gast.ClassDef():
                names.add(node.name)
            case gast.MatchAs(name=str() as name):
                names.add(name)
            case gast.alias():
                names.add(node.asname or node.name.partition(".")[0])
            case gast.Nonlocal() | gast.Global():
                outer.update(node.names)
            case gast.Yield() | gast.YieldFrom():
                yields = True
    return frozenset(names - outer), yields


class InlineAll(InliningPolicy):
    def call(self, cx: Context, callee: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
        return inline(cx, callee, args, kwargs)


def inline(cx: Context, callee: Const | Closure, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
    if isinstance(callee, Closure):
        tree, function, parent, is_users = callee.tree, callee.frame.function, callee.frame, callee.frame.is_users
    else:
        try:
            tree = source.definition(callee.value)
        except Unsupported as problem:
            raise cx.refuse(problem.cause) from None
        function, parent, is_users = callee, None, cx.differentiates and not callables.is_ours(callee.value)
    original, tree = tree, _desugared(tree)
    names, yields = _scope(original)
    frame = cx.new_frame(tree, names, function, is_users, parent)
    frame.first_argument = args[0] if args else None
    for name, value in _bind(cx, callee, tree, args, kwargs).items():
        if isinstance(value, Var) and not value.name and is_users:
            value.name = name
        cx.variables[frame.key, name] = value
    if not yields:
        return _run(cx, frame, tree)

    def push(consume: Consumer, stop: Slot | None) -> None:
        if stop:
            raise cx.refuse("a loop over a generator function ends early")
        frame.consume = in_current_frame(cx, consume)
        _run(cx, frame, tree)

    return Generator("generator", (), cx.loop_depth, push=push)


def in_current_frame(cx: Context, consume: Consumer) -> Consumer:
    """The consumer of a generator, made ready to be called from the generator's own frame."""
    frame, origin, calls = cx.frame, cx.origin, list(cx.active_calls)

    def resume(item: Any) -> None:
        suspended, cx.active_calls = cx.active_calls, calls
        with cx.within(frame, cx.unique("consumer")):
            cx.origin, cx.site = origin, cx.path
            try:
                consume(item)
            finally:
                cx.active_calls = suspended

    return resume


def _run(cx: Context, frame: Frame, tree: Node) -> Any:
    _require_end(cx, frame, tree)
    cx.active_calls.append((tree, len(cx.variables.maps)))
    try:
        with cx.within(frame, frame.key):
            cx.execute(jumps.structured(tree))
    finally:
        cx.active_calls.pop()
    return cx.value_in((frame.key, jumps.RESULT))


def _require_end(cx: Context, frame: Frame, tree: Node) -> None:
    """Recursion is unrolled while no branch or loop lies between its levels, since constants then decide its end."""
    levels = [depth for each, depth in cx.active_calls if each is tree]
    cx.uses["recursive calls"] += bool(levels)
    is_unrolled = set(levels) == {len(cx.variables.maps)} and cx.uses["recursive calls"] <= MAX_UNROLLED_CALLS
    # One of our own helpers may well be reached again through an argument, as in `map(lambda row: map(...), ...)`.
    is_endless = len(levels) >= (1 if frame.is_users else 3) and not is_unrolled
    if is_endless or len(cx.active_calls) > MAX_INLINED_CALLS:
        raise cx.refuse(f"{tree.name} is recursive, or its calls nest more than {MAX_INLINED_CALLS} deep")


def _bind(
    cx: Context, callee: Const | Closure, tree: Node, args: Sequence[Any], kwargs: Mapping[str, Any]
) -> dict[str, Any]:
    spec, named = tree.args, dict(kwargs)
    positional = [each.id for each in (*spec.posonlyargs, *spec.args)]
    bound = dict(zip(positional, args, strict=False))
    by_keyword = [each.id for each in (*spec.args, *spec.kwonlyargs)]
    bound |= {name: named.pop(name) for name in by_keyword if name in named and name not in bound}
    if (len(args) > len(positional) and not spec.vararg) or (named and not spec.kwarg) or set(named) & set(by_keyword):
        raise cx.refuse(f"the arguments do not fit {tree.name}")
    for name in (*positional, *(each.id for each in spec.kwonlyargs)):
        if name not in bound:
            bound[name] = _default(
                cx, callee, name, positional.index(name) - len(positional) if name in positional else None
            )
    if spec.vararg:
        bound[spec.vararg.id] = tuple_of(args[len(positional) :])
    if spec.kwarg:
        bound[spec.kwarg.id] = containers.create(cx, dict, list(named.values()), list(named))
    return bound


def _default(cx: Context, callee: Const | Closure, name: str, position: int | None) -> Any:
    if isinstance(callee, Closure):
        if name in callee.defaults:
            return callee.defaults[name]
    elif (
        name in (callee.value.__kwdefaults__ or ())
        if position is None
        else -position <= len(callee.value.__defaults__ or ())
    ):
        return cx.captures.read_default(callee, name, position)
    raise cx.refuse(f"the argument {name} is missing")


def closure(cx: Context, node: Node) -> Closure:
    """A `def` or a lambda inside the function being lowered."""
    spec = node.args
    positional = [*spec.posonlyargs, *spec.args][::-1]
    given = [
        *reversed(list(zip(positional, spec.defaults[::-1], strict=False))),
        *zip(spec.kwonlyargs, spec.kw_defaults, strict=True),
    ]
    return Closure(_as_definition(node), cx.frame, {name.id: cx.evaluate(value) for name, value in given if value})


_desugared = functools.lru_cache(maxsize=4096)(desugared)
_as_definition = functools.lru_cache(maxsize=4096)(source.as_definition)
