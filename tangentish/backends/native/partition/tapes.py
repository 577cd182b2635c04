"""Find the tapes: lists that are only filled and then emptied, which kernels can hand on without unpacking them."""

import collections
import contextlib
import dataclasses
import functools
from collections.abc import Collection
from typing import Any

from ....analysis.aliases import AliasAnalysis
from ....ir import walk
from ....ir.nodes import Aggregate, Block, Form, Loop, Method, Move, Op, Program, Statement, Value, Var, variables_in
from ....ir.types import ANY_KEY, ContainerType
from ..loops import layouts
from ..loops.layouts import Layout
from ..loops.values import Uncompilable
from ..lower.boundary import layout_for
from ..unit_axes import UnitAxes


def _layout(units: UnitAxes, value: Value) -> Layout:
    if isinstance(value, Aggregate) and value.cls is tuple:
        return layouts.Group(tuple, tuple(_layout(units, item) for item in value.items))
    return layout_for(value.type, units.shape(value))


def tapes_of(program: Program, units: UnitAxes) -> dict[Var, Layout | None]:
    """The program's tapes, each with the layout of its entries if the types determine it."""
    users: collections.defaultdict[Var, list[Statement]] = collections.defaultdict(list)
    for statement in walk.statements(*program.blocks):
        for var in walk.inputs(statement):
            users[var].append(statement)
    returned = {var for block in program.blocks for var in variables_in(block.results)}
    tapes: dict[Any, Layout | None] = {}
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
                if entries:
                    layout = functools.reduce(layouts.join, (_layout(units, each) for each in entries))
                    tapes[op.target] = layout if op.target.is_named else layouts.untagged(layout)
    return tapes


def localise(
    loop: Loop, block: Block, program: Program, tapes: Collection[Var], aliases: AliasAnalysis
) -> list[tuple[Var, Var, Var]]:
    """Give each run of an inner loop its own tapes, and push each of them on the outer tape as one entry.

    For each, returns the old tape, the new one, and the name of the new one in the reverse sweep.
    """
    blocks = walk.all_blocks(program.reverse)
    mirrors = ((home, each) for home in blocks for each in home.statements if isinstance(each, Loop))
    home, mirror = next(((home, each) for home, each in mirrors if each.mirrors is loop), (None, None))
    if not home or not mirror:
        return []
    replaced, emptied_there = [], walk.free_variables(mirror.body)
    for tape in [var for var in walk.free_variables(loop.body) if var in tapes and var in emptied_there]:
        assert isinstance(tape.type, ContainerType)
        filled, emptied, origin = tape.clone(), tape.clone(), dataclasses.replace(loop.origin, quote=())
        walk.substitute(loop.body, {tape: filled})
        walk.substitute(mirror.body, {tape: emptied})
        start = Op(
            Form.NAME, (Aggregate(list, (), None, tape.type.cell),), origin, targets=(filled,), move=Move(ANY_KEY)
        )
        push = Op(Method("append"), (tape, filled), origin, move=Move(ANY_KEY, stores=1), written=(0,))
        pop = Op(Method("pop"), (tape,), origin, targets=(emptied,), move=Move(ANY_KEY, loads=True), written=(0,))
        place = block.statements.index(loop)
        block.statements[place : place + 1] = [start, loop, push]
        home.statements.insert(home.statements.index(mirror), pop)
        aliases.classes[filled] = aliases.classes[emptied] = aliases.class_of(tape)
        aliases.position.update(
            {start: aliases.position[loop], push: aliases.position[loop], pop: aliases.position[mirror]}
        )
        replaced.append((tape, filled, emptied))
    return replaced
