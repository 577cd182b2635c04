"""Sorts and set routines. Each result follows the entry that it came from; equal entries keep their order."""

from typing import Any

import numpy as np

from tangentish import d

from .. import adjoint
from ..annotations import Array, Axis
from .gather import add_at_flat

# From this length, the vectorised sort and a search for ties are together faster than the stable sort.
_WORTH_UNSTABLE = 1024


def sorting_order(a: Array, axis: int = -1) -> Array:
    """A stable `argsort`."""
    if a.ndim and a.shape[axis] >= _WORTH_UNSTABLE:
        order = a.argsort(axis)
        ordered = (a[order] if a.ndim == 1 else np.take_along_axis(a, order, axis)).swapaxes(axis, -1)
        if np.all(ordered[..., :-1] < ordered[..., 1:]):
            return order
    return a.argsort(axis, kind="stable")


def partition_order(a: Array, kth: Any, axis: int) -> Array:
    """Where `np.partition` takes each entry from. `argpartition` may arrange the two sides differently."""
    order = np.empty(a.shape, np.intp)
    np.put_along_axis(order, sorting_order(np.partition(a, kth, axis), axis), sorting_order(a, axis), axis)
    return order


def first_positions(pool: Array, values: Array) -> Array:
    """The first flat position in `pool` of each of the values."""
    pool = np.ravel(pool)
    order = sorting_order(pool)
    return order[np.searchsorted(pool[order], values)]


@adjoint(sorting_order, partition_order, constant=True, dtype=np.intp, shape="a")
def order_rule(a: Array, *args: Any, **options: Any) -> None: ...


adjoint(first_positions, constant=True, dtype=np.intp, rank=1)


@adjoint(np.sort, composite=True, dtype="same")
def sort(a: Array, axis: Axis = -1, kind: Any = None, order: Any = None, *, stable: bool | None = None) -> Array:
    del kind, stable
    a = np.ravel(a) if axis is None else np.asarray(a)
    if axis is None or (a.ndim == 1 and axis in (0, -1)):
        return a[sorting_order(a)]
    return np.take_along_axis(a, sorting_order(a, axis), axis)


@adjoint(np.ndarray.sort, composite=True, writes="a")
def sort_in_place(
    a: Array, /, axis: int = -1, kind: Any = None, order: Any = None, *, stable: bool | None = None
) -> None:
    del kind, stable
    a[...] = np.sort(a, axis)


@adjoint(np.sort_complex, composite=True, shape="a")
def sort_complex(a: Array) -> Array:
    ordered = np.sort(a)
    return ordered if np.iscomplexobj(ordered) else ordered.astype(np.result_type(ordered.dtype, np.complex128))


@adjoint(np.partition, composite=True, dtype="same")
def partition(a: Array, kth: Any, axis: Axis = -1, kind: Any = "introselect", order: Any = None) -> Array:
    a, along = np.ravel(a) if axis is None else np.asarray(a), -1 if axis is None else axis
    return np.take_along_axis(a, partition_order(a, kth, along), along)


@adjoint(np.ndarray.partition, composite=True, writes="a")
def partition_in_place(a: Array, kth: Any, /, axis: int = -1, kind: Any = "introselect", order: Any = None) -> None:
    a[...] = np.partition(a, kth, axis)


def unique_positions(ar: Array, axis: Axis, equal_nan: bool) -> tuple[Array, Array, Array]:
    """The index, the inverse and the counts that `np.unique` gives."""
    return np.unique(ar, True, True, True, axis, equal_nan=equal_nan)[1:]


def unsorted_positions(ar: Array, equal_nan: bool) -> Array:
    return first_positions(ar, np.unique(ar, equal_nan=equal_nan, sorted=False))


adjoint(unique_positions, constant=True, results=3, dtype=(np.intp, np.intp, np.intp), rank=(1, None, 1))
adjoint(unsorted_positions, constant=True, dtype=np.intp, rank=1)


@adjoint(np.unique, composite=True)
def unique(
    ar: Array,
    return_index: bool = False,
    return_inverse: bool = False,
    return_counts: bool = False,
    axis: Axis = None,
    *,
    equal_nan: bool = True,
    sorted: bool = True,
) -> Any:
    is_alone = not (return_index or return_inverse or return_counts)
    if is_alone and not sorted and (axis is None or np.ndim(ar) == 1):
        return np.take(ar, unsorted_positions(ar, equal_nan))
    index, inverse, counts = unique_positions(ar, axis, equal_nan)
    values = np.take(ar, index, axis)
    if is_alone:
        return values
    parts = (values, index) if return_index else (values,)
    return parts + ((inverse,) if return_inverse else ()) + ((counts,) if return_counts else ())


@adjoint(np.unique_values, discards=True, dtype="same", rank=1)
def unique_values(y: Array, x: Array) -> None:
    add_at_flat(d[x], first_positions(x, y), d[y])


@adjoint(np.unique_counts, discards=True, results=("values", "counts"), dtype=("same", np.intp), rank=(1, 1))
def unique_counts(y: Any, x: Array) -> None:
    add_at_flat(d[x], first_positions(x, y[0]), d[y][0])


@adjoint(np.unique_inverse, discards=True, results=("values", "inverse_indices"), dtype=("same", np.intp))
def unique_inverse(y: Any, x: Array) -> None:
    add_at_flat(d[x], first_positions(x, y[0]), d[y][0])


@adjoint(
    np.unique_all,
    discards=True,
    results=("values", "indices", "inverse_indices", "counts"),
    dtype=("same", np.intp, np.intp, np.intp),
)
def unique_all(y: Any, x: Array) -> None:
    add_at_flat(d[x], y[1], d[y][0])


@adjoint(np.union1d, composite=True, rank=1)
def union1d(ar1: Array, ar2: Array) -> Array:
    return np.unique(np.concatenate([np.ravel(ar1), np.ravel(ar2)]))


@adjoint(np.setdiff1d, composite=True, rank=1)
def setdiff1d(ar1: Array, ar2: Array, assume_unique: bool = False) -> Array:
    candidates = np.ravel(ar1) if assume_unique else np.unique(ar1)
    return candidates[~np.isin(candidates, ar2)]


@adjoint(np.setxor1d, composite=True, rank=1)
def setxor1d(ar1: Array, ar2: Array, assume_unique: bool = False) -> Array:
    return np.sort(np.concatenate([np.setdiff1d(ar1, ar2, assume_unique), np.setdiff1d(ar2, ar1, assume_unique)]))


def common_positions(ar1: Array, ar2: Array, assume_unique: bool) -> tuple[Array, Array]:
    return np.intersect1d(ar1, ar2, assume_unique, return_indices=True)[1:]


adjoint(common_positions, constant=True, results=2, dtype=(np.intp, np.intp), rank=(1, 1))


@adjoint(np.intersect1d, composite=True)
def intersect1d(ar1: Array, ar2: Array, assume_unique: bool = False, return_indices: bool = False) -> Any:
    first, second = common_positions(ar1, ar2, assume_unique)
    one, other = np.take(ar1, first), np.take(ar2, second)
    common = np.maximum(one, other)  # every entry is a tie, which this splits evenly
    return (common, first, second) if return_indices else common
