"""Write a compiled function as Python, with the user's names and each statement quoted above its code."""

import collections
import itertools
import keyword
import math
import re
import unicodedata
from collections.abc import Iterable
from typing import Any

import gast
import numpy as np

from ...syntax import trees
from ...syntax.trees import Node
from ..python.constants import Constants, Subroutine
from ..python.printer import comment
from .loops.code import (
    Apply,
    Assign,
    Branch,
    Element,
    Expression,
    For,
    Literal,
    Statement,
    Store,
    While,
    Whole,
    expressions_of,
    statements_in,
)
from .loops.integers import Linear, Symbol, Variable
from .loops.values import Stack
from .lower.boundary import OrNone, declared
from .optimize.aliasing import Aliasing
from .optimize.threads import SharedPass
from .runtime.notation import CLASSES

RUNTIME = "tangentish.backends.native.runtime"

_WORD = re.compile(r"(?<![\w.'])[a-z]\w*(?=[(.])")  # a function or a module
_BUILTINS = ("abs", "complex", "float", "len", "max", "min", "not", "range")
_COUNTERS = "ijklmpqr"


class Printer:
    def __init__(
        self, body: list[Statement], inlined: dict[Variable, Expression], aliasing: Aliasing, constants: Constants
    ) -> None:
        self.inlined, self.aliasing, self.constants = inlined, aliasing, constants
        everything = [*statements_in(body), *(Assign((), each, body[0].origin) for each in inlined.values())]
        templates = {getattr(each, "template", "") for statement in everything for each in expressions_of(statement)}
        words = sorted({word for template in templates for word in _WORD.findall(template)})
        self.functions = {
            word: constants.from_module(RUNTIME, word).id for word in words if word not in (*_BUILTINS, "np", "math")
        }
        self.taken = {"memory", "np", "math", *_BUILTINS, *self.functions.values()}
        self.counters: set[str] = set()  # every name that a counter has had, for other counters to have again
        self.names: dict[Variable, str] = {}
        self.groups: dict[object, int] = collections.defaultdict(itertools.count(1).__next__)
        self.packed: set[Variable] = set()
        self.passes: dict[SharedPass, str] = {}

    def name(self, variable: Variable) -> str:
        if variable not in self.names:
            self.names[variable] = self._free(_numbered(variable.hint), self.counters)
            self.taken.add(self.names[variable])
        return self.names[variable]

    def _free(self, candidates: Iterable[str], others: Iterable[str]) -> str:
        return next(name for name in candidates if name not in self.taken and name not in others)

    def group(self, variable: Variable) -> int:
        return self.groups[self.aliasing.group(variable)]

    def notation(self, of: Any) -> str:
        match of:
            case Variable(is_scalar=True):
                return self.notation(of.dtype)
            case Variable():
                axes = ", ".join(":" * len(of.kept_shape)) or "()"
                return f"{self.notation(of.dtype)}[{axes}] @ {self.group(of)}"
            case tuple():
                return f"({', '.join(map(self.notation, of))}{',' * (len(of) == 1)})"
            case frozenset():
                return " | ".join(self.notation(each) for each in CLASSES if each in of)
            case OrNone(inner):
                return f"{self.notation(inner)} | None"
            case Stack():
                return self.notation(declared(of.entry, iter(of.slots)) if of.is_shared else tuple(of.slots))
            case [stack]:
                return ("{{{}}}" if stack.variable in self.packed else "[{}]").format(self.notation(stack))
        return "None" if of is None else "bool_" if of is np.bool_ else str(of.__name__)

    def text(self, expression: Expression) -> str:
        match expression:
            case Literal(value, dtype):
                return self._literal(value, dtype)
            case Linear():
                return self._linear(expression)
            case Element(variable) if variable in self.inlined:
                return self.text(self.inlined[variable])
            case Element(variable) if not variable.is_scalar:
                return f"{self.name(variable)}[{', '.join(map(self.text, expression.kept_indices)) or '()'}]"
            case Element(variable) | Whole(variable):
                return self.name(variable)
            case Apply(template, operands):
                template = _WORD.sub(lambda word: self.functions.get(word[0], word[0]), template)
                return template.format(*(f"({self.text(each)})" for each in operands))
        return repr(self.notation(expression.of))

    def _literal(self, value: Any, dtype: Any) -> str:
        if isinstance(value, SharedPass):
            return self.passes[value]
        if isinstance(value, Subroutine):
            return repr(self.constants.spell(value).id)
        if dtype is np.complex128:
            parts = (self._literal(each, np.float64) for each in (complex(value).real, complex(value).imag))
            return "complex({}, {})".format(*parts)
        if dtype not in (np.float32, np.float64):
            return repr(value)
        text = (
            repr(float(value))
            if math.isfinite(value)
            else repr(float(value)).replace("inf", "np.inf").replace("nan", "np.nan")
        )
        return f"np.float32({text})" if dtype is np.float32 else text

    def _linear(self, linear: Linear) -> str:
        factors, constant = linear.terms
        terms = [(factor, self.name(symbol)) for symbol, factor in sorted(factors.items(), key=_reading_order)]
        parts = [(factor, name if abs(factor) == 1 else f"{abs(factor)} * {name}") for factor, name in terms]
        parts += [(constant, str(abs(constant)))] if constant or not parts else []
        parts.sort(key=lambda part: part[0] < 0)
        return " ".join(f"{'-' if factor < 0 else '+'} {part}" for factor, part in parts).removeprefix("+ ")

    def node(self, text: str) -> Node:
        tree = gast.parse(text).body[0]
        for each in gast.walk(tree):
            if isinstance(each, gast.Name) and each.id in ("np", "math"):
                self.constants.from_module({"np": "numpy"}.get(each.id, each.id), "inf")
        return tree

    def block(self, body: list[Statement], quoted: tuple[str, ...], counters: tuple[str, ...] = ()) -> list[Node]:
        """`quoted` is the comment already in force."""
        nodes: list[Node] = []
        for statement in body:
            is_incidental = isinstance(statement, Assign) and (statement.is_check or statement.ends_iteration)
            if (quote := statement.origin.quote) and quote != quoted and not is_incidental:
                nodes += [comment("")] * bool(nodes) + list(map(comment, quoted := quote))
            nodes += self._statement(statement, quoted, counters)
        return nodes or [gast.Pass()]

    def _statement(self, statement: Statement, quoted: tuple[str, ...], counters: tuple[str, ...]) -> list[Node]:
        match statement:
            case Store(target, value, _, update):
                return [self.node(f"{self.text(target)} {update}= {self.text(value)}")]
            case Assign(targets, value):
                return [self.node(f"{', '.join(map(self.name, targets))}{' = ' * bool(targets)}{self.text(value)}")]
            case For(counter, (start, stop, step), body):
                bounds = [start, stop, step] if not step.same(1) else [stop] if start.same(0) else [start, stop]
                header = f"range({', '.join(map(self.text, bounds))})"
                name = self._counter(counter, counters)
                node = self.node(f"for {name} in {header}: pass")
                node.body = self.block(body, quoted, (*counters, name))
            case While(test, body):
                node = self.node(f"while {self.text(test)}: pass")
                node.body = self.block(body, quoted, counters)
            case Branch(test, _, then, orelse, breaks):
                node = self.node(f"if {'not ' * bool(orelse and not then)}({self.text(test)}): break")
                node.body = node.body if breaks else self.block(then or orelse, quoted, counters)
                node.orelse = self.block(orelse, quoted, counters) if then and orelse else []
        return [node]

    def _counter(self, counter: Symbol, in_use: tuple[str, ...]) -> str:
        candidates = _numbered(counter.hint) if counter.hint else itertools.chain(_COUNTERS, _numbered("i"))
        self.names[counter] = name = self._free(candidates, in_use)
        self.counters.add(name)
        return name

    def parameter(self, variable: Variable, declaration: Any) -> Node:
        return gast.Name(self.name(variable), gast.Param(), trees.constant(self.notation(declaration)), None)


def _reading_order(term: tuple[Symbol, int]) -> Any:
    return not term[0].span, term[0].order


def _numbered(hint: str) -> Iterable[str]:
    base = unicodedata.normalize("NFKC", hint)
    base = "value" if not base.isidentifier() else f"{base}_" if keyword.iskeyword(base) else base
    return itertools.chain([base], (f"{base}_{number}" for number in itertools.count(2)))
