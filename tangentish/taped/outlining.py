"""Outline each loop of a taped function, so that it can run in the static form once it proves to be long.

Input: a function's tree, before it is instrumented. Output: for each loop, a function of the variables that the loop
reads, which runs it and returns the variables that are read afterwards.
"""

import functools
import types
from collections.abc import Callable, Container, Iterable, Iterator
from typing import Any

import gast

from ..syntax import source, trees
from ..syntax.trees import Node

_LOOPS = (gast.For, gast.While)
_SCOPES = (*trees.FUNCTIONS, gast.ClassDef, gast.GeneratorExp)
_NEED_THE_FRAME = (gast.Return, gast.Yield, gast.YieldFrom, gast.Await, gast.Global, gast.Nonlocal, gast.Delete)
_BIND_WITHOUT_NAME = (gast.FunctionDef, gast.ClassDef, gast.Import, gast.ImportFrom, gast.Match)
_OPERATIONS = (gast.BinOp, gast.UnaryOp, gast.AugAssign, gast.Call, gast.Subscript, gast.Compare)


class OutlinedLoop:
    """`sources` are what a `for` iterates over, by the variables that stand for them in `iterable`."""

    def __init__(self, loop: Node, function: Node, fresh: Callable[[str], str], shadowed: Container[str]) -> None:
        self.tree, self._fresh, self._shadowed = trees.clone(loop), fresh, shadowed
        self.sources: dict[str, Node] = {}
        self.counted = None  # an expression with as many items as the loop has iterations
        if isinstance(loop, gast.For):
            self.tree.iter, self.counted = self._over_variables(self.tree.iter)
        is_repeated = any(_has(each, loop) for each in gast.walk(function) if isinstance(each, _LOOPS))
        read_later = {*_reads(function, skipped=loop), *(_read_first(loop) if is_repeated else ())}
        self.results = [name for name in dict.fromkeys(_assigned(loop)) if name in read_later]
        self.inputs = list(dict.fromkeys([*_read_first(self.tree), *self.results]))
        self.cost = max(1, sum(isinstance(each, _OPERATIONS) for each in gast.walk(loop)))  # of one iteration
        self._code = functools.cache(self._compile)

    def _over_variables(self, items: Node) -> tuple[Node, Node]:
        """The iterable with its sequences in variables, and what to count. The static form needs to see the `zip`."""
        match items:
            case gast.Call(func=gast.Attribute(attr="items" | "keys" | "values"), args=[], keywords=[]):
                items.func.value = self._variable_for(items.func.value)
                return items, items.func.value
            case gast.Call(func=gast.Name(id="range")) if self._is_plain(items):
                items.args = list(map(self._variable_for, items.args))
                return items, items
            case gast.Call(func=gast.Name(id="zip" | "enumerate" | "reversed")) if self._is_plain(items):
                parts = list(map(self._over_variables, items.args))
                items.args = [part for part, _ in parts]
                return items, parts[0][1]
        return (variable := self._variable_for(items)), variable

    def _is_plain(self, call: Node) -> bool:
        has_constant_options = all(isinstance(each.value, gast.Constant) for each in call.keywords)
        has_arguments = bool(call.args) and not any(isinstance(each, gast.Starred) for each in call.args)
        return has_constant_options and has_arguments and call.func.id not in self._shadowed

    def _variable_for(self, node: Node) -> Node:
        if isinstance(node, gast.Constant):
            return node
        self.sources[name := self._fresh("items")] = node
        return trees.placed(trees.load(name), node)

    def bind(self, frame: types.FrameType) -> tuple[types.FunctionType, list[Any]]:
        """The function and its arguments, for the variables that the frame has now."""
        variables, code = frame.f_locals, frame.f_code
        names = tuple(name for name in self.inputs if name in variables)
        own = (*code.co_varnames, *code.co_cellvars, *code.co_freevars)
        unbound = tuple(name for name in self.inputs if name in own and name not in variables)
        function = types.FunctionType(self._code(names, unbound, code.co_filename), frame.f_globals)
        return function, [variables[name] for name in names]

    def _compile(self, names: tuple[str, ...], unbound: tuple[str, ...], file: str) -> types.CodeType:
        kept_local = [gast.Delete([gast.Name(name, gast.Del(), None, None)]) for name in unbound]
        ending = gast.Return(trees.tuple_of(map(trees.load, self.results)))
        for each in (*kept_local, ending):
            trees.placed(each, self.tree).is_implied = True
        tree = gast.copy_location(trees.function("loop", names, [*kept_local, self.tree, ending]), self.tree)
        source.remember(code := trees.compile_function(tree, file), tree)
        return code


