"""Which guards could take a computed zero for a discarded entry, and so cancel an infinite slope that counts.

That needs an entry that is at a pole and is not discarded. In reverse mode, an operation that is not linear in it must
follow. In forward mode one must come before, and the pole must be steep enough to show that operation's curvature.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from ..frontend.context import Mode
from ..frontend.entry import Entry
from ..ir import calls
from ..ir.nodes import Op, Value
from ..templates.kinks import POWERS, QUOTIENTS, is_steeper_than_sqrt
from .activity import Activity, Vertex, reach
from .discards import is_number
from .kinks import after_curves, degree, differentiated, is_curved, leading_to
from .selections import Step, Uses
from .signs import Sign, Signs

_UNBOUNDED = (*QUOTIENTS, np.reciprocal, np.log, np.log2, np.log10)  # their values at the pole are infinite
_AT_ZERO = (*_UNBOUNDED, *POWERS, np.sqrt, math.sqrt, np.cbrt)
_OFF_THE_REAL_AXIS = (np.arctan, math.atan, np.arcsinh, math.asinh)


def doubtful_poles(activity: Activity, guarded: set[Op], entry: Entry) -> dict[Op, list[Step]]:
    """The operations to check, each with the steps in which the program may leave out entries of its result."""
    ops = differentiated(activity)
    if entry.goal.mode is not Mode.TANGENT:  # these guard themselves
        guarded = guarded | {op for op in ops if op.rule and op.rule.is_general}
    if not (found := [op for op in ops if op in guarded and _may_be_at_pole(op, activity)]):
        return {}
    # Where an operand is at its minimum, a smooth function of it has slope 0. Its curvature is another matter.
    signs, enough = Signs(activity), Sign.NOT_NEGATIVE if entry.order == 1 else Sign.POSITIVE
    found = [op for op in found if op.function not in _AT_ZERO or signs.of(op.args[op.function in QUOTIENTS]) < enough]
    unbounded = list(filter(_is_unbounded, found))
    roots = [op for op in found if not _is_unbounded(op)]
    if not entry.goal.is_helper:  # a helper's caller may do anything with its result
        unbounded = _leading_to(_can_make_finite, unbounded, activity)
    if entry.goal.mode is Mode.TANGENT and entry.order == 1:
        steep = [op for op in roots if is_steeper_than_sqrt(op.function, _exponent(op))]
        found = after_curves([*steep, *unbounded], activity)
    else:
        found = unbounded + (roots if entry.goal.is_helper else _leading_to(is_curved, roots, activity))
    uses = Uses(activity)
    return {op: uses.steps_after(op) for op in found}


def _leading_to(test: Callable[[Op, set[Vertex]], bool], poles: list[Op], activity: Activity) -> list[Op]:
    reached = reach(activity.onward, (op.targets[-1] for op in poles), activity.varied.__contains__)
    return leading_to(test, poles, reached, activity)


def _can_make_finite(op: Op, infinite: set[Vertex]) -> bool:
    """A polynomial cannot."""
    return degree(op, infinite) == math.inf and not (op.function is operator.pow and _is_natural(op.args[1]))


def _may_be_at_pole(op: Op, activity: Activity) -> bool:
    if not (rule := op.rule) or not rule.has_poles_by_entry:
        return False
    if rule.pole and (power := _exponent(op)) is not None and not rule.pole(0.0, power):
        return False
    if op.function in _OFF_THE_REAL_AXIS and not op.args[0].type.may_be_complex:
        return False
    return activity.is_varied(*(calls.arguments(op)[name] for name in rule.pole_operands))


def _exponent(op: Op) -> Any:
    return calls.literal(op.args[1]) if op.function in POWERS and is_number(op.args[1]) else None


def _is_unbounded(op: Op) -> bool:
    return op.function in (*_UNBOUNDED, np.linalg.slogdet) or np.real(_exponent(op) or 0) < 0


def _is_natural(value: Value) -> bool:
    return is_number(value) and calls.literal(value) in range(100)
