"""Spell a few common calls in the way that NumPy runs fastest."""

import operator

import numpy as np

from ...analysis.aliases import AliasAnalysis
from ...analysis.layouts import reads_strides
from ...ir import calls, walk
from ...ir.nodes import Const, Loop, Method, Program, Value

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
    aliases, is_layout_read = AliasAnalysis(program), reads_strides(program)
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
        elif op.function is operator.getitem and calls.is_array(index := op.args[1]) and index.type.rank:
            # `take` gathers rows several times faster. Its result's layout may differ, which a write could tell.
            gathers_rows = index.type.only(np.signedinteger) and (op.args[0].type.rank or 0) > 1
            if gathers_rows and not aliases.is_written(op.target) and not is_layout_read:
                op.function, op.kwargs, op.rule = Method("take"), {"axis": Const(0)}, calls.PLAIN


def _are_plain_matrices(left: Value, right: Value) -> bool:
    same_floats = left.type.dtypes == right.type.dtypes and left.type.only(np.inexact)
    return same_floats and left.type.rank in (1, 2) and right.type.rank in (1, 2)
