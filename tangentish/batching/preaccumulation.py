"""Multiply the factors that all seeds share before they meet the seeds (preaccumulation).

Input: a block that is linear in some variables, before those get a batch axis. Output: the same values, with each
elementwise one written as a sum of terms `base * coefficient`, where only the base will have that axis. A sum over
bases that were broadcast becomes a matrix product. The values in between are left for dead code elimination.
"""

import collections
import functools
import operator
from typing import Any, NamedTuple

import numpy as np

from .. import runtime
from ..analysis.aliases import AliasAnalysis
from ..frontend import objects
from ..frontend.context import Context
from ..ir import calls, dtypes, shapes, walk
from ..ir.nodes import Block, Const, Form, Method, Op, Value, Var, tuple_of, variables_in
from ..ir.types import Numeric
from ..semantics.operators import OUT_OF_PLACE

_ONE, _MINUS_ONE = Const(1.0), Const(-1.0)
_SUMS = {operator.add: _ONE, operator.sub: _MINUS_ONE}


class _Term(NamedTuple):
    base: Any
    coefficient: Any = _ONE


def preaccumulate(cx: Context, block: Block, aliases: AliasAnalysis, batched: set[Var]) -> None:
    uses = collections.Counter(var for each in walk.statements(block) for var in set(walk.inputs(each)))
    uses.update(variables_in(block.results))
    for each in walk.all_blocks(block):
        _Rewriter(cx, aliases, batched, uses).rewrite(each)


