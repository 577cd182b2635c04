"""The builder of the loop IR. It emits statements, and hoists the guard of each assumption as far as it can.

A failed guard bails out, which hands the whole call to NumPy. So a needless failure costs time, never the answer.

A symbol is *small* if it is below about `LARGEST_INTEGER`, so that no linear form in it overflows. Python's integers
are, and so is any symbol with a lower bound or a span. NumPy's `int64` may be anything, and wraps as it does there.
"""

import contextlib
import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from ....ir.dtypes import DTypes
from ....ir.nodes import Op, Origin, Var
from ..runtime.notation import LARGEST_INTEGER
from . import opcodes as ops
from .code import Allocate, Assign, Element, Expression, For, Literal, Opcode, Statement, Store, bodies_of, formula
from .integers import LARGEST_FACTOR, ONE, ZERO, Linear, Scope, Symbol, Variable, all_same
from .opcodes import A, B, cast
from .values import Array, Indices, Numeric, Scalar, Uncompilable, machine_type

_SMALL = 1e12  # a round number below `LARGEST_INTEGER`
_IS_SMALL = formula(ops.LT(ops.ABS(ops.FLOAT(A)), _SMALL))
_REQUIRE_SMALL_PRODUCT = formula(ops.REQUIRE(ops.LT(ops.ABS(ops.MUL(ops.FLOAT(A), B)), _SMALL)))
_REQUIRE_EQ, _REQUIRE_GE = (formula(ops.REQUIRE(test(A, B))) for test in (ops.EQ, ops.GE))


class Flow(NamedTuple):
    """An alias edge: `target` may refer to the memory of `source`. If it is loop-carried, `around` is that loop."""

    source: object
    target: object
    around: Scope | None = None


class _Guard(NamedTuple):
    """A pending guard that `margin >= 0`. It is dropped if equalities found later prove it."""

    margin: Linear
    origin: Origin


