"""Decide where each array lives, so that an iteration round a loop allocates nothing but what a tape keeps."""

import math
from collections.abc import Collection

from ....ir.nodes import Origin
from ..loops.code import (
    Allocate,
    Apply,
    Assign,
    Branch,
    Declaration,
    Expression,
    For,
    Literal,
    Statement,
    Whole,
    bodies_of,
    is_call,
    statements_in,
    tuple_of,
)
from ..loops.integers import Variable
from .aliasing import Aliasing

_LARGEST_ON_STACK = 64


def place_arrays(
    body: list[Statement], aliasing: Aliasing, kept: Collection[Variable], results: Collection[Variable]
) -> None:
    """What flows into the `kept` variables lasts to the end of the call, and the `results` beyond it."""

    def placed(site: Allocate, before_loops: list[Statement]) -> Statement | None:
        variable, unquoted = site.variable, Origin(site.origin.location)
        lengths = variable.kept_shape
        operands = Declaration(variable), tuple_of(lengths)

        def made(template: str, *more: Expression) -> Assign:
            return Assign((variable,), Apply(template, (*operands, *more), acts=True), unquoted)

        if variable in results and not site.scope.parent:
            return made("new_result(memory, {0}, {1})")
        size = math.prod(each.constant or math.inf for each in lengths)
        if aliasing.is_private(variable) and 0 < size <= _LARGEST_ON_STACK:
            return Assign((variable,), Apply("small({0}, {1}, {2})", (*operands, Literal(size))), unquoted)
        if not any(each.is_loop for each in site.scope.chain) or any(each in kept for each in aliasing.reach(variable)):
            return made("empty(memory, {0}, {1})")
        if not (holders := aliasing.holders(site)) and not any(each.depth for each in lengths):
            before_loops.append(made("empty(memory, {0}, {1})"))
            return None
        room = Variable(f"{variable.hint}_room", None)
        before_loops.append(Assign((room,), Apply("new_room()"), unquoted))
        return made("reuse(memory, {2}, {0}, {1}, {3})", Whole(room), tuple_of(map(Whole, holders)))

    def visit(statements: list[Statement], before_loops: list[Statement] | None) -> None:
        done: list[Statement] = []
        for statement in statements:
            hoisted = done if before_loops is None else before_loops
            for inner in bodies_of(statement):
                visit(inner, hoisted)
            done += _reservations(statement)
            done += filter(None, [placed(statement, hoisted) if isinstance(statement, Allocate) else statement])
        statements[:] = done

    visit(body, None)


def _reservations(loop: Statement) -> list[Statement]:
    """A list that gets an entry on each of a known number of iterations need not grow step by step."""
    if not isinstance(loop, For) or not loop.bounds[2].same(1):
        return []
    if any(isinstance(each, Branch) and each.breaks for each in loop.body):
        return []
    made_inside = {variable for each in statements_in(loop.body) for variable in getattr(each, "targets", ())}
    lists = [each.value.operands[0] for each in loop.body if isinstance(each, Assign) and is_call(each.value, "push")]
    return [
        Assign((), Apply("reserve(memory, {0}, {1})", (each, loop.bounds[1] - loop.bounds[0]), acts=True), loop.origin)
        for each in lists
        if isinstance(each, Whole) and each.variable not in made_inside
    ]
