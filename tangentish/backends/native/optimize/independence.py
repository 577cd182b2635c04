"""Dependence analysis for parallelisation: whether the iterations of a loop are independent, apart from reductions."""

import collections
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ..loops import code
from ..loops import opcodes as ops
from ..loops.code import Access, Allocate, Apply, Assign, Element, Expression, For, Opcode, Statement, Store, Use
from ..loops.integers import Linear, Tag, Variable
from .aliasing import Aliasing
from .tapes import RegularUse, regular_uses

# A share's tag starts as -1, and stays so unless the share assigns it.
LATEST_TAG = code.formula(ops.WHERE(ops.LT(ops.B, 0), ops.A, ops.B))


class Sharing(NamedTuple):
    """How threads can share a loop."""

    local: set[Variable]  # each thread has its own
    totals: dict[Variable, Opcode]  # the reductions, each with the opcode that combines two parts
    tapes: list[RegularUse]


def sharing(
    loop: For, home: list[Statement], uses: collections.Counter[Variable], aliasing: Aliasing
) -> Sharing | None:
    """None if an iteration may depend on another. `uses` counts each variable's accesses in the whole kernel."""
    statements = list(code.statements_in([loop]))
    calls = (each for statement in statements for each in code.expressions_of(statement))
    if any(code.applies(each, ops.IN_NUMPY, *ops.PRODUCTS) for each in calls) or any(map(code.breaks, loop.body)):
        return None
    inside, defined = code.accesses_by_variable([loop]), code.defined_in(loop)
    # A nest's contracted temporaries are allocated beside it. An array beside a user's loop may carry values.
    beside = {each.variable for each in home if isinstance(each, Allocate) and loop.is_nest}
    own = defined | set(filter(aliasing.is_private, beside))
    found = Sharing({each for each in own if uses[each] == len(inside.get(each, ()))}, {}, regular_uses(loop))
    for use in found.tapes:
        del inside[use.tape]
    for variable, accesses in inside.items():
        if variable not in defined and all(each.use in (Use.READ, Use.ADDRESS) for each in accesses):
            continue
        others = (each for each in inside if each is not variable and not {each, variable} <= found.local)
        is_written = any(each.use in (Use.WRITE, Use.ADD) for each in accesses)
        if is_written and any(aliasing.may_share(variable, each) for each in others):
            return None
        if is_written and variable in found.local and not aliasing.roots[variable] <= found.local:
            return None  # it has come out of a list
        if variable in found.local or (variable not in defined and _is_disjoint(accesses, loop, defined)):
            continue
        if not (opcode := _reduction(variable, accesses, loop, found.local, defined)):
            return None
        found.totals[variable] = opcode
    return found


def _is_disjoint(accesses: list[Access], loop: For, varying: set[Variable]) -> bool:
    """Whether the iterations access disjoint slices along some axis."""
    indices = [list(each.indices or ()) for each in accesses if each.use is not Use.ADDRESS]
    for first, *others in zip(*indices, strict=False):
        if isinstance(first, Linear) and all(isinstance(each, Linear) and each.same(first) for each in others):
            if varying.intersection(first.symbols) == {loop.counter}:
                return True
    return False


def _reduction(
    variable: Variable, accesses: list[Access], loop: For, local: set[Variable], varying: set[Variable]
) -> Opcode | None:
    if variable.shape and variable not in varying:
        return ops.ADD if all(each.use is Use.ADD for each in accesses) else None
    if not variable.is_scalar:
        return None
    if not loop.is_nest:
        counts = _uses_in_own_sums(variable, loop, local)
        if isinstance(variable, Tag):
            return LATEST_TAG if counts and counts <= {0, 1} else None
        return ops.ADD if variable.dtype is np.float64 and counts == {1} else None
    value = next(value for target, value in _assignments(loop) if target is variable)
    if isinstance(value, Apply) and len(value.operands) == len(accesses) == 2:  # `total = opcode(total, entry)`
        return value.opcode if _variable_of(value.operands[0]) is variable else None
    return None


def _variable_of(expression: Expression) -> Variable | None:
    return expression.variable if isinstance(expression, Element) and expression.variable.is_scalar else None


def _assignments(loop: For) -> Iterator[tuple[Variable, Expression | None]]:
    """Each assignment of a whole variable, with its value if that can be told apart from the others'."""
    for each in code.statements_in(loop.body):
        if isinstance(each, Store) and each.target.variable.is_scalar:
            yield each.target.variable, None if each.update else each.value
        elif isinstance(each, Assign) and len(each.targets) > 1 and code.applies(each.value, ops.TUPLE):
            yield from zip(each.targets, each.value.operands, strict=True)
        elif isinstance(each, Assign):
            yield from ((target, each.value if len(each.targets) == 1 else None) for target in each.targets)


def _addends(value: Expression | None) -> list[Variable | None]:
    """The variables that the value is, or is a sum of."""
    if code.applies(value, ops.ADD, ops.SUB):
        return list(map(_variable_of, value.operands if value.opcode is ops.ADD else value.operands[:1]))
    return [_variable_of(value)] if value else []


def _uses_in_own_sums(total: Variable, loop: For, local: set[Variable]) -> set[int]:
    """How often the total is a term of each value that is assigned to it, directly or through local variables.

    Empty if any of those is used for anything else.
    """
    assignments, sums, count = list(_assignments(loop)), {total}, 0
    while len(sums) > count:
        count = len(sums)
        sums.update(target for target, value in assignments if not sums.isdisjoint(_addends(value)))
    counts = [sum(each in sums for each in _addends(value)) for target, value in assignments if target in sums]
    reads = sum(each.variable in sums and each.use is Use.READ for each in code.accesses(loop.body))
    are_own = all(each in local and each.dtype is total.dtype for each in sums - {total})
    return set(counts) if are_own and reads == sum(counts) else set()
