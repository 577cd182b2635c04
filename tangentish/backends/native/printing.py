"""Print the loop IR as Python, with the user's names and each source statement quoted above its code."""

import collections
import functools
import itertools
import keyword
import math
import unicodedata
from collections.abc import Iterable, Sequence
from typing import Any

import gast
import numpy as np

from ...syntax import trees
from ...syntax.trees import Node
from ..python.constants import Constants, Subroutine
from ..python.printer import comment
from .loops import code
from .loops import opcodes as ops
from .loops.code import Apply, Assign, Branch, Element, Expression, For, Function, Literal, Statement, Store
from .loops.integers import Linear, Symbol, Variable
from .loops.values import Stack
from .lower.boundary import OrNone, declared
from .optimize.aliasing import Aliasing
from .optimize.threads import ParallelNest
from .runtime.notation import CLASSES

_RESERVED = ("memory", "np", "math", "abs", "complex", "float", "len", "max", "min", "range")
_COUNTERS = "ijklmpqr"


class Printer:
    """Prints one function. `inlined` has the expressions to print in the place of single-use scalars."""

    def __init__(
        self, body: list[Statement], inlined: dict[Variable, Expression], aliasing: Aliasing, constants: Constants
    ) -> None:
        self.inlined, self.aliasing, self.constants = inlined, aliasing, constants
        parts = [each for statement in code.statements_in(body) for each in code.expressions_of(statement)]
        parts += code.parts_of(*inlined.values())
        called = {each.name for each in code.functions_in(parts) if each.module == ops.RUNTIME}
        self.taken = {*_RESERVED, *(constants.from_module(ops.RUNTIME, name).id for name in sorted(called))}
        self.counters: set[str] = set()  # the names of loop counters, which only other counters may reuse
        self.names: dict[Variable, str] = {}
        self.groups: dict[object, int] = collections.defaultdict(itertools.count(1).__next__)
        self.packed: set[Variable] = set()
        self.nests: dict[ParallelNest, str] = {}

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
        """A type, as `runtime/notation.py` reads it."""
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

    def node(self, expression: Expression, bound: Sequence[Node] = ()) -> Node:
        """Inside a formula, `bound` has the nodes of its operands."""
        match expression:
            case Literal(value, dtype):
                return self._literal(value, dtype)
            case Linear():
                return self._linear(expression)
            case Element(variable) if variable in self.inlined:
                return self.node(self.inlined[variable])
            case Element(variable) if not variable.is_scalar:
                return self.node(ops.ITEM(code.Whole(variable), ops.one_or_tuple(expression.kept_indices)))
            case Element(variable) | code.Whole(variable):
                return trees.load(self.name(variable))
            case code.Operand(place):
                return bound[place]
            case Apply(opcode, operands):
                return self._spelt(opcode.spelling, [self.node(each, bound) for each in operands])
        return trees.constant(self.notation(expression.of))

    def _spelt(self, spelling: Any, operands: list[Node]) -> Node:
        match spelling:
            case Apply():
                return self.node(spelling, operands)
            case Function(module, name, takes_workspace):
                function = trees.load(name) if module == "builtins" else self.constants.from_module(module, name)
                return trees.call(function, *[trees.load("memory")] * takes_workspace, *operands)
            case gast.operator():
                return functools.reduce(lambda left, right: gast.BinOp(left, spelling, right), operands)
            case gast.cmpop():
                return gast.Compare(operands[0], [spelling] * len(operands[1:]), operands[1:])
            case gast.unaryop():
                return gast.UnaryOp(spelling, *operands)
        return spelling(*operands)

    def _literal(self, value: Any, dtype: Any = None) -> Node:
        if isinstance(value, ParallelNest):
            return trees.load(self.nests[value])
        if isinstance(value, Subroutine):
            return trees.constant(self.constants.spell(value).id)
        if dtype is np.complex128:
            return trees.call(trees.load("complex"), *map(self._literal, (complex(value).real, complex(value).imag)))
        if dtype is np.float32:
            return self.node(ops.convert_to(dtype)(float(value)))
        value = float(value) if dtype is np.float64 else value
        if math.copysign(1, value) < 0 and not math.isnan(value):
            return self.node(ops.NEG(-value))
        return trees.constant(value) if math.isfinite(value) else self.constants.spell(value)

    def _linear(self, linear: Linear) -> Node:
        """Counters come first, and subtracted terms last."""
        factors, constant = linear.terms
        symbols = sorted(factors, key=lambda each: (not each.span, each.order))
        terms: list[tuple[int, Node]] = [(factors[each], trees.load(self.name(each))) for each in symbols]
        terms += [(constant, None)] if constant or not terms else []

        def term(factor: int, name: Node) -> Node:
            if name and abs(factor) == 1:
                return name if factor > 0 else gast.UnaryOp(gast.USub(), name)
            return gast.BinOp(self._literal(factor), gast.Mult(), name) if name else self._literal(factor)

        first, *rest = sorted(terms, key=lambda each: each[0] < 0)
        total = term(*first)
        for factor, name in rest:
            total = gast.BinOp(total, gast.Sub() if factor < 0 else gast.Add(), term(abs(factor), name))
        return total

    def block(self, body: list[Statement], quoted: tuple[str, ...], counters: tuple[str, ...] = ()) -> list[Node]:
        """`quoted` is the source text that the last comment showed, and `counters` the names of the enclosing loops."""
        nodes: list[Node] = []
        for statement in body:
            is_incidental = isinstance(statement, Assign) and (statement.is_guard or statement.ends_iteration)
            if (quote := statement.origin.quote) and quote != quoted and not is_incidental:
                nodes += [comment("")] * bool(nodes) + list(map(comment, quoted := quote))
            nodes.append(self._statement(statement, quoted, counters))
        return nodes or [gast.Pass()]

    def _statement(self, statement: Statement, quoted: tuple[str, ...], counters: tuple[str, ...]) -> Node:
        match statement:
            case Store(target, value, _, update):
                left, right = self.node(target), self.node(value)
                return gast.AugAssign(left, update.spelling, right) if update else trees.assign(left, right)
            case Assign((), value):
                return node if isinstance(node := self.node(value), gast.stmt) else gast.Expr(node)
            case Assign(targets, value):
                return trees.assign(self.node(ops.one_or_tuple(map(code.Whole, targets))), self.node(value))
            case For(counter, (start, stop, step), body):
                bounds = [start, stop, step] if not step.same(1) else [stop] if start.same(0) else [start, stop]
                span, name = self.node(ops.RANGE(*bounds)), self._counter(counter, counters)
                return gast.For(trees.store(name), span, self.block(body, quoted, (*counters, name)), [], None)
            case code.While(test, body):
                return gast.While(self.node(test), self.block(body, quoted, counters), [])
            case Branch(test, _, then, orelse, breaks):
                node = gast.If(self.node(ops.NOT(test) if orelse and not then else test), [gast.Break()], [])
                node.body = node.body if breaks else self.block(then or orelse, quoted, counters)
                node.orelse = self.block(orelse, quoted, counters) if then and orelse else []
        return node

    def _counter(self, counter: Symbol, in_use: tuple[str, ...]) -> str:
        candidates = _numbered(counter.hint) if counter.hint else itertools.chain(_COUNTERS, _numbered("i"))
        self.names[counter] = name = self._free(candidates, in_use)
        self.counters.add(name)
        return name

    def parameter(self, variable: Variable, declaration: Any) -> Node:
        return gast.Name(self.name(variable), gast.Param(), trees.constant(self.notation(declaration)), None)


def _numbered(hint: str) -> Iterable[str]:
    base = unicodedata.normalize("NFKC", hint)
    base = "value" if not base.isidentifier() else f"{base}_" if keyword.iskeyword(base) else base
    return itertools.chain([base], (f"{base}_{number}" for number in itertools.count(2)))
