"""Make a real function of a local one, for a rule's helper that calls it at once and does not keep it."""

import functools
from collections.abc import Mapping, Sequence
from typing import Any

import gast

from ..ir import walk
from ..ir.nodes import Aggregate, Block, Definition, Value
from ..ir.types import INTERNAL, is_reference
from ..syntax import trees
from ..syntax.trees import Node
from . import containers
from .context import Context
from .transforms import Transform
from .values import Closure, Partial, stand_in_class


def with_callbacks(cx: Context, value: Any, around: tuple[Any, ...] = ()) -> Any:
    """The value, with each local function or bound method in it made at run time from what it closes over."""
    if isinstance(value, Aggregate):
        return value.map(lambda item: with_callbacks(cx, item, around))
    if not isinstance(value, Closure | Partial) or value in around or stand_in_class(value):
        return value
    function: Any
    named: Mapping[str, Any] = {}
    if isinstance(value, Closure):
        function, given = _factory(cx, value)
    elif isinstance(getattr(value.function, "value", None), Transform):
        return value
    else:
        function, given, named = functools.partial, [value.function, *value.args], value.kwargs

    def passed(item: Any) -> Value:
        concrete = containers.concrete(cx, with_callbacks(cx, item, (*around, value)))
        # It might change that, which only lowering a call of it will show. Generated code has been through this.
        if is_reference(concrete.type) and not cx.frame.is_generated:
            cx.unchecked_callbacks.add((around or (value,))[0])
        return concrete

    keywords = {name: passed(each) for name, each in named.items()}
    return cx.emit(function, list(map(passed, given)), INTERNAL, kwargs=keywords)


def check_callback(cx: Context, callback: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
    """Lower one call of a callback, and refuse it if it rearranges a container: shadows would miss that."""
    cx.unchecked_callbacks.remove(callback)
    block, start = cx.block, len(cx.block.statements)
    result = cx.call(callback, args, kwargs)
    ops = list(walk.operations(Block(block.statements[start:])))
    own = {var for op in ops if op.move and not op.move.loads for var in op.targets}
    if any(op.move and op.written and op.args[0] not in own for op in ops):
        raise cx.refuse("a solver's callback changes a list, a dict or an object")
    return result


def _factory(cx: Context, closure: Closure) -> tuple[Definition, list[Any]]:
    if any(isinstance(node, gast.Nonlocal | gast.Global) for node in gast.walk(closure.tree)):
        raise cx.refuse("a callback assigns to a variable outside itself")
    definition, free = _definition(closure.tree)
    with cx.within(closure.frame, cx.path):
        given = [cx.evaluate(trees.load(name)) for name in free]
    return definition, [*given, *closure.defaults.values()]


@functools.lru_cache(maxsize=1024)
def _definition(tree: Node) -> tuple[Definition, tuple[str, ...]]:
    """`def make_f(its free variables, its defaults): def f(...): ...; return f`, and the names of the former."""
    inner = trees.clone(tree)
    inner.name, spec = "callback" if tree.name == "<lambda>" else tree.name, inner.args
    for parameter in filter(None, (*spec.posonlyargs, *spec.args, *spec.kwonlyargs, spec.vararg, spec.kwarg)):
        parameter.annotation = None
    optional = [each.id for each in (*spec.posonlyargs, *spec.args)][::-1][: len(spec.defaults)][::-1]
    spec.defaults = list(map(trees.load, optional))
    keywords = [each.id for each, default in zip(spec.kwonlyargs, spec.kw_defaults, strict=True) if default]
    spec.kw_defaults = [trees.load(each.id) if each.id in keywords else None for each in spec.kwonlyargs]
    names = {node.id for node in gast.walk(inner) if isinstance(node, gast.Name)}
    free = trees.compile_function(inner, "", sorted(names)).co_freevars
    while inner.name in (*free, *optional, *keywords):
        inner.name += "_"
    body = [inner, gast.Return(trees.load(inner.name))]
    return Definition(trees.function(f"make_{inner.name}", [*free, *optional, *keywords], body)), free
