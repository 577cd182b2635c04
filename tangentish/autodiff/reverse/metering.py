"""Have a loop count the bytes that it would have put on its tapes."""

import operator
from collections.abc import Iterator

import numpy as np

from ... import runtime
from ...analysis.aliases import AliasAnalysis
from ...ir import calls, walk
from ...ir.builder import Builder
from ...ir.nodes import Block, Const, Loop, Method, Op, Value, Var, variables_in
from ...ir.types import INT, Numeric
from ...runtime.indexing import add_in_place

METER = Numeric(frozenset({np.int64}), 1, True)

_OBJECT_BYTES = 48  # that Python takes for a saved number, or for an array apart from its entries


def meter_saved_values(loop: Loop, taped: Block, originals: dict[Var, Var], meter: Var, aliases: AliasAnalysis) -> None:
    """`taped` has a copy of the loop with its tapes, and `originals` maps the copy's variables to the loop's."""
    copies, homes = walk.definitions(taped), {}
    for statement in walk.statements(Block([loop])):
        for block in walk.blocks_of(statement):
            homes.update(dict.fromkeys([*walk.defined_by(*block.statements), *getattr(statement, "bound", ())], block))
    definitions = walk.definitions(loop.body)
    saved = dict.fromkeys(originals.get(_owner(var, copies), var) for var in _saved(taped))
    for block in walk.scopes(loop.body):
        builder = Builder(loop.origin)
        own = [var for var in saved if homes.get(var) is block]
        total: Value = Const(_OBJECT_BYTES * (len(own) + 1))
        for var in own:
            is_buffer = var not in definitions and aliases.is_written(var)  # carried round, and saved by reference
            if calls.numeric(var) and not calls.is_scalar(var) and not is_buffer:
                made = definitions.get(var)
                size = builder.emit(np.size, [made.args[0] if made and made.function is runtime.snapshot else var], INT)
                entry = Const(max(np.dtype(each).itemsize for each in var.type.dtypes))
                total = builder.apply(operator.add, [total, builder.apply(operator.mul, [entry, size])])
        if own or block is loop.body:
            builder.apply(add_in_place, [meter, Const(0), total])
            block.statements += builder.block.statements


def _saved(taped: Block) -> Iterator[Var]:
    tapes = {var for op in walk.operations(taped) for var in op.targets if var.name == "short_tape"}
    for op in walk.operations(taped):
        if op.function == Method("append") and op.args[0] in tapes:
            yield from variables_in(op.args[1:])


def _owner(var: Var, definitions: dict[Value, Op]) -> Var:
    """The array whose memory a view keeps alive."""
    while (op := definitions.get(var)) and calls.view_kind(op) == "always" and isinstance(op.args[0], Var):
        var = op.args[0]
    return var
