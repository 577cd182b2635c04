"""Where an adjoint may hold a zero because the program threw an entry away.

There a zero must cancel an infinite or NaN slope, which takes a check. Nowhere else pays for one.
"""

import math
import operator
from collections.abc import Callable, Iterable

import numpy as np

from ..ir import calls, shape_inference, walk
from ..ir.nodes import Aggregate, Block, Const, If, Loop, Op, Region, Value, Var, variables_in
from ..ir.types import PYTHON_SCALARS
from ..runtime.indexing import add_in_place, subtract_in_place
from .activity import Activity, Vertex, reach

_INFINITIES = (math.inf, -math.inf)
_ROOTS = (
    *(np.sqrt, math.sqrt, np.cbrt, math.cbrt, operator.pow, np.power, np.float_power),
    *(np.arcsin, math.asin, np.arccos, math.acos, np.arccosh, math.acosh),
)


def guarded_operations(activity: Activity, result: Value) -> set[Op]:
    """The operations whose adjoint may meet an entry that a mask, `where` or an overwrite discarded."""
    forward, ops, partial = activity.program.forward, _with_formulas(activity), _overwritten(activity)
    whole = _used_whole(forward, result, partial, _selects)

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
    return {op for op in guarded if op.rule and not op.rule.is_general and not _only_scales(op)}


def exposed_operations(activity: Activity, result: Value) -> set[Op]:
    """The operations that missing data could spoil: their slope varies, and their result may be used in part."""
    forward, partial = activity.program.forward, _overwritten(activity)
    likely, surely = (_used_whole(forward, result, partial, test) for test in (_selects, _may_select))

    def is_exposed(op: Op) -> bool:
        whole = likely if _has_pole(op, activity) else surely
        return any(var in activity.active and var not in whole for var in op.targets)

    varying = (op for op in _with_formulas(activity) if op.rule and not op.rule.linear and not _only_scales(op))
    return set(filter(is_exposed, varying))


def guarded_tangents(activity: Activity, sparse: Iterable[Var]) -> set[Op]:
    """The same in forward mode, where the zeros are the tangents of constant entries: those of the `sparse` inputs,
    and those that the program filled in, chose or joined on. Only poles and stored infinities are guarded against.
    A root is finite at its pole, so programs do go there, and it is guarded against any zero.
    """
    ops = _with_formulas(activity)
    mixed: list[Value] = []
    for op in ops:
        assert op.rule
        joins = any(
            isinstance(each, Aggregate) and not all(map(activity.is_varied, each.items)) for each in op.args[:1]
        )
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


def _with_formulas(activity: Activity) -> list[Op]:
    return [op for op in walk.operations(activity.program.forward) if op.rule and op.rule.has_formula]


def _overwritten(activity: Activity) -> set[Var]:
    """The arrays whose entries an assignment may replace."""
    aliases = activity.aliases
    stores = (op.writes[0] for op in _with_formulas(activity) if op.function is operator.setitem)
    classes = {aliases.class_of(var) for var in stores if isinstance(var, Var)}
    defined = (var for statement in walk.statements(activity.program.forward) for var in walk.bound_by(statement))
    return {var for var in defined if aliases.is_written(var) and aliases.class_of(var) in classes}


def _is_root(op: Op) -> bool:
    has_whole_exponent = len(op.args) == 2 and is_number(op.args[1]) and calls.literal(op.args[1]) in range(-99, 100)
    return op.function in _ROOTS and not has_whole_exponent


def is_number(value: Value) -> bool:
    """A rule's module may also have arrays among its constants."""
    return isinstance(value, Const) and calls.is_scalar(value)


def _only_scales(op: Op) -> bool:
    factors = op.args if op.function is operator.mul else op.args[1:] if op.function is operator.truediv else ()
    return any(is_number(each) and 0 < abs(calls.literal(each)) < math.inf for each in factors)


def _selects(op: Op) -> bool:
    if op.function is not operator.getitem:
        return bool(op.rule and (op.rule.discards or (op.rule.reduction and "where" in op.kwargs)))
    arrays = (part.type for part in shape_inference.parts_of(op.args[1]) if not calls.is_basic(part.type))
    return any(not of.only(int, np.integer) for of in arrays)


def _may_select(op: Op) -> bool:
    """Whether it may ignore some entries, as `einsum("ii,i", a, b)` and `cholesky` do."""
    is_dense = op.rule and (op.rule.elementwise or op.rule.reduction or op.function is operator.matmul)
    return _selects(op) or not is_dense


def _has_pole(op: Op, activity: Activity) -> bool:
    if op.function is operator.pow and isinstance(exponent := op.args[1], Const):
        return exponent.value not in range(100)
    if op.function is operator.truediv and calls.is_scalar(divisor := op.args[1]) and not activity.is_varied(divisor):
        # A step size or the like spoils all entries or none.
        return not divisor.type.dtypes <= PYTHON_SCALARS and not calls.is_array(op.args[0])
    return bool(op.rule and op.rule.may_be_infinite)


def _used_whole(forward: Block, result: Value, partial: set[Var], selects: Callable[[Op], bool]) -> set[Var]:
    """The variables with a use that always runs and that every entry takes part in."""
    broken: set[Var] = set()  # loop variables that an iteration may leave unused

    def visit(block: Block, used: list[Value], bound: list[Var]) -> None:
        local = {*bound, *walk.defined_by(*block.statements)} - partial

        def use(*values: Value) -> None:
            whole.update(local.intersection(variables_in(values)))

        use(*used)
        for statement in reversed(list(walk.in_scope(block.statements))):
            if isinstance(statement, Region):
                continue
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
            elif statement.function in (add_in_place, subtract_in_place):
                if statement.args[0] in whole:
                    use(statement.args[-1])
            elif not whole.isdisjoint(statement.targets) and statement.function is not operator.getitem:
                if statement.rule and statement.rule.has_formula and not selects(statement):
                    use(*statement.operands)

    while True:
        whole: set[Var] = set()
        known = len(broken)
        visit(forward, [result], [])
        if len(broken) == known:
            return whole
