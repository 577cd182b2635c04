"""Containers only move objects. So the derivative of one is a container too, in which each move is repeated."""

import dataclasses
import types
from collections.abc import Callable

from ..analysis.aliases import AliasAnalysis, AliasClass
from ..ir.nodes import Aggregate, Op, Value, Var
from ..ir.types import ANY_KEY

# Gives what stands for a value among the derivatives. For an item of a container, it is told its alias class.
Mirror = Callable[[Value, AliasClass | None], Value]


def mirror_aggregate(aggregate: Aggregate, aliases: AliasAnalysis, mirror: Mirror) -> Aggregate:
    """The aggregate's derivative, in a plain container so that no constructor of the user's runs."""
    cls, alias_class = aggregate.cls, aliases.class_of(aggregate)
    items = tuple(mirror(item, alias_class.child(ANY_KEY if cls is list else key)) for key, item in aggregate.entries())
    plain = next((each for each in (list, dict, tuple) if issubclass(cls, each)), types.SimpleNamespace)
    return Aggregate(plain, items, None if plain is tuple else aggregate.keys, aggregate.cell)


def mirror_move(op: Op, aliases: AliasAnalysis, mirror: Mirror, targets: list[Var]) -> Op:
    assert op.move and isinstance(op.args[0], Var | Aggregate)
    move, args = op.move, list(op.args)
    for position in (0, move.joins) if move.joins else (0,):
        args[position] = mirror(op.args[position], None)
    if move.stores is not None:
        args[move.stores] = mirror(op.args[move.stores], aliases.class_of(op.args[0]).child(move.key))
    return dataclasses.replace(op, args=tuple(args), targets=tuple(targets), keep=False)
