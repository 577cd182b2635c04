"""Put a whole Jacobian together from its columns or its rows."""

import itertools
import operator
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np

from ..objects.extensions import extension_of
from .checks import is_numeric
from .structures import children, descendants, is_inexact, leaves, map_leaves
from .transfers import to_host


class ComplexInComplex(NotImplementedError):
    def __str__(self) -> str:
        return "a complex result of a complex argument has no one Jacobian"


class NoRoomForAxes(NotImplementedError):
    """An instance of a registered class, such as a sparse matrix, cannot hold the blocks of a Jacobian."""


def _require_room(value: Any, point: Any) -> None:
    for part in descendants((value, point)):
        if extension_of(type(part)) and children(part):
            raise NoRoomForAxes(f"a Jacobian of a {type(part).__name__}, or in one, has too many axes to be one")


class OtherLength(Exception):
    """Seeds were made for a value of another length."""


def count_reals(tree: Any) -> int:
    if type(tree) is np.ndarray:
        return tree.size * {"f": 1, "c": 2}.get(tree.dtype.kind, 0)
    if type(tree) is tuple:
        return sum(map(count_reals, tree))
    return sum(np.size(leaf) * (1 + np.iscomplexobj(leaf)) for leaf in leaves(tree) if is_inexact(leaf))


def unit_vectors(tree: Any) -> Iterator[Any]:
    """The standard basis of a structure, in one reused buffer. A complex entry takes a 1 and then a 1j."""
    seed = map_leaves(lambda leaf: np.zeros_like(leaf, order="C") if is_inexact(leaf) else None, tree)
    for entries in (leaf.reshape(-1) for leaf in leaves(seed) if leaf is not None):
        for position in range(len(entries)):
            for unit in (1, 1j) if np.iscomplexobj(entries) else (1,):
                entries[position] = unit
                yield seed
            entries[position] = 0


def assemble(
    value: Any, point: Any, answers: Iterable[Any], is_by_rows: bool, run: Callable[..., Any] = operator.call
) -> Any:
    """Build the Jacobian, with the value's containers around the point's.

    `answers` has the pullback of each unit vector of the value if `is_by_rows`, else the tangent for each of the point.
    """
    _require_room(value, point)
    lines = [list(leaves(answer)) for answer in answers]
    starts = [0, *itertools.accumulate(map(count_reals, leaves(value if is_by_rows else point)))]

    def block(output: int, y: Any, argument: int, x: Any) -> Any:
        if not _has_block(value, y, x):
            return None
        shape, dtype = np.shape(y) + np.shape(x), np.result_type(x, y)
        seeded, answered = (output, argument) if is_by_rows else (argument, output)
        parts = [line[answered] for line in lines[starts[seeded] : starts[seeded + 1]]]
        if not parts:
            return np.zeros_like(x, dtype, shape=shape)[()]
        return run(_stacked, parts, 0 if is_by_rows else -1, np.iscomplexobj(y if is_by_rows else x), shape, dtype)

    return _map_numbered(lambda *output: _map_numbered(lambda *argument: block(*output, *argument), point), value)


def cut_blocks(value: Any, point: Any, matrix: Any) -> Any:
    """The Jacobian in the same form, from one dense or sparse matrix of all its real entries."""
    if type(value) is type(point) is np.ndarray and value.dtype == point.dtype == matrix.dtype:
        return matrix.reshape(value.shape + point.shape)[()] if type(matrix) is np.ndarray else matrix
    _require_room(value, point)
    rows, columns = ([0, *itertools.accumulate(map(count_reals, leaves(each)))] for each in (value, point))

    def block(output: int, y: Any, argument: int, x: Any) -> Any:
        if not _has_block(value, y, x):
            return None
        is_dense, dtype = isinstance(matrix, np.ndarray), np.result_type(x, y)
        if not is_inexact(y):
            return (
                np.zeros(np.shape(y) + np.shape(x), dtype)[()] if is_dense else type(matrix)((np.size(y), np.size(x)))
            )
        part = matrix
        if len(rows) > 2 or len(columns) > 2:
            part = matrix[rows[output] : rows[output + 1], columns[argument] : columns[argument + 1]].copy()
        if dtype.kind == "c":
            part = part[::2] + 1j * part[1::2] if np.iscomplexobj(y) else part[:, ::2] + 1j * part[:, 1::2]
        part = part.astype(dtype, copy=False)
        return part.reshape(np.shape(y) + np.shape(x))[()] if is_dense else part

    return _map_numbered(lambda *output: _map_numbered(lambda *argument: block(*output, *argument), point), value)


def _has_block(value: Any, y: Any, x: Any) -> bool:
    """A lone integer result may be a float at another point, so it gets a block of zeros."""
    if np.iscomplexobj(x) and np.iscomplexobj(y):
        raise ComplexInComplex
    return is_inexact(x) and (is_inexact(y) or (y is value and is_numeric(y)))


def _map_numbered(function: Callable[[int, Any], Any], tree: Any) -> Any:
    numbers = itertools.count()
    return map_leaves(lambda leaf: function(next(numbers), leaf), tree)


def _stacked(parts: list[Any], axis: int, in_pairs: bool, shape: tuple[int, ...], dtype: Any) -> Any:
    whole = np.stack(parts[::2], axis) + 1j * np.stack(parts[1::2], axis) if in_pairs else np.stack(parts, axis)
    return whole.astype(dtype, copy=False).reshape(shape)[()]


def unflattened(tree: Any, vectors: Any) -> Any:
    """Each vector in the tree's structure, stacked leaf by leaf."""
    if type(tree) is tuple and len(tree) == 1:
        return (unflattened(tree[0], vectors),)
    if type(tree) is np.ndarray and tree.dtype == vectors.dtype:
        return vectors.reshape(len(vectors), *tree.shape)
    used = 0

    def take(leaf: Any) -> Any:
        nonlocal used
        if not is_inexact(leaf):
            return (
                np.zeros((len(vectors), *np.shape(leaf))) if isinstance(leaf, int | np.ndarray | np.generic) else leaf
            )
        used += (count := count_reals(leaf))
        part = vectors[:, used - count : used]
        part = part[:, ::2] + 1j * part[:, 1::2] if np.iscomplexobj(leaf) else part
        return np.ascontiguousarray(part, np.result_type(leaf)).reshape(len(vectors), *np.shape(leaf))

    return map_leaves(take, tree)


def flattened(like: Any, tree: Any, count: int) -> np.ndarray[Any, Any]:
    """The inverse: a row for each of the derivatives of `like` that the tree stacks."""
    if type(like) is tuple and len(like) == 1:
        return flattened(like[0], tree[0], count)
    if type(like) is type(tree) is np.ndarray and like.dtype.kind == "f":
        return tree.reshape(count, like.size)
    parts = []

    def add(leaf: Any, derivative: Any) -> None:
        if not is_inexact(leaf):
            return
        if derivative is None:
            derivative = np.zeros((count, np.size(leaf)), np.result_type(leaf))
        rows = np.reshape(to_host(derivative), (count, np.size(leaf)))
        parts.append(np.stack([rows.real, rows.imag], -1).reshape(count, -1) if np.iscomplexobj(leaf) else rows)

    map_leaves(add, like, tree)
    return parts[0] if len(parts) == 1 else np.concatenate([np.empty((count, 0), np.float16), *parts], axis=1)