class Writer:
    operation: Op  # the one being lowered, which the next four attributes describe
    hint, is_named = "value", False
    operands_overlap = operands_change = False

    def __init__(self, origin: Origin, assumptions: dict[Any, Any]) -> None:
        self.scope, self.origin = Scope(), origin
        self.assumptions, self.must_retry = assumptions, False  # the layouts that earlier attempts found necessary
        self.flows: list[Flow] = []
        self.sources: set[object] = set()  # the memory that comes from outside
        self.kept: set[Variable] = set()  # list slots; an array that flows into one must last until the call ends
        self.reshapes: dict[Variable, Array] = {}  # the array that each variable views in another shape
        self.tapes: set[Var] = set()
        self.bounded: set[Symbol] = set()  # the products that are checked for overflow
        self.serials = itertools.count(1)

    def revise(self, key: Any, layout: Any) -> None:
        self.assumptions[key], self.must_retry = layout, True

    def is_allocated_here(self, array: Variable) -> bool:
        return any(isinstance(each, Allocate) and each.variable is array for each in self.scope.statements)

    @property
    def in_loop(self) -> bool:
        return any(each.is_loop for each in self.scope.chain)

    def add(self, statement: Statement) -> None:
        self.scope.statements.append(statement)

    def do(self, opcode: Opcode, *operands: Expression) -> None:
        self.add(Assign((), opcode(*operands), self.origin))

    def store(self, target: Element, value: Expression, update: Opcode | None = None) -> None:
        self.add(Store(target, cast(value, target.dtype), self.origin, update))

    @contextlib.contextmanager
    def inside(self, scope: Scope) -> Iterator[list[Any]]:
        outer, self.scope = self.scope, scope
        yield scope.statements
        self.scope = outer

    def finish(self) -> list[Statement]:
        """The finished body, with the pending guards emitted."""
        pending = [self.scope.statements]
        while pending:
            body = pending.pop()
            body[:] = _with_guards(body)
            pending += [inner for statement in body for inner in bodies_of(statement)]
        return self.scope.statements

    # Scalars

    def temporary(self, expression: Expression, hint: str = "") -> Element:
        variable = Element(Variable(hint or self.hint, expression.dtype, is_named=self.is_named and not hint))
        self.store(variable, expression)
        return variable

    def scalar(self, expression: Expression, dtypes: DTypes) -> Scalar:
        expression = cast(expression, machine_type(dtypes))
        if isinstance(expression, Literal):
            return Scalar(Scalar.of(expression.dtype(expression.value)).expression, dtypes)
        return Scalar(self.integer(expression) if expression.dtype is np.int64 else self.temporary(expression), dtypes)

    def symbol(self, symbol: Symbol, least: float = -math.inf) -> Linear:
        """Declare a symbol that has just been assigned."""
        symbol.scope, symbol.serial, symbol.least, symbol.guards = self.scope, next(self.serials), least, []
        self.scope.statements.append(symbol.guards)
        return Linear.of(symbol)

    def integer(self, expression: Expression, hint: str = "", least: float = -math.inf) -> Linear:
        if isinstance(expression, Linear):
            return expression
        symbol = Symbol(hint or self.hint, np.int64)
        self.store(Element(symbol), expression)
        return self.symbol(symbol, least)

    def computed(self, opcode: Opcode, *operands: Linear, hint: str = "", least: float = -math.inf) -> Linear:
        """An integer from an opcode without effects, with CSE and hoisted out of the loops that it is invariant in."""
        chain, key = self.scope.chain, (opcode, least >= 0, *(each.key for each in operands))
        if known := self._available(key):
            return known
        depth = max(each.depth for each in operands)
        # What is later assumed about it must not leak out of a branch that only some iterations take.
        branches = [k for k, scope in enumerate(chain) if depth and not scope.is_loop]
        with self.inside(scope := chain[max([depth, *branches])]):
            scope.known[key] = self.integer(opcode(*operands, dtype=np.int64), hint, least)
        return scope.known[key]

    def _available(self, key: Any) -> Linear | None:
        return next((scope.known[key] for scope in self.scope.chain if key in scope.known), None)

    def at_least_zero(self, value: Linear, hint: str = "length") -> Linear:
        if value.constant is not None or value.least >= 0:
            return ZERO if value.least < 0 else value
        return self.computed(ops.MAX, value, ZERO, hint=hint, least=0)

    def count(self, start: Linear, stop: Linear, step: int) -> Linear:
        """The length of a range."""
        return self.in_steps(self.at_least_zero(stop - start if step > 0 else start - stop), abs(step))

    def in_steps(self, distance: Linear, step: int) -> Linear:
        if distance.constant is not None:
            return Linear.of(-(-distance.constant // step))
        if step == 1:
            return distance
        return self.computed(ops.FLOOR_DIV, distance + (step - 1), Linear.of(step), hint="count", least=0)

    def times(self, one: Linear, other: Linear) -> Linear:
        for factor, rest in ((one.constant, other), (other.constant, one)):
            if factor is not None:
                factors, constant = (rest * factor).terms
                if abs(constant) < LARGEST_INTEGER and all(abs(each) < LARGEST_FACTOR for each in factors.values()):
                    return rest * factor
        least = 0 if min(one.least, other.least) >= 0 else -math.inf
        product = self.computed(ops.MUL, one, other, hint="product", least=least)
        ((symbol, _),) = product.given
        if symbol not in self.bounded and symbol.guards is not None:
            symbol.guards.append(Assign((), _REQUIRE_SMALL_PRODUCT(one, other), self.origin))
            self.bounded.add(symbol)
        return product

    def size(self, shape: Sequence[Linear]) -> Linear:
        size = ONE
        for length in shape:
            if size.constant is not None and length.constant is not None or size.same(1) or length.same(1):
                size = self.times(size, length)
            else:
                size = self.computed(ops.MUL, size, length, hint="size", least=0)
        return size

    # Guards

    def require(self, test: Opcode, *operands: Expression | float) -> None:
        self.do(ops.REQUIRE, test(*operands))

    def require_small(self, value: Expression) -> None:
        self.require(_IS_SMALL, value)

    def keep_small(self, value: Expression) -> None:
        """Guard that a sum of small symbols is small, before it defines another. A short step needs no guard."""
        factors, constant = value.terms if isinstance(value, Linear) else (None, 0)
        if factors is None or sum(map(abs, factors.values())) > 1 or (factors and abs(constant) > 16):
            self.require_small(value)

    def equate(self, one: Linear, other: Linear) -> Linear:
        """Assume that two lengths are equal, from where the later of them is defined."""
        difference = one - other
        symbol = difference.latest
        if symbol and symbol.guards is not None and abs(factor := difference.symbols[symbol]) == 1:
            rest = Linear.of(symbol) - difference * factor
            symbol.guards.append(Assign((), _REQUIRE_EQ(Element(symbol), rest), self.origin))
            symbol.equals = rest
        elif difference.constant != 0:
            self.require(ops.EQ, one, other)
        return one

    def require_at_least_zero(self, margin: Linear) -> None:
        """Guard that `margin >= 0`. Its worst case is tested outside a loop where that is equivalent."""
        if margin.least >= 0:
            return
        scope = self.scope
        while scope.parent and scope.counter and scope.counter.span:
            wider = margin.at_lowest(scope.counter)
            may_be_idle = scope.counter not in margin.symbols and any(each.depth for each in scope.counter.span)
            if wider.depth == scope.depth or may_be_idle or (wider.constant or 0) < 0:
                break
            margin, scope = wider, scope.parent
        symbol = margin.latest
        if symbol and symbol.scope is scope and symbol.guards is not None:
            symbol.guards.append(_Guard(margin, self.origin))
        else:
            scope.statements.append(_Guard(margin, self.origin))

    def position(self, index: Linear, length: Linear) -> Linear:
        """The index, bounds-checked and made non-negative."""
        if index.least < 0 and (index * -1).least <= 0:
            key = "checked", index.key, length.key
            checked = ops.CHECKED(index, length, dtype=np.int64)
            return self._available(key) or self.scope.known.setdefault(key, self.integer(checked, "index", 0))
        position = index if index.least >= 0 else index + length
        self.require_at_least_zero(length - 1 - position if index.least >= 0 else position)
        return position

    def broadcast(self, *shapes: Sequence[Linear]) -> tuple[Linear, ...]:
        """The broadcast shape. Only a length that is known to be 1 stretches; the others are guarded to be equal."""
        result = [ONE] * max(map(len, shapes), default=0)
        for shape in shapes:
            for axis, length in enumerate(shape, len(result) - len(shape)):
                if not length.same(1):
                    result[axis] = length if result[axis].same(1) else self.equate(result[axis], length)
        return tuple(result)

    # Arrays

    def allocate(self, dtype: Any, shape: Sequence[Linear], hint: str = "") -> Array:
        variable = Variable(hint or self.hint, dtype, tuple(shape), self.is_named and not hint)
        self.add(Allocate(variable, self.scope, self.origin))
        return Array.of(variable)

    @contextlib.contextmanager
    def loop(
        self, hint: str, start: Linear, stop: Linear, step: Linear = ONE, may_break: bool = False, is_nest: bool = False
    ) -> Iterator[Linear]:
        scope = Scope(self.scope, is_loop=True)
        counter = Symbol(hint, np.int64, scope=scope)
        if step.constant:
            counter.span = (start, stop - 1) if step.constant > 0 else (stop + 1, start)
            scope.counter = counter if abs(step.constant) == 1 and not may_break else None
        origin = self.origin
        with self.inside(scope) as body:
            yield Linear.of(counter)
        self.add(For(counter, (start, stop, step), body, origin, is_nest))

    @contextlib.contextmanager
    def each(self, shape: Sequence[Linear]) -> Iterator[Indices]:
        """A loop nest over every index of this shape."""
        with contextlib.ExitStack() as nest:
            yield tuple(
                ZERO if length.same(1) else nest.enter_context(self.loop("", ZERO, length, is_nest=True))
                for length in shape
            )

    def tabulate(self, dtype: Any, shape: Sequence[Linear], entry: Callable[[Indices], Any], hint: str = "") -> Array:
        result = self.allocate(dtype, shape, hint)
        with self.each(shape) as at:
            self.store(result[at], entry(at))
        return result

    def copy(self, value: Numeric, dtype: Any = None, hint: str = "") -> Array:
        self.assign(result := self.allocate(dtype or value.dtype, value.shape, hint), value)
        return result

    def fit(self, shape: Sequence[Linear], value: Numeric) -> Numeric:
        """The value, ready to be broadcast to this shape as in an assignment."""
        extra = len(value.shape) - len(shape)
        if isinstance(value, Array) and extra > 0:
            if not all(length.same(1) for length in value.shape[:extra]):
                raise Uncompilable("a value with more axes than the array that it goes into")
            value = value.view(value.shape[extra:], lambda at: (*[ZERO] * extra, *at))
        for mine, theirs in zip(shape[::-1], value.shape[::-1], strict=False):
            if not theirs.same(1):
                self.equate(mine, theirs)
        return value

    def assign(self, target: Array, value: Numeric, update: Opcode | None = None) -> None:
        """`target[...] = value`, or an augmented assignment. The two must not overlap."""
        value = self.fit(target.shape, value)
        if isinstance(value, Array) and value.variable in self.reshapes and value.is_whole:
            source = self.reshapes[value.variable]  # in its shape, the loop can fuse with the one that fills it
            if all_same(target.shape, value.shape) and (split := target.split_as(source.shape)):
                target, value = split, source
        with self.each(target.shape) as at:
            self.store(target[at], value[at], update)


def _with_guards(body: list[Any]) -> list[Statement]:
    """Emit a body's pending guards, except those that a stricter one implies."""
    done: list[Statement] = []
    checked: dict[Any, int] = {}
    for entry in body:
        group = entry if isinstance(entry, list) else [entry]
        for each in sorted(group, key=lambda each: each.margin.terms[1] if isinstance(each, _Guard) else -math.inf):
            if not isinstance(each, _Guard):
                done.append(each)
                continue
            symbols, constant = each.margin.key
            if each.margin.least < 0 and constant < checked.get(symbols, math.inf):
                checked[symbols] = constant
                larger = Linear(tuple(term for term in each.margin.symbols.items() if term[1] > 0), max(constant, 0))
                done.append(Assign((), _REQUIRE_GE(larger, larger - each.margin), each.origin))
    return done
