"""Where an adjoint may hold a zero because the program threw an entry away.

There a zero must cancel an infinite or NaN slope, which takes a check. Nowhere else pays for one.
"""

import operator

import numpy as np

from ..ir import calls, layouts, walk
from ..ir.nodes import Block, Const, If, Loop, Op, Value, Var, variables_in
from .activity import Activity, Vertex, reach


def guarded_operations(activity: Activity, result: Value) -> set[Op]:
    """Entries discarded by a mask, `where` or overwriting are guarded against any slope, missing data included.

    Those merely left out by a subscript or a branch are guarded only against the poles of the arithmetic itself.
    """
    forward, memory = activity.program.forward, activity.memory
    ops = [op for op in walk.operations(forward) if op.rule and op.rule.has_formula]
    overwritten = {
        memory.family(op.writes[0]) for op in ops if op.function is operator.setitem and isinstance(op.writes[0], Var)
    }
    partial = {var for op in ops for var in op.targets if memory.is_written(var) and memory.family(var) in overwritten}
    solid, dense = (_used_whole(forward, result, partial, stores_count) for stores_count in (False, True))

    selected = (var for op in ops if _selects(op) for var in variables_in(op.operands))
    discarded = reach(activity.backward, selected, lambda each: each not in solid)
    made_from: dict[Vertex, list[Vertex]] = {var: list(variables_in(op.operands)) for op in ops for var in op.targets}
    discarded |= reach(made_from, partial, lambda each: each not in solid)

    near_pole: set[Var] = set()
    for op in ops:
        if _has_pole(op) or (op.rule and op.rule.elementwise and not near_pole.isdisjoint(variables_in(op.operands))):
            near_pole.update(op.targets)
    return {op for op in ops if any(var in discarded or (var in near_pole and var not in dense) for var in op.targets)}


def _selects(op: Op) -> bool:
    if op.function is not operator.getitem:
        return bool(op.rule and op.rule.discards)
    arrays = (part.type for part in layouts.parts_of(op.args[1]) if not calls.is_basic(part.type))
    return any(not of.only(int, np.integer) for of in arrays)


def _has_pole(op: Op) -> bool:
    if op.function in (operator.truediv, operator.pow) and isinstance(last := op.args[-1], Const):
        return bool(last.value == 0 if op.function is operator.truediv else last.value not in range(100))
    return bool(op.rule and op.rule.poles)


def _used_whole(forward: Block, result: Value, partial: set[Var], stores_count: bool) -> set[Var]:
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
            elif statement.written or statement.move:
                use(*(statement.operands[1:] if stores_count else ()))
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
