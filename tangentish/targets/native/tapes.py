"""Find the lists that are only filled and then emptied, which compiled functions can pass on in their own format."""

import collections
import contextlib
import functools

from ...ir import walk
from ...ir.nodes import Display, Form, Method, Op, Program, Statement, Value, Var, variables_in
from . import layouts
from .boundary import layout_for
from .layouts import Layout
from .values import Uncompilable


def _layout(value: Value) -> Layout:
    if isinstance(value, Display) and value.cls is tuple:
        return layouts.Group(tuple, tuple(map(_layout, value.items)))
    return layout_for(value.type, value.shape if getattr(value, "measures", None) is None else value.measures)


def tapes_of(program: Program) -> dict[Var, Layout | None]:
    """Each with the layout of its entries, if the types say what that is."""
    users: collections.defaultdict[Var, list[Statement]] = collections.defaultdict(list)
    for statement in walk.statements(*program.blocks):
        for var in walk.inputs(statement):
            users[var].append(statement)
    returned = {var for block in program.blocks for var in variables_in(block.results)}
    tapes: dict[Var, Layout | None] = {}
    for op in walk.operations(*program.blocks):
        is_new = op.function is Form.NAME and op.move and getattr(op.args[0], "items", None) == ()
        if not (is_new or (op.function is list and op.args and op.args[0] in tapes)) or op.target in returned:
            continue
        calls = [each for each in users[op.target] if isinstance(each, Op) and each.args[:1] == (op.target,)]
        entries = [each.args[1] for each in calls if each.function == Method("append")]
        readers = [each for each in calls if each.function in (Method("pop"), list) and len(each.args) == 1]
        if len(readers) == 1 and len(entries) + 1 == len(users[op.target]):
            tapes[op.target] = tapes.get(op.args[0]) if op.function is list else None
            with contextlib.suppress(Uncompilable):
                tapes[op.target] = (
                    functools.reduce(layouts.join, map(_layout, entries)) if entries else tapes[op.target]
                )
    return tapes
