"""Mod/ref analysis for code that runs without being differentiated: which names it may read and assign.

It goes by spelling alone: `self.cache[key] = v` assigns `cache`, whatever `self` is.
"""

import functools
import re
import types
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import gast

from ..errors import Unsupported
from ..objects import callables
from ..objects.registry import is_python_class
from . import source
from .reachability import in_program, names_in, variables_of
from .trees import Node

_MUTATORS = {
    *("append", "appendleft", "extend", "extendleft", "insert", "pop", "popleft", "sort"),  # of lists and deques
    *("add", "clear", "popitem", "setdefault", "update"),  # of sets and dicts
    *("fill", "put"),  # of arrays
}
_WRITE_TO_FIRST = frozenset(["at", "copyto", "heappush", "heappushpop", "heapreplace", "insort", "place", "putmask"])
_CHANGING = re.compile("__((set|del)(item|attr|state)?|delete|call|next|enter|exit|i(?!n|ter)[a-z]+)__")
_CONSTRUCTORS = ("__init__", "__new__", "__post_init__", "__init_subclass__", "__setstate__")


class Footprint(NamedTuple):
    functions: list[types.FunctionType]  # every function that may run
    assigns: frozenset[str]  # variables, attributes and string keys

    def state(self) -> list[tuple[str, Any]]:
        """The data in globals and closures that the code reads and does not assign."""
        named = (pair for function in self.functions for pair in variables_of(function))
        return [(name, value) for name, value in named if name not in self.assigns and not _functions_behind(value)]


def footprint(roots: Iterable[Any], classes: Iterable[type] = (), is_observed: bool = False) -> Footprint:
    """The footprint of calling the roots or their special methods. Methods are also sought in `classes`.

    If `is_observed`, the roots are only compared, hashed, printed or converted, and neither called nor changed.
    """
    roots = list(roots)
    found = list(in_program(roots))
    owners = {*classes, *(each for each in found if isinstance(each, type) and callables.is_users_own(each))}
    members = [pair for cls in owners for base in cls.__mro__ if is_python_class(base) for pair in vars(base).items()]
    in_classes = {id(function) for _, member in members for function in _functions_behind(member)}
    free = (each for each in found if type(each) is types.FunctionType and id(each) not in in_classes)
    pending = [] if is_observed else [function for each in roots for function in _functions_behind(each)]
    pending += filter(callables.is_users_own, free)
    names = {name for name, _ in members if name.startswith("__") and name not in _CONSTRUCTORS}
    names = {name for name in names if not (is_observed and _CHANGING.fullmatch(name))}
    functions: dict[types.FunctionType, None] = {}
    while pending := [
        each
        for each in (*pending, *(f for name, member in members if name in names for f in _functions_behind(member)))
        if each not in functions
    ]:
        functions |= dict.fromkeys(pending)
        names.update(name for each in pending for name in names_in(each.__code__) if name not in _CONSTRUCTORS)
    lazy = {name for name, member in members if name in names and isinstance(member, functools.cached_property)}
    return Footprint(list(functions), frozenset(lazy).union(*map(assigned_by, functions)))


def _functions_behind(member: Any) -> list[types.FunctionType]:
    if isinstance(member, property):
        parts = [member.fget, member.fset]
    elif isinstance(member, functools.cached_property):
        parts = [member.func]
    else:
        parts = [member] if callable(member) or isinstance(member, classmethod) else []
    return [each for part in parts if not isinstance(part, type) and (each := callables.underlying_function(part))]


def assigned_by(function: types.FunctionType) -> frozenset[str]:
    try:
        return _assigned_in(source.definition(function))
    except Unsupported:
        return frozenset(names_in(function.__code__) if callables.has_stores(function.__code__) else ())


@functools.lru_cache(maxsize=4096)
def _assigned_in(tree: Node) -> frozenset[str]:
    nodes = list(gast.walk(tree))
    own = {node.id for node in nodes if isinstance(node, gast.Name) and isinstance(node.ctx, gast.Store)}
    aliases = (node for node in nodes if isinstance(node, gast.Assign) and isinstance(node.targets[0], gast.Name))
    sources = [(node.targets[0].id, list(_names_of(node.value))) for node in aliases]
    assigned: set[str] = set()
    for node in nodes:
        match node:
            case gast.Global() | gast.Nonlocal():
                assigned.update(own.intersection(node.names))
            case gast.Attribute(ctx=gast.Store() | gast.Del()):
                assigned.add(node.attr)
            case _:
                for name in (name for target in _changed_in_place(node) for name in _names_of(target)):
                    assigned.update([] if name in own and not _is_declared(name, nodes) else [name])
                    assigned.update(each for alias, names in sources if alias == name for each in names)
    return frozenset(assigned)


def _is_declared(name: str, nodes: list[Node]) -> bool:
    return any(isinstance(node, gast.Global | gast.Nonlocal) and name in node.names for node in nodes)


def _changed_in_place(node: Node) -> list[Node]:
    match node:
        case gast.Subscript(ctx=gast.Store() | gast.Del()):
            return [node]
        case gast.Call(func=callee):
            name = getattr(callee, "attr", None) or getattr(callee, "id", None)
            changed = [each.value for each in node.keywords if each.arg == "out"]
            if name in _MUTATORS and isinstance(callee, gast.Attribute):
                changed.append(callee.value)
            if name in ("setattr", "__setattr__"):
                changed += [each for each in node.args if isinstance(each, gast.Constant)]
            return [*changed, *node.args[: name in _WRITE_TO_FIRST]]
    return []


def _names_of(node: Node) -> Iterator[str]:
    """The names that identify a container or array: its variable or attribute, and any string keys in its path."""
    match node:
        case gast.Name(id=name) | gast.Attribute(attr=name) | gast.Constant(value=str() as name):
            yield name
        case gast.Subscript():
            yield from _names_of(node.value)
            yield from _names_of(node.slice) if isinstance(node.slice, gast.Constant) else ()
