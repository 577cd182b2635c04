"""Which guards could take a computed zero for a discarded entry, and so cancel an infinite slope that counts.

That needs an entry that is at a pole and is not discarded. In reverse mode, an operation that is not linear in it must
follow. In forward mode one must come before, and the pole must be steep enough to show that operation's curvature.
"""

import functools
import itertools
import math
import operator
from collections import defaultdict
from collections.abc import Callable
from typing import Any

import numpy as np

from ..frontend.context import Mode
from ..frontend.entry import Entry
from ..ir import calls, walk
from ..ir.nodes import If, Method, Op, Statement, Value, Var, variables_in
from ..runtime import drop_discarded
from ..templates.kinks import POWERS, QUOTIENTS, is_steeper_than_sqrt
from .activity import Activity, Vertex, reach
from .discards import is_number
from .kinks import degree, differentiated

_UNBOUNDED = (*QUOTIENTS, np.reciprocal, np.log, np.log2, np.log10)  # their values at the pole are infinite
_AT_ZERO = (*_UNBOUNDED, *POWERS, np.sqrt, math.sqrt, np.cbrt)
_POSITIVE = (np.exp, math.exp, np.cosh, math.cosh)
_NOT_NEGATIVE = (np.abs, abs, np.square, np.sqrt, math.sqrt, np.hypot, math.hypot, np.linalg.norm, np.var, np.std)
_KEEP_SIGN = (operator.getitem, np.sum, np.mean, Method("sum"), Method("mean"))
_SELECTIONS = (operator.getitem, np.where)
_PRODUCTS = (operator.mul, operator.matmul, np.dot, Method("dot"))

# Operations that choose among entries, one after the other, each with the operand that it chooses from.
# Any operation in a branch counts as one, since it may not run.
Selections = tuple[tuple[Op, Var], ...]


def doubtful_poles(activity: Activity, guarded: set[Op], entry: Entry) -> dict[Op, list[Selections]]:
    """The operations to check, each with the selections that its result first meets on each of its ways."""
    ops = differentiated(activity)
    if not (found := [op for op in ops if op in guarded and _may_be_at_pole(op, activity)]):
        return {}
    # Where an operand is at its minimum, a smooth function of it has slope 0. Its curvature is another matter.
    signs = _Signs(activity)
    is_harmless = signs.is_not_negative if entry.order == 1 else signs.is_positive
    found = [op for op in found if not (op.function in _AT_ZERO and is_harmless(op.args[op.function in QUOTIENTS]))]
    unbounded = list(filter(_is_unbounded, found))
    roots = [op for op in found if not _is_unbounded(op)]
    if not entry.goal.is_helper:  # whose caller may do anything
        unbounded = _leading_to(_can_make_finite, unbounded, ops, activity)
    if entry.goal.mode is Mode.TANGENT and entry.order == 1:
        steep = [op for op in roots if is_steeper_than_sqrt(op.function, _exponent(op))]
        found = _after_curves([*steep, *unbounded], ops, activity)
    else:
        found = unbounded + (roots if entry.goal.is_helper else _leading_to(_is_curved, roots, ops, activity))
    uses = _Uses(activity)
    return {op: uses.first_selections(op) for op in found}


def _leading_to(
    test: Callable[[Op, set[Vertex]], bool], poles: list[Op], ops: list[Op], activity: Activity
) -> list[Op]:
    """The poles on which an operation depends that passes the test. That is given all that depends on any pole."""
    reached = reach(activity.onward, (op.target for op in poles), activity.varied.__contains__)
    operands = (var for op in ops if reached and test(op, reached) for var in variables_in(op.operands))
    leading = reach(activity.backward, filter(reached.__contains__, operands), reached.__contains__)
    return [op for op in poles if op.target in leading]


def _after_curves(poles: list[Op], ops: list[Op], activity: Activity) -> list[Op]:
    curved = (var for op in ops if poles and _is_curved(op, activity.varied) for var in op.targets)
    reached = reach(activity.onward, curved, activity.varied.__contains__)
    return [op for op in poles if not reached.isdisjoint(variables_in(op.operands))]


def _is_curved(op: Op, moving: set[Vertex]) -> bool:
    return degree(op, moving) > 1


def _can_make_finite(op: Op, infinite: set[Vertex]) -> bool:
    """A polynomial cannot."""
    return degree(op, infinite) == math.inf and not (op.function is operator.pow and _is_natural(op.args[1]))


def _may_be_at_pole(op: Op, activity: Activity) -> bool:
    if not op.rule or not op.rule.pole or ((power := _exponent(op)) is not None and not op.rule.pole(0.0, power)):
        return False
    return activity.is_varied(*(calls.arguments(op)[name] for name in op.rule.pole_operands))


