"""Check at run time that an operation with a user's rule does to memory only what the rule declares."""

from .. import runtime
from ..analysis.activity import Activity
from ..ir import calls, walk
from ..ir.nodes import Const, Op, Program, Value, Var, tuple_of, variables_in
from ..ir.types import ContainerType, Numeric, TupleOf, is_reference


def _is_checked(op: Op) -> bool:
    return bool(op.rule and op.rule.is_checked)


def allow_constant_writes(activity: Activity) -> bool:
    """Let a checked call that no derivative passes write to its arguments. Return whether any changed."""
    is_news = False
    for op in filter(_is_checked, walk.operations(activity.program.forward)):
        assert op.rule
        if not op.written and (op.rule.constant or not activity.is_varied(*op.operands)):
            given: list[tuple[int | str, Value]] = [*enumerate(op.args), *op.kwargs.items()]
            op.written = tuple(key for key, each in given if _has_arrays(each) and not activity.is_varied(each))
            is_news |= bool(op.written)
    return is_news


def _has_arrays(value: Value) -> bool:
    return (
        isinstance(value, Var)
        and isinstance(value.type, Numeric | ContainerType | TupleOf)
        and is_reference(value.type)
    )


def check_views(activity: Activity) -> None:
    """Add a check that a result was no view, where it or an argument is written to after it was copied."""
    forward, aliases = activity.program.forward, activity.aliases
    copies = {op.args[0]: op.target for op in walk.operations(forward) if op.function is runtime.unshared}
    for block in walk.all_blocks(forward):
        for op in [each for each in block.statements if isinstance(each, Op) and _is_checked(each)]:
            results = [copies.get(var, var) for var in op.targets]
            is_written = any(aliases.changes_after(var, op) for var in results)
            given = variables_in(op.operands)
            arguments = [var for var in given if _has_arrays(var) and (is_written or aliases.changes_after(var, op))]
            if arguments and any(is_reference(var.type) for var in op.targets):
                args = tuple_of(op.targets), tuple_of(arguments)
                check = Op(runtime.check_separate, args, op.origin, rule=calls.PLAIN, keep=True)
                block.statements.insert(block.statements.index(op) + 1, check)


def check_writes(program: Program) -> None:
    """Wrap each checked call in `call_checked`. This hides it from its rule, so no analysis may follow."""
    for op in filter(_is_checked, walk.operations(program.forward)):
        watched = [var for var in variables_in(op.operands) if _has_arrays(var) and var not in op.writes]
        if watched and callable(op.function):
            op.function, op.args = runtime.call_checked, (Const(op.function), tuple_of(watched), *op.args)
            op.written = tuple(key + 2 if isinstance(key, int) else key for key in op.written)
