"""Compute before a loop the arrays that are the same on every iteration, so that none of them goes on its tape."""

from ..analysis.aliases import AliasAnalysis
from ..ir import calls, walk
from ..ir.nodes import Loop, Op, Program, Statement, Var, variables_in


def hoist_invariants(program: Program) -> None:
    """Only array arithmetic that the reverse sweep reads. Python's own might raise before a loop that never runs."""
    aliases, read_later = AliasAnalysis(program), set(walk.free_variables(program.reverse))
    for block in reversed(walk.all_blocks(program.forward)):  # inner loops first
        statements: list[Statement] = []
        for statement in block.statements:
            statements += _take_invariants(statement, aliases, read_later) if isinstance(statement, Loop) else []
            statements.append(statement)
        block.statements = statements


def _take_invariants(loop: Loop, aliases: AliasAnalysis, read_later: set[Var]) -> list[Op]:
    varying, invariant = set(loop.bound), list[Op]()
    for op in loop.body.statements:
        if isinstance(op, Op) and varying.isdisjoint(variables_in(op.operands)) and _is_movable(op, loop, aliases):
            invariant.append(op)
        else:
            varying.update(op.targets)
    needed, taken = set[Var](), list[Op]()
    for op in reversed(invariant):
        if op.target in needed or (op.target in read_later and not calls.is_trivial(op)):
            needed.update(variables_in(op.operands))
            taken.append(op)
    loop.body.statements = [each for each in loop.body.statements if each not in taken]
    return taken[::-1]


def _is_movable(op: Op, loop: Loop, aliases: AliasAnalysis) -> bool:
    if not (op.rule and op.rule.is_built_in and op.is_pure and len(op.targets) == 1 and calls.is_array(op.target)):
        return False
    alias_class = aliases.class_of(op.target)
    is_private = not (
        alias_class.is_held or any(aliases.class_of(var) is alias_class for var in loop.targets)
    )  # to its iteration
    is_arithmetic = op.rule.elementwise and not op.rule.poles and is_private or calls.view_kind(op) == "always"
    changes = any(aliases.changes_after(var, loop) for var in (*variables_in(op.operands), op.target))
    return bool(is_arithmetic) and not op.keep and not changes and _cannot_raise(op)


def _cannot_raise(op: Op) -> bool:
    """If the loop never runs, an operand may be None, or two may not broadcast."""
    shapes = {each.shape for each in op.operands if calls.numeric(each)} - {()}
    return len(shapes) < 2 and not any(each.type.optional for each in op.operands)