def _exponent(op: Op) -> Any:
    return calls.literal(op.args[1]) if op.function in POWERS and is_number(op.args[1]) else None


def _is_unbounded(op: Op) -> bool:
    return op.function in _UNBOUNDED or np.real(_exponent(op) or 0) < 0


def _is_natural(value: Value) -> bool:
    return is_number(value) and calls.literal(value) in range(100)


class _Signs:
    """What the operations that make a real value show about its sign."""

    def __init__(self, activity: Activity) -> None:
        self.made: dict[Value, Op] = {
            var: op
            for op in walk.operations(activity.program.forward)
            for var in op.targets
            if not (var.type.may_be_complex or activity.aliases.is_written(var))
        }

    def is_positive(self, value: Value) -> bool:
        if not (op := self.made.get(value)) or not op.args:
            return is_number(value) and not value.type.may_be_complex and calls.literal(value) > 0
        if op.function is operator.add:
            return all(map(self.is_not_negative, op.args)) and any(map(self.is_positive, op.args))
        if op.function in (operator.mul, operator.truediv):
            return all(map(self.is_positive, op.args))
        if op.function in (*_KEEP_SIGN, np.sqrt, math.sqrt, operator.pow):
            return self.is_positive(op.args[0])
        return op.function in _POSITIVE

    def is_not_negative(self, value: Value) -> bool:
        if not (op := self.made.get(value)) or not op.args:
            return is_number(value) and not value.type.may_be_complex and calls.literal(value) >= 0
        if op.function in _PRODUCTS and len(op.args) == 2 and op.args[0] is op.args[1]:
            return op.function is operator.mul or op.args[0].type.rank == 1
        if op.function in (operator.add, operator.mul, operator.truediv):
            return all(map(self.is_not_negative, op.args))
        if op.function is operator.pow and _is_natural(op.args[1]) and calls.literal(op.args[1]) % 2 == 0:
            return True
        if op.function in (*_KEEP_SIGN, operator.pow):
            return self.is_not_negative(op.args[0])
        if op.function in (np.maximum, max):
            return any(map(self.is_not_negative, op.args))
        return op.function in (*_POSITIVE, *_NOT_NEGATIVE)


class _Uses:
    """Follows a result through elementwise operations, to where the program chooses among its entries."""

    def __init__(self, activity: Activity) -> None:
        forward, self.aliases = activity.program.forward, activity.aliases
        self.results = set(variables_in(forward.results))
        self.home = {each: block for block in walk.all_blocks(forward) for each in block.statements}
        self.users: defaultdict[Var, list[Statement]] = defaultdict(list)
        for statement in walk.statements(forward):
            if not isinstance(statement, Op) or statement.written or not activity.active.isdisjoint(statement.targets):
                for var in dict.fromkeys(walk.inputs(statement)):
                    self.users[var].append(statement)

    def first_selections(self, pole: Op) -> list[Selections]:
        found: list[Selections] = []
        reached = [pole.target]
        for var in reached:
            if self.aliases.is_written(var):
                overwrites = itertools.takewhile(functools.partial(_overwrites, var), self._beside(var, pole))
                found.append(tuple((op, var) for op in overwrites if op))
                continue
            for op in self._beside(var, pole, or_in_branches=True):
                if op and self.home[op] is not self.home[pole] and op.function not in _SELECTIONS:
                    found.append(((op, var),))
                elif op and op.function in _SELECTIONS and not op.move:
                    found.append(self._with_enclosing(op, var))
                elif op and op.rule and op.rule.elementwise and len(op.targets) == 1:
                    reached += [] if op.target in reached else [op.target]
                elif not op or op.function is not drop_discarded:  # an inner derivative has its own checks
                    found.append(())
        return found if all(found) else [()]

    def _beside(self, var: Var, other: Op, or_in_branches: bool = False) -> list[Op | None]:
        """The variable's users in order, with None for any that is not an operation in the other's block."""
        blocks = [self.home[other]]
        for block in blocks if or_in_branches else ():
            blocks += (arm for each in block.statements if isinstance(each, If) for arm in walk.blocks_of(each))
        users = [each if isinstance(each, Op) and self.home[each] in blocks else None for each in self.users[var]]
        return [*users, None] if var in self.results or not users else users

    def _with_enclosing(self, op: Op, var: Var) -> Selections:
        """The selection, and any calls of `where` that it is nested in."""
        if op.args.count(var) > 1:
            return ()
        outer, *others = self._beside(op.target, op)
        is_nested = outer and outer.function is np.where and not (others or self.aliases.is_written(op.target))
        return (op, var), *(self._with_enclosing(outer, op.target) if outer and is_nested else ())


def _overwrites(var: Var, op: Op | None) -> bool:
    return bool(op and op.function is operator.setitem and op.args[0] is var and var not in variables_in(op.args[1:]))
