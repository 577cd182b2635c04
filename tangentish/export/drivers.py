"""How an exported module runs its generated code in each mode. This is copied into that module, and never run here.

`wrt` has the positions of the differentiated inputs, and `count` says how many inputs come before their tangents.
"""

import functools
import itertools
import threading
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from ..runtime.checks import is_numeric
from ..runtime.structures import children, copy_of, finish_gradient, is_inexact, leaves, map_leaves

Function = Callable[..., Any]


def fitted(like: Any, direction: Any) -> Any:
    """A tangent or cotangent with the structure, shapes and dtypes of the value that it belongs to."""

    def fit(leaf: Any, part: Any) -> Any:
        if not is_inexact(leaf):
            return np.zeros(np.shape(leaf))[()] if is_numeric(leaf) else leaf
        return finish_gradient(leaf, part if part is None else np.asarray(part))

    _require_structure(like, direction)
    return map_leaves(fit, like, direction)


def _require_structure(like: Any, direction: Any) -> None:
    if direction is None:
        return
    if (items := children(like)) is not None:
        parts = dict(enumerate(direction)) if isinstance(direction, np.ndarray) else children(direction) or {}
        if parts.keys() != items.keys():
            raise ValueError(f"a direction has the items {list(parts)} in place of {list(items)}")
        for key, item in items.items():
            _require_structure(item, parts[key])
    elif is_inexact(like) and np.shape(direction) not in (np.shape(like), ()):
        raise ValueError(f"a direction has the shape {np.shape(direction)} in place of {np.shape(like)}")


def with_pullback(value: Any, sweep: Function) -> tuple[Any, Function]:
    like, running = copy_of(value), threading.Lock()  # the sweep reuses its buffers

    def pullback(cotangent: Any) -> Any:
        with running:
            return sweep(fitted(like, cotangent))

    return value, pullback


def pushed(generated: Function, inputs: list[Any], wrt: list[int], count: int, tangent: Any) -> Any:
    tangents = fitted(tuple(inputs[k] for k in wrt), tangent if len(wrt) > 1 else (tangent,))
    return generated(*inputs[:count], *[tangents[wrt.index(k)] for k in sorted(wrt)], *inputs[count:])


def jacobian_by_columns(generated: Function, inputs: list[Any], wrt: list[int], count: int) -> Any:
    push = functools.partial(pushed, generated, inputs, wrt, count)
    value, point = push(None)[0], tuple(inputs[k] for k in wrt) if len(wrt) > 1 else inputs[wrt[0]]
    columns = [[list(leaves(push(seed)[1])) for seed in seeds] for seeds in _unit_vectors(point)]
    return _assembled(value, point, lambda y, x: [column[y] for column in columns[x]], axis=-1)


def jacobian_by_rows(generated: Function, inputs: list[Any], wrt: list[int]) -> Any:
    value, pullback = with_pullback(*generated(*inputs))
    point = tuple(inputs[k] for k in wrt) if len(wrt) > 1 else inputs[wrt[0]]
    rows = [[list(leaves(pullback(seed))) for seed in seeds] for seeds in _unit_vectors(value)]
    return _assembled(value, point, lambda y, x: [row[x] for row in rows[y]], axis=0)


def _unit_vectors(tree: Any) -> Iterator[Iterator[Any]]:
    """For each leaf, a tree of zeros with a one in each of that leaf's places in turn."""
    seed = map_leaves(lambda leaf: np.zeros(np.shape(leaf)) if is_inexact(leaf) else None, tree)

    def within(entries: Any) -> Iterator[Any]:
        for position in range(entries.size):
            entries.flat[position] = 1.0
            yield seed
            entries.flat[position] = 0.0

    return (iter(()) if leaf is None else within(leaf) for leaf in leaves(seed))


def _assembled(value: Any, point: Any, lines: Callable[[int, int], list[Any]], axis: int) -> Any:
    """`lines` has the rows or columns for a leaf of the value and one of the point, each given by its number."""

    def block(output: int, y: Any, arguments: Iterator[int], x: Any) -> Any:
        parts = functools.partial(lines, output, next(arguments))
        if not is_inexact(x) or not (is_inexact(y) or (y is value and is_numeric(y))):
            return None
        if np.iscomplexobj(x) or np.iscomplexobj(y):
            raise TypeError("an exported Jacobian is for real arguments and results")
        shape, dtype = np.shape(y) + np.shape(x), np.result_type(x, y)
        return (np.stack(parts(), axis).astype(dtype).reshape(shape) if parts() else np.zeros(shape, dtype))[()]

    outputs = itertools.count()
    return map_leaves(lambda y: map_leaves(functools.partial(block, next(outputs), y, itertools.count()), point), value)
