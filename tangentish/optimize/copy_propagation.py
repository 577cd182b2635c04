"""Copy propagation: replace each variable that only renames another, and leave its definition to die."""

from ..ir import walk
from ..ir.nodes import Const, Form, If, Loop, Op, Program, Statement, Value, Var, key_of


def propagate_copies(program: Program) -> None:
    same: dict[Var, Value] = {}
    replace = walk.replacer(same)
    late = {var for statement in walk.statements(program.reverse) for var in walk.bound_by(statement)}
    for statement in walk.statements(*program.blocks):
        for var, value in _copies(statement):
            same[var] = replace(value)
            if (
                isinstance(source := same[var], Var)
                and var.is_named
                and not source.is_named
                and (source in late) == (var in late)
            ):
                source.name, source.is_named = var.name, True
    for var, value in same.items():  # an outer region's result may be an inner copy
        while isinstance(value, Var) and value in same:
            value = same[var] = same[value]
    for block in program.blocks:
        walk.substitute(block, same)


def _copies(statement: Statement) -> list[tuple[Var, Value]]:
    if isinstance(statement, Op):
        is_copy = statement.function is Form.NAME and not statement.move
        return [(statement.target, statement.args[0])] if is_copy else []
    if isinstance(statement, If):
        chosen = zip(statement.targets, statement.then.results, statement.orelse.results, strict=True)
        return [
            (var, one) for var, one, other in chosen if key_of(one) == key_of(other) and isinstance(one, Var | Const)
        ]
    if not isinstance(statement, Loop):
        return []
    carried = zip(statement.params, statement.targets, statement.inits, statement.body.results, strict=True)
    return [
        (var, init)
        for param, target, init, result in carried
        if (result is param or result is init) and isinstance(init, Var) and param is not statement.test
        for var in (param, target)
    ]