class _Rewriter:
    def __init__(self, cx: Context, aliases: AliasAnalysis, batched: set[Var], uses: collections.Counter[Var]) -> None:
        self.cx, self.aliases, self.batched, self.uses = cx, aliases, batched, uses
        self.terms: dict[Value, list[_Term]] = {}
        self.own: set[Op | None] = set()  # the operations on coefficients, whose operands never change

    def rewrite(self, block: Block) -> None:
        statements, block.statements = block.statements, []
        with self.cx.inside(block):
            for each in statements:
                self.cx.origin = each.origin
                if isinstance(each, Op) and self._is_plain(each):
                    self._operation(each)
                self.cx.append(each)

    def _is_plain(self, op: Op) -> bool:
        """Whether it computes one batched float64 value from values that never change."""
        if len(op.targets) != 1 or op.unpacks or op.written or op.keep or op.target not in self.batched:
            return False
        values = [op.target, *variables_in(op.operands)]
        are_typed = all(calls.numeric(var) and var.type.rank is not None and not var.type.optional for var in values)
        are_double = all(var.type.only(float, np.float64) for var in values if var in self.batched)
        return are_typed and are_double and not any(self.aliases.changes_after(var, op) for var in values)

    def _operation(self, op: Op) -> None:
        if op.function in (np.sum, Method("sum")):
            terms = self._contracted(op)
        elif terms := self._combined(op):
            self.terms[op.target] = terms
        if terms:
            op.function, op.args, op.kwargs, op.rule = Form.NAME, (self._total(terms),), {}, calls.MAY_ALIAS
            op.augmented = False

    def _combined(self, op: Op) -> list[_Term] | None:
        function, flags = OUT_OF_PLACE.get(op.function, op.function), [each in self.batched for each in op.args]
        if op.kwargs or not all(isinstance(each.type, Numeric) for each in op.args):
            return None
        if function is operator.neg:
            return self._scaled(op, op.args[0], operator.mul, _MINUS_ONE)
        if function in _SUMS and all(flags):
            right = [self._times(each, operator.mul, _SUMS[function]) for each in self._addends(op, op.args[1])]
            return self._merged([*self._addends(op, op.args[0]), *right])
        if function in (operator.mul, operator.truediv) and flags == [True, False]:
            return self._scaled(op, op.args[0], function, op.args[1])
        if function is operator.mul and flags == [False, True]:
            return self._scaled(op, op.args[1], function, op.args[0])
        return None

    def _addends(self, op: Op, value: Any) -> list[_Term]:
        """The value's terms, unless it is computed anyway, for another use."""
        terms = self.terms.get(value, [_Term(value)])
        return terms if self.uses[value] == 1 or _are_broadcast(terms, op.target) else [_Term(value)]

    def _scaled(self, op: Op, value: Any, function: Any, factor: Value) -> list[_Term]:
        terms = self.terms.get(value, [_Term(value)])
        has_factors = self.uses[value] == 1 and all(each.coefficient is not _ONE for each in terms)
        if len(terms) > 1 and not has_factors and not _are_broadcast(terms, op.target):
            terms = [_Term(value)]  # multiplying out would add products
        return [self._times(each, function, factor) for each in terms]

    def _times(self, term: _Term, function: Any, factor: Any) -> _Term:
        if factor is _ONE:
            return term
        if function is operator.mul and term.coefficient is _ONE:
            return _Term(term.base, factor)
        if factor is _MINUS_ONE:
            return _Term(term.base, self._apply(operator.neg, term.coefficient))
        if function is operator.truediv and factor.type.may_be_python and not isinstance(factor, Const):
            function = np.divide  # the seeds were an array, and so did not raise at a pole
        return _Term(term.base, self._apply(function, term.coefficient, factor))

    def _merged(self, terms: list[_Term]) -> list[_Term]:
        merged: dict[Value, Any] = {}
        for base, coefficient in terms:
            merged[base] = self._plus(merged[base], coefficient) if base in merged else coefficient
        return [_Term(*each) for each in merged.items()]

    def _plus(self, one: Any, other: Any) -> Any:
        function, other = self._sign_of(other)
        return self._apply(function, one, other)

    def _sign_of(self, coefficient: Any) -> tuple[Any, Any]:
        """The operator that adds a term with this coefficient, and the coefficient without its minus sign."""
        if (made := self.cx.definitions.get(coefficient)) and made.function is operator.neg and made in self.own:
            return operator.sub, made.args[0]
        return (operator.sub, _ONE) if coefficient is _MINUS_ONE else (operator.add, coefficient)

    def _apply(self, function: Any, *operands: Any) -> Any:
        if all(isinstance(each, Const) and type(each.value) in (int, float) and each.value for each in operands):
            value = float(function(*(each.value for each in operands)))
            return _ONE if value == 1.0 else _MINUS_ONE if value == -1.0 else Const(value)
        if function is operator.truediv and isinstance(operands[1], Const):
            function = np.divide
        result = self.cx.apply(function, operands)
        self.own.add(self.cx.definitions.get(result))
        return result

    def _total(self, terms: list[_Term]) -> Any:
        cx, total = self.cx, None
        signed = [(*self._sign_of(coefficient), base) for base, coefficient in terms]
        for function, coefficient, base in sorted(signed, key=lambda each: each[0] is operator.sub):
            if not total and function is operator.sub and coefficient is not _ONE:
                function, coefficient = operator.add, cx.apply(operator.neg, [coefficient])
            product = base if coefficient is _ONE else cx.apply(operator.mul, [base, coefficient])
            if total:
                total = cx.apply(function, [total, product])
            else:
                total = product if function is operator.add else cx.apply(operator.neg, [product])
        return total

    def _contracted(self, op: Op) -> list[_Term] | None:
        """A sum of a matrix whose bases are all rows, columns or numbers."""
        cx, (summand, *_), named = self.cx, op.args, calls.arguments(op)
        terms, axis = self.terms.get(summand), named["axis"]
        is_plain = len(op.operands) == 1 or (len(op.operands) == 2 and axis in op.operands)
        if not terms or not is_plain or not isinstance(axis, Const) or summand.type.rank != 2:
            return None
        if not _are_broadcast(terms, summand):
            return None
        parts = [objects.shape_of(cx, each) for term in terms for each in term if each.type.rank]
        shape = functools.reduce(self._broadcast, parts)
        summed = (0, 1) if axis.value is None else (axis.value % 2,)
        return [self._contracted_term(each, shape, summed) for each in terms]

    def _broadcast(self, one: Any, other: Any) -> Any:
        longer = max(one, other, key=lambda each: len(each.type.items))
        return self.cx.emit(runtime.broadcast_shape, [one, other], longer.type)

    def _contracted_term(self, term: _Term, shape: Any, summed: tuple[int, ...]) -> _Term:
        cx, base = self.cx, term.base
        matrix = cx.emit(runtime.expand, [term.coefficient, shape], _matrix_for(term.coefficient))
        along = next(iter(_axes_of(base)), None)
        if base.type.rank == 2:
            index = tuple(slice(None) if axis == along else 0 for axis in (0, 1))
            base = cx.run(operator.getitem, base, calls.constant(index))
        elif base.type.rank and along is None:
            base = cx.run(operator.getitem, base, Const(0))
        others = tuple(each for each in summed if each != along)
        if others:
            matrix = cx.run(np.sum, matrix, axis=calls.constant(others[0] if len(others) == 1 else None))
        if along not in summed:
            return _Term(base, matrix)
        length = tuple_of([cx.run(operator.getitem, shape, Const(along))])
        base = cx.emit(runtime.expand, [base, length], Var.of(base.type))
        return _Term(cx.run(operator.matmul, *((matrix, base) if along else (base, matrix))))


def _matrix_for(coefficient: Value) -> Var:
    return Var.of(Numeric(dtypes.in_numpy(coefficient.type.dtypes), 2, True))


def _axes_of(base: Any) -> list[int]:
    """The axes of a matrix along which a value that is broadcast to it may vary."""
    return [axis for axis, length in enumerate(base.shape, 2 - len(base.shape)) if length != shapes.ONE]


def _are_broadcast(terms: list[_Term], result: Any) -> bool:
    """Whether every base has fewer axes than the result, apart from those of length 1."""

    def count(value: Any) -> int:
        return sum(length != shapes.ONE for length in value.shape)

    return all(count(each.base) < count(result) for each in terms)
