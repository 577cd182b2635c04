"""The fallback for what has no batching rule: a loop over the examples, after a first one that gives the shapes."""

import operator
from collections.abc import Mapping
from typing import Any

import numpy as np

from ..ir import calls, dtypes, walk
from ..ir.cloning import Cloner
from ..ir.nodes import Aggregate, Block, Const, Loop, Value, Var
from ..ir.types import INT, Opaque
from .batch import Batch


def loop_over_examples(batch: Batch, block: Block, inputs: Mapping[Var, Var], is_regular: bool) -> list[Value]:
    """Run the block for each example, and return its results.

    `inputs` has the batched value for each that it reads. Unless it `is_regular`, the results' shapes are checked.
    """
    cx = batch.cx

    def run(number: Value) -> list[Value]:
        examples = {var: batch.example(inputs[var], number, var) for var in walk.free_variables(block) if var in inputs}
        copy = Cloner(examples).block(block)
        cx.block.statements += copy.statements
        return list(_leaves(copy.results))

    def store(number: Value, values: list[Value]) -> None:
        for array, value in zip(arrays, values, strict=True):
            cx.run(operator.setitem if is_regular else _store_example, array, number, value)

    firsts = run(Const(0))
    arrays = [batch.zeros(batch.shape(each), each, _dtype(batch, each)) for each in firsts]
    store(Const(0), firsts)
    numbers = cx.emit(range, [Const(1), batch.size], Opaque(range))
    loop = Loop(Block(), cx.origin, numbers, number := Var(INT, (), "example", is_named=True))
    with cx.inside(loop.body):
        store(number, run(number))
    cx.append(loop)
    remaining = iter(arrays)
    return [_rebuilt(each, remaining) for each in block.results]


def _store_example(array: Any, number: int, value: Any) -> None:
    """The frontend inlines this; nothing calls it."""
    for axis in range(np.ndim(value)):
        if value.shape[axis] != array.shape[axis + 1]:
            raise ValueError("the results for the examples have different shapes")
    array[number] = value


def _dtype(batch: Batch, value: Value) -> Value:
    """That of the stacked results. One example may give an integer where another gives a float."""
    possible = dtypes.in_numpy(value.type.dtypes)
    if len(possible) > 1 and not possible <= {np.int64, np.float64} or not possible:
        raise batch.refuse("the dtype of a result is not known")
    return Const(np.result_type(*possible).type)


def _leaves(values: Any) -> Any:
    for value in values:
        if isinstance(value, Aggregate):
            yield from _leaves(value.items)
        elif isinstance(value, Var) or calls.numeric(value):
            yield value


def _rebuilt(value: Any, arrays: Any) -> Any:
    if isinstance(value, Aggregate):
        return value.map(lambda item: _rebuilt(item, arrays))
    return next(arrays) if isinstance(value, Var) or calls.numeric(value) else value
