"""Where an adjoint may hold a zero because the program threw an entry away.

There a zero must cancel an infinite or NaN slope, which takes a check. Nowhere else pays for one.
"""

import math
import operator
from collections.abc import Iterable

import numpy as np

from ..ir import calls, layouts, walk
from ..ir.nodes import Block, Const, Display, If, Loop, Op, Value, Var, variables_in
from ..ir.types import PYTHON_SCALARS
from .activity import Activity, Vertex, reach

_INFINITIES = (math.inf, -math.inf)
_ROOTS = (
    *(np.sqrt, math.sqrt, np.cbrt, math.cbrt, operator.pow, np.power, np.float_power),
    *(np.arcsin, math.asin, np.arccos, math.acos, np.arccosh, math.acosh),
)


def guarded_operations(activity: Activity, result: Value) -> set[Op]:
    """Entries discarded by a mask, `where` or overwriting are guarded against any slope, missing data included.

    Those merely left out by a subscript or a branch, or stored and never read, are guarded only against the poles of
    the arithmetic itself, unless the program shows that it expects NaNs.
    """
    forward, memory = activity.program.forward, activity.memory
    ops = [op for op in walk.operations(forward) if op.rule and op.rule.has_formula]
    overwritten = {
        memory.family(op.writes[0]) for op in ops if op.function is operator.setitem and isinstance(op.writes[0], Var)
    }
    partial = {var for op in ops for var in op.targets if memory.is_written(var) and memory.family(var) in overwritten}
    whole = _used_whole(forward, result, partial)

    selected = (var for op in ops if _selects(op) for var in variables_in(op.operands))
    discarded = reach(activity.backward, selected, lambda each: each not in whole)
    made_from: dict[Vertex, list[Vertex]] = {var: list(variables_in(op.operands)) for op in ops for var in op.targets}
    discarded |= reach(made_from, partial, lambda each: each not in whole)

    expects_nan = any(
        op.function in (np.isnan, np.isfinite, math.isnan, math.isfinite) for op in walk.operations(forward)
    )
    risky: set[Var] = set()
    for op in ops:
        inherits = op.rule and op.rule.elementwise and not risky.isdisjoint(variables_in(op.operands))
        if expects_nan or inherits or _has_pole(op, activity):
            risky.update(op.targets)
    guarded = (op for op in ops if any(var in discarded or (var in risky and var not in whole) for var in op.targets))
    return {op for op in guarded if not _only_scales(op)}


def guarded_tangents(activity: Activity, sparse: Iterable[Var]) -> set[Op]:
    """The same in forward mode, where the zeros are the tangents of constant entries: those of the `sparse` inputs,
    and those that the program filled in, chose or joined on. Only poles and stored infinities are guarded against.
    A root is finite at its pole, so programs do go there, and it is guarded against any zero.
    """
    ops = [op for op in walk.operations(activity.program.forward) if op.rule and op.rule.has_formula]
    mixed: list[Value] = []
    for op in ops:
        assert op.rule
        joins = any(isinstance(each, Display) and not all(map(activity.is_active, each.items)) for each in op.args[:1])
        if op.function is operator.setitem or joins or (op.rule.discards and op.rule.elementwise):
            mixed += [*op.targets, *op.writes]
    holed = reach(activity.onward, [*sparse, *variables_in(mixed)])
    infinite = (op for op in ops if any(calls.is_constant(each, limit) for each in op.args for limit in _INFINITIES))
    risky = reach(activity.onward, variables_in(each for op in infinite for each in (*op.targets, *op.writes)))
    return {
        op
        for op in ops
        if (_is_root(op) or not holed.isdisjoint(variables_in(op.operands))) and not _only_scales(op)
        if _has_pole(op, activity) or not risky.isdisjoint(variables_in(op.operands))
    }


def _is_root(op: Op) -> bool:
    has_whole_exponent = len(op.args) == 2 and isinstance(op.args[1], Const) and op.args[1].value in range(-99, 100)
    return op.function in _ROOTS and not has_whole_exponent


def _only_scales(op: Op) -> bool:
    factors = op.args if op.function is operator.mul else op.args[1:] if op.function is operator.truediv else ()
    return any(isinstance(each, Const) and 0 < abs(each.value) < math.inf for each in factors)


def _selects(op: Op) -> bool:
    if op.function is not operator.getitem:
        return bool(op.rule and (op.rule.discards or (op.rule.reduction and "where" in op.kwargs)))
    arrays = (part.type for part in layouts.parts_of(op.args[1]) if not calls.is_basic(part.type))
    return any(not of.only(int, np.integer) for of in arrays)


def _has_pole(op: Op, activity: Activity) -> bool:
    if op.function is operator.pow and isinstance(exponent := op.args[1], Const):
        return exponent.value not in range(100)
    if op.function is operator.truediv and calls.is_scalar(divisor := op.args[1]) and not activity.is_active(divisor):
        # A step size or the like spoils all entries or none.
        return not divisor.type.dtypes <= PYTHON_SCALARS and not calls.is_array(op.args[0])
    return bool(op.rule and op.rule.poles)


def _used_whole(forward: Block, result: Value, partial: set[Var]) -> set[Var]:
    """The variables with a use that always runs and that every entry takes part in."""
    broken: set[Var] = set()  # loop variables that a trip may leave unused

    def visit(block: Block, used: list[Value], bound: list[Var]) -> None:
        local = {*bound, *(var for statement in block.statements for var in statement.targets)} - partial

        def use(*values: Value) -> None:
            whole.update(local.intersection(variables_in(values)))

        use(*used)
        for statement in reversed(block.statements):
            if isinstance(statement, If):
                for arm in walk.blocks_of(statement):
                    visit(
                        arm,
                        [value for var, value in zip(statement.targets, arm.results, strict=True) if var in whole],
                        [],
                    )
            elif isinstance(statement, Loop):
                places = [
                    k for k, var in enumerate(statement.targets) if var in whole and statement.params[k] not in broken
                ]
                visit(statement.body, [statement.body.results[k] for k in places], statement.bound)
                broken.update(statement.params[k] for k in places if statement.params[k] not in whole)
                use(*(statement.inits[k] for k in places))
            elif not whole.isdisjoint(statement.targets) and statement.function is not operator.getitem:
                use(
                    *(
                        statement.operands
                        if statement.rule and statement.rule.has_formula and not _selects(statement)
                        else ()
                    )
                )

    while True:
        whole: set[Var] = set()
        known = len(broken)
        visit(forward, [result], [])
        if len(broken) == known:
            return whole
