"""Spell a few common calls in the way that NumPy runs fastest."""

import operator

import numpy as np

from ...analysis.aliases import AliasAnalysis
from ...analysis.layouts import observes_inherited_layouts
from ...ir import calls, walk
from ...ir.nodes import Aggregate, Const, Loop, Method, Program, Value

# The function is a wrapper, in Python, around the method.
_METHODS = {
    np.sum: "sum",
    np.mean: "mean",
    np.max: "max",
    np.min: "min",
    np.swapaxes: "swapaxes",
    np.reshape: "reshape",
}


def use_faster_calls(program: Program) -> None:
    aliases = AliasAnalysis(program)
    is_layout_read = observes_inherited_layouts(program, aliases)
    loops = (each for each in walk.statements(*program.blocks) if isinstance(each, Loop))
    in_loops = {op for loop in loops for op in walk.operations(loop.body)}
    for op in walk.operations(*program.blocks):
        if not op.rule or not op.args or not calls.is_array(op.args[0]) or op.args[0].type.optional:
            continue
        if op.function is np.reshape and len(op.args) != 2:  # the method takes only its shape by position
            continue
        if op.function in _METHODS:
            op.function = Method(_METHODS[op.function])
        elif op.function is operator.matmul and op in in_loops and _are_plain_matrices(*op.args):
            op.function, op.rule = Method("dot"), calls.PLAIN  # on small ones, it takes under half the time
        elif op.function is operator.getitem and (gather := _gather(*op.args)):
            # `take` is several times faster. Its result's layout may differ, which a write could tell. It also copies
            # an array in Fortran order first, and that is the order of a matrix whose columns a loop picks.
            indices, axis = gather
            if not (aliases.is_written(op.target) or is_layout_read or (axis and op in in_loops)):
                op.function, op.args, op.rule = Method("take"), (op.args[0], indices), calls.PLAIN
                op.kwargs = {"axis": Const(axis)}


def _gather(array: Value, index: Value) -> tuple[Value, int] | None:
    """The array of indices and its axis, if that is all there is to an index of an array with several axes."""
    *leading, last = (index.items if isinstance(index, Aggregate) and index.cls is tuple else ()) or (index,)
    is_indices = calls.is_array(last) and last.type.rank and last.type.only(np.signedinteger)
    are_whole = all(map(_is_whole_axis, leading))
    return (last, len(leading)) if is_indices and are_whole and (array.type.rank or 0) > 1 else None


def _is_whole_axis(part: Value) -> bool:
    if not isinstance(part, Aggregate) or part.cls is not slice:
        return False
    return all(calls.is_constant(each, None) for each in part.items)


def _are_plain_matrices(left: Value, right: Value) -> bool:
    same_floats = left.type.dtypes == right.type.dtypes and left.type.only(np.inexact)
    return same_floats and left.type.rank in (1, 2) and right.type.rank in (1, 2)
