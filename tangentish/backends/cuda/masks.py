"""Resolve boolean indices once, since counting their true entries synchronises.

Input and output: a program. The forward sweep converts each mask that never changes to integer positions, and later
subscripts, including those of the reverse sweep, reuse them.
"""

import collections
import operator
from collections.abc import Hashable
from typing import Any

import numpy as np

from ... import runtime
from ...analysis.aliases import AliasAnalysis
from ...ir import calls, walk
from ...ir.builder import Builder
from ...ir.nodes import Aggregate, Attribute, Block, If, Loop, Op, Program, Region, Value, Var, key_of, variables_in
from ...ir.types import INT, Numeric, TupleOf, Type
from ...runtime import indexing
from .runtime.helpers import true_positions

_SUBSCRIPTS: tuple[Any, ...] = (operator.getitem, operator.setitem, indexing.add_in_place, indexing.subtract_in_place)
_SUBSCRIPTS += (runtime.scatter_add, runtime.last_writes, np.add.at)
_POSITIONS = Numeric(frozenset({np.int64}), 1, True)

Found = collections.ChainMap[Hashable, Var]


def _is_mask(value: Value) -> bool:
    return bool(calls.is_array(value) and value.type.only(np.bool_) and value.type.rank)


def _parts(index: Value) -> tuple[Value, ...]:
    return index.items if isinstance(index, Aggregate) and index.cls is tuple else (index,)


def _type_of_positions(index: Value) -> Type:
    parts = ([_POSITIONS] * (part.type.rank or 0) if _is_mask(part) else [part.type] for part in _parts(index))
    return TupleOf(tuple(each for part in parts for each in part))


def resolve_masks(program: Program) -> None:
    aliases = AliasAnalysis(program)
    found_in: dict[Block, Found] = {}

    def visit(block: Block, found: Found, is_forward: bool) -> None:
        found_in[block], statements, block.statements = found, block.statements, []
        for statement in statements:
            if isinstance(statement, If | Loop):
                mirrored = walk.blocks_of(statement.mirrors) if statement.mirrors else ()
                for k, inner in enumerate(walk.blocks_of(statement)):
                    known = found_in.get(mirrored[k]) if mirrored else None
                    visit(inner, known or found.new_child(), is_forward)
            elif isinstance(statement, Region):
                visit(statement.body, found, is_forward)
            elif _has_unchanging_mask(statement, aliases):
                array, index, *rest = statement.args
                if is_forward and (key_of(index), array.shape) not in found:
                    found[key_of(index)] = found[key_of(index), array.shape] = _positions(statement, block)
                known_here = found.get((key_of(index), array.shape)) or found.get(key_of(index))
                statement.args = (array, known_here or index, *rest)
            block.statements.append(statement)

    found: Found = collections.ChainMap()
    visit(program.forward, found, True)
    visit(program.reverse, found, False)


def _has_unchanging_mask(op: Op, aliases: AliasAnalysis) -> bool:
    if op.function not in _SUBSCRIPTS or op.move or len(op.args) < 2 or not any(map(_is_mask, _parts(op.args[1]))):
        return False
    if op.function is operator.setitem and op.args[2].type.rank == 0 and _is_mask(op.args[1]):
        return False  # one value everywhere needs no positions
    is_array = op.function is runtime.last_writes or calls.is_array(op.args[0])
    return is_array and not any(aliases.changes_after(var, op) for var in variables_in(op.args[1:2]))


def _positions(op: Op, block: Block) -> Var:
    builder, (array, index) = Builder(op.origin), op.args[:2]
    builder.block = block
    if op.function is not runtime.last_writes:
        array = builder.emit(Attribute("shape"), [array], TupleOf((INT,) * (array.type.rank or 0)))
    target = Var.of(_type_of_positions(index), "positions")
    builder.emit(true_positions, [array, index], target)
    return target
