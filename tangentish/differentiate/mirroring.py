"""Containers only move objects. So the derivative of one is a container too, in which each move is repeated."""

import dataclasses
import types
from collections.abc import Callable

from ..analysis.memory import Family, Memory
from ..ir.nodes import Display, Op, Value, Var
from ..ir.types import ANY_KEY

# Gives what stands for a value among the derivatives. For an item of a container, it is told the family held there.
Mirror = Callable[[Value, Family | None], Value]


def mirror_display(display: Display, memory: Memory, mirror: Mirror) -> Display:
    """In a plain container, since the constructor of the user's class must not run."""
    cls, family = display.cls, memory.family(display)
    items = tuple(mirror(item, family.child(ANY_KEY if cls is list else key)) for key, item in display.entries())
    plain = next((each for each in (list, dict, tuple) if issubclass(cls, each)), types.SimpleNamespace)
    return Display(plain, items, None if plain is tuple else display.keys, display.cell)


def mirror_move(op: Op, memory: Memory, mirror: Mirror, targets: list[Var]) -> Op:
    assert op.move and isinstance(op.args[0], Var | Display)
    move, args = op.move, list(op.args)
    for position in (0, move.joins) if move.joins else (0,):
        args[position] = mirror(op.args[position], None)
    if move.stores is not None:
        args[move.stores] = mirror(op.args[move.stores], memory.family(op.args[0]).child(move.key))
    return dataclasses.replace(op, args=tuple(args), targets=tuple(targets), keep=False)
