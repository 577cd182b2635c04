"""Print constants: as literals, as imports or, failing those, as globals that the module is given."""

import builtins
import functools
import math
import sys
import types
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import gast
import numpy as np

from ...ir.nodes import Definition
from ...objects import callables
from ...objects.devices import LIBRARIES
from ...syntax import trees
from ...syntax.trees import Node

PathFinder = Callable[[object], tuple[str, str] | None]

_QUALIFIED = ("math", "operator", "sys")  # like those with an alias, these are imported whole
_FAMOUS = {math.pi: "pi", math.e: "e", math.inf: "inf"}


def _alias(package: str) -> str | None:
    return {"numpy": "np", **{each.packages[0]: each.alias for each in LIBRARIES}}.get(package)


def _is_module_namespace(namespace: dict[str, Any]) -> bool:
    return getattr(sys.modules.get(namespace.get("__name__", "")), "__dict__", None) is namespace


@dataclass(frozen=True, eq=False)
class Subroutine:
    """An extra definition in the generated module. An operation calls it like any other constant."""

    name: str
    define: Callable[[str, "Constants"], list[Node]]  # its definition, under the name that it is given


@functools.lru_cache(maxsize=1024)
def _as_subroutine(definition: Definition) -> Subroutine:
    tree = definition.tree
    return Subroutine(tree.name, lambda name, _: [trees.function(name, tree.args, tree.body)])


class Constants:
    def __init__(self, path_of: PathFinder) -> None:
        self.path_of = path_of
        self.modules: set[str] = set()
        self.imported: dict[tuple[str, str], str] = {}
        self.handed_in: dict[str, object] = {}
        self.subroutines: dict[Subroutine, list[Node]] = {}
        self.names: dict[str, object] = {}  # every global name that the code reads, with what it stands for

    def spell(self, value: Any) -> Node:
        if type(value) in (int, float) and (value < 0 or math.copysign(1, value) < 0):
            return gast.UnaryOp(gast.USub(), self.spell(-value))  # a negative Constant would print as `-2 ** x`
        if type(value) is float and (value in _FAMOUS or math.isnan(value)):
            return self.from_module("numpy", _FAMOUS.get(value, "nan"))
        if type(value) is complex and (value.real or not 0 <= value.imag < math.inf):
            return trees.call(self.spell(complex), self.spell(value.real), self.spell(value.imag))
        if type(value) in (bool, int, float, complex, str, bytes, types.NoneType, types.EllipsisType):
            return trees.constant(value.imag * 1j if type(value) is complex else value)
        if type(value) is tuple:
            return trees.tuple_of(map(self.spell, value))
        if isinstance(value, types.UnionType):
            return self.spell(value.__args__)
        if isinstance(value, np.generic) and type(value.item()) in (bool, int, float, complex):
            return trees.call(self.spell(type(value)), self.spell(value.item()))
        if isinstance(value, np.dtype) and value.kind in "fciub" and value.isnative:
            return trees.call(self.spell(np.dtype), trees.constant(value.name))
        if value is types.NoneType:
            return trees.call(self.spell(type), trees.constant(None))
        if type(value) is dict and _is_module_namespace(value):
            modules = gast.Subscript(self.from_module("sys", "modules"), trees.constant(value["__name__"]), gast.Load())
            return trees.call(self.spell(vars), modules)
        if isinstance(value, Definition):
            value = _as_subroutine(value)
        if isinstance(value, types.ModuleType) and sys.modules.get(value.__name__) is value:
            return self._module(value.__name__)
        if isinstance(value, Subroutine):
            name = self._claim(value.name, value)
            if value not in self.subroutines:
                self.subroutines[value] = value.define(name, self)
            return trees.load(name)
        if path := self.path_of(value):
            return self.from_module(*path)
        name = self._claim(getattr(value, "__name__", type(value).__name__.lower()), value)
        self.handed_in[name] = value
        return trees.load(name)

    def from_module(self, module: str, dotted: str) -> Node:
        first, *rest = dotted.split(".")
        if module == "builtins":
            self.names[first] = module, first
        elif (package := module.partition(".")[0]) in _QUALIFIED or _alias(package):
            first, rest = self._import(package), f"{module}.{dotted}".split(".")[1:]
        else:
            first = self.imported.setdefault((module, first), self._claim(first, (module, first)))
        node = trees.load(first)
        for name in rest:
            node = trees.attribute(node, name)
        return node

    def _module(self, name: str) -> Node:
        package, _, last = name.rpartition(".")
        return self.from_module(package, last) if package else trees.load(self._import(name))

    def _import(self, package: str) -> str:
        self.modules.add(package)
        name = _alias(package) or package
        self.names[name] = name
        return name

    def _claim(self, name: str, owner: object) -> str:
        name = name if name.isidentifier() else "function"
        name += "_" * (name in vars(builtins))  # the code may call that built-in too
        while (held := self.names.setdefault(name, owner)) is not owner and not (
            isinstance(owner, tuple) and isinstance(held, tuple) and held == owner
        ):
            name += "_"
        return name

    def imports(self) -> list[Node]:
        statements = [gast.Import([gast.alias(name, _alias(name))]) for name in sorted(self.modules)]
        for module in sorted(
            {module for module, _ in self.imported}, key=lambda each: (callables.is_ours_by_name(each), each)
        ):
            names = sorted((name, alias) for (origin, name), alias in self.imported.items() if origin == module)
            statements.append(
                gast.ImportFrom(
                    module, [gast.alias(name, alias if alias != name else None) for name, alias in names], 0
                )
            )
        return statements