def outline_loops(function: Node, fresh: Callable[[str], str], shadowed: Container[str]) -> dict[Node, OutlinedLoop]:
    """`fresh` gives an unused name, and `shadowed` has the names that are not Python's own here."""
    loops = (each for each in trees.walk_scope(function.body) if isinstance(each, _LOOPS))
    return {loop: OutlinedLoop(loop, function, fresh, shadowed) for loop in loops if _can_leave(loop, function)}


def _can_leave(loop: Node, function: Node) -> bool:
    """Whether the loop would do the same in a frame of its own."""
    inside = set(gast.walk(loop))
    if loop.orelse or any(isinstance(each, _NEED_THE_FRAME + _BIND_WITHOUT_NAME) for each in inside):
        return False
    around = [each for each in gast.walk(function) if each not in inside and each is not function]
    shared = {name for each in around if isinstance(each, gast.Global | gast.Nonlocal) for name in each.names}
    shared.update(name for each in around if isinstance(each, _SCOPES) for name in _free_names(each))
    return shared.isdisjoint(_assigned(loop)) and "super" not in _names(inside, gast.Load)


def _free_names(scope: Node) -> set[str]:
    own = trees.parameter_names(scope.args) if isinstance(scope, trees.FUNCTIONS) else []
    return set(_names(gast.walk(scope), gast.Load)).difference(own)


def _has(outer: Node, loop: Node) -> bool:
    return outer is not loop and loop in gast.walk(outer)


def _names(nodes: Iterable[Node], context: type) -> Iterator[str]:
    return (each.id for each in nodes if isinstance(each, gast.Name) and isinstance(each.ctx, context))


def _assigned(loop: Node) -> Iterator[str]:
    """The variables that it assigns. Those of its comprehensions are their own."""
    nodes = list(gast.walk(loop))
    hidden = {node for each in nodes if isinstance(each, gast.comprehension) for node in gast.walk(each.target)}
    return _names((each for each in nodes if each not in hidden), gast.Store)


def _reads(node: Node, skipped: Node = None) -> Iterator[str]:
    """The variables whose values from before the node it may read."""
    if node is skipped:
        return
    if isinstance(node, _LOOPS) and not _has(node, skipped):
        yield from _read_first(node)
        return
    if isinstance(node, gast.Name) and isinstance(node.ctx, gast.Load | gast.Del):
        yield node.id
    elif isinstance(node, gast.AugAssign) and isinstance(node.target, gast.Name):
        yield node.target.id
    for child in gast.iter_child_nodes(node):
        yield from _reads(child, skipped)


def _read_first(loop: Node) -> list[str]:
    """The variables that an iteration may read before it has assigned them."""
    is_for = isinstance(loop, gast.For)
    found = [name for each in ([loop.iter, loop.target] if is_for else [loop.test]) for name in _reads(each)]
    assigned = set(_names(gast.walk(loop.target), gast.Store)) if is_for else set()
    for statement in loop.body:
        found += (name for name in _reads(statement) if name not in assigned)
        if isinstance(statement, gast.Assign):
            assigned.update(name for each in statement.targets for name in _assigned(each))
    return [*found, *(name for each in loop.orelse for name in _reads(each))]
