"""Which kinks could cost a second derivative its curvature, and how far their roots have to be followed."""

from collections.abc import Callable, Collection, Mapping

from ..ir import calls, walk
from ..ir.nodes import Const, Op, Var, variables_in
from ..templates import kinks
from .activity import Activity, Vertex, reach


def curved_kinks(activity: Activity) -> list[Op]:
    """The kinks that lead to an operation which is nonlinear in them. That of an L1 penalty does not."""
    ops = differentiated(activity)
    found = [op for op in ops if op.rule and op.rule.kink]
    if not found:
        return []
    reached = reached_by_roots(activity, {op.target: op for op in found})
    return leading_to(is_curved, found, reached, activity)


def touched_kinks(activity: Activity) -> list[Op]:
    """The kinks whose operands are not linear in the arguments, and so may touch them without crossing."""
    return after_curves([op for op in differentiated(activity) if op.rule and op.rule.kink], activity)


def leading_to(
    test: Callable[[Op, set[Vertex]], bool], sources: list[Op], reached: set[Vertex], activity: Activity
) -> list[Op]:
    """The sources on which an operation depends that passes the test. `reached` has all that depends on any source."""
    passing = (op for op in differentiated(activity) if reached and test(op, reached))
    operands = (var for op in passing for var in variables_in(op.operands) if var in reached)
    leading = reach(activity.backward, operands, reached.__contains__)
    return [op for op in sources if op.targets[-1] in leading]


def after_curves(ops: list[Op], activity: Activity) -> list[Op]:
    """Those whose operands are not linear in the arguments."""
    curved = (var for op in differentiated(activity) if ops and is_curved(op, activity.varied) for var in op.targets)
    bending = reach(activity.onward, curved, activity.varied.__contains__)
    return [op for op in ops if not bending.isdisjoint(variables_in(op.operands))]


def reached_by_roots(activity: Activity, roots: Mapping[Var, Op]) -> set[Vertex]:
    """The variables that depend on a root. Each root comes with the operation whose kink it is from."""
    ops, active = differentiated(activity), activity.varied
    of_ties = [var for var, op in roots.items() if op.rule and kinks.is_tie(op.rule)]
    mixed = {var for op in ops if op.rule and op.rule.multilinear for var in op.targets}
    ties = reach(activity.onward, of_ties, lambda each: each in active and each not in mixed)
    curved = [var for op in ops if is_curved(op, ties) for var in op.targets]
    return ties | reach(activity.onward, [*curved, *(roots.keys() - of_ties)], active.__contains__)


def is_curved(op: Op, moving: Collection[Vertex]) -> bool:
    return degree(op, moving) > 1


def degree(op: Op, moving: Collection[Vertex]) -> float:
    assert op.rule
    named = calls.arguments(op)
    names = [
        name for name in op.rule.differentiable_operands if any(var in moving for var in variables_in([named[name]]))
    ]
    last = op.operands[-1] if op.operands else None
    return kinks.degree(op.function, op.rule, names, last.value if isinstance(last, Const) else None)


def differentiated(activity: Activity) -> list[Op]:
    ops = (op for op in walk.operations(activity.program.forward) if op.rule and op.rule.has_formula)
    return [op for op in ops if not activity.active.isdisjoint(op.targets)]
