"""Put a whole Jacobian together from its columns or its rows."""

import itertools
import operator
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np

from ..objects.extensions import extension_of
from .checks import is_numeric
from .structures import children, descendants, is_inexact, leaves, map_leaves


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
