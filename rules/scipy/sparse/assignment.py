"""Assignments to a sparse matrix. SciPy assigns the values as constants, and the ledger gets their slopes."""

import math
from typing import Any

import numpy as np
from scipy import sparse

from tangentish import stop_gradient
from tangentish.extend import is_differentiated

from ...annotations import Array
from .construction import diagonal_keys
from .entries import constant, joined, merged, varying
from .formulas import become, for_each, methods, plainly
from .indexing import key_of_float, keys_of, own_slot, sources_at, sources_in, summed
from .ledger import Sources, any_ledger, gathered, index_ledger, is_private, open_ledger, set_ledger
from .slopes import dense, store_slopes, variations
from .storage import detach, detached, holds_scalars, is_sparse, read, slots_of, storage, write

_DONE = -1  # in place of a slot


@for_each(*methods("__setitem__"), unsearched=True)
def setitem(method: Any, matrix: Any, index: Any, value: Any) -> None:
    if isinstance(value, float):
        slot = _set_float(method, matrix, index, value if type(value) is np.float64 else np.float64(value))
        if slot is _DONE:
            return
        if slot is not None:
            storage(matrix)[slot] = value
            return
    if _is_unaffected(matrix, value):
        plainly(method, matrix, index, value)
    elif _replaces_all(matrix, index, value):
        become(matrix, type(matrix)(value, dtype=matrix.dtype, copy=True))
    else:
        keys = keys_of(matrix.shape, index)
        _assign(matrix, keys, _sources_of(value, keys, matrix.dtype), (method, matrix, index, detached(value)))


@constant
def _set_float(method: Any, matrix: Any, index: Any, value: Any) -> int | None:
    """The shortcut for one entry. Returns `_DONE`, or the slot for the tape to write to; None if it does not apply."""
    if (key := key_of_float(matrix, index)) is None:
        return None
    if not is_private(matrix):
        return own_slot(matrix, key)
    if (ledger := any_ledger(matrix)) and not ledger.is_indexed:
        return None
    method(matrix, index, detached(value))
    open_ledger(matrix).patch(key, ((value, None),))
    return _DONE


@for_each(*methods("setdiag"))
def setdiag(method: Any, matrix: Any, values: Any, k: int = 0) -> None:
    values = np.asarray(values)
    call = method, matrix, detached(values), k
    if _is_unaffected(matrix, values):
        plainly(*call)
        return
    keys = diagonal_keys(matrix.shape, k)[: len(values) if values.ndim else None]
    _assign(matrix, keys, _sources_of(values[: len(keys)] if values.ndim else values, keys, matrix.dtype), call)


@for_each(*methods("__iadd__ __isub__", [sparse.lil_array]))
def update(method: Any, matrix: Any, other: Any) -> Any:
    """With a dense array, this is the middle of `K[block] += array`, and moves only references."""
    is_added = method is sparse.lil_array.__iadd__
    if type(other) is not np.ndarray or other.ndim != 2:
        matrix[:, :] = matrix + other if is_added else matrix - other
        return matrix
    keys = keys_of(matrix.shape, ...)
    change = _sources_of(other if is_added else -other, keys, matrix.dtype)
    _assign(matrix, keys, summed(sources_at(matrix, _flat(keys)), change), (method, matrix, other))
    return matrix


def _is_unaffected(matrix: Any, value: Any) -> bool:
    """Whether SciPy's own assignment is enough."""
    if matrix.dtype.kind not in "fc":
        return True
    if holds_scalars(matrix):  # a scalar that is replaced takes its slope with it, and a search would be slow
        return any_ledger(matrix) is None and not is_differentiated(value)
    return not is_differentiated((matrix, value))


@constant
def _replaces_all(matrix: Any, index: Any, value: Any) -> bool:
    is_whole = isinstance(index, tuple) and [type(each) is slice and each == slice(None) for each in index] == [1, 1]
    return is_whole and matrix.format == "lil" and sparse.issparse(value) and value.shape == matrix.shape


@constant
def _flat(keys: Array) -> Array:
    return np.ravel(keys)


def _sources_of(value: Any, keys: Array, dtype: Any) -> dict[int, Sources]:
    """The sources that a value gives to the keys, by their positions."""
    if not is_differentiated(value):
        return {}
    if is_sparse(value) and (places := _every_place(value, keys, dtype)) is not None:
        return sources_at(value, places)
    array = dense(value)
    if array.dtype != dtype:
        array = (array if dtype.kind == "c" else np.real(array)).astype(dtype)
    return _broadcast(varying(array), keys)


@constant
def _every_place(value: Any, keys: Array, dtype: Any) -> Array:
    return np.arange(keys.size) if math.prod(value.shape) == keys.size and value.dtype == dtype else None


@constant
def _broadcast(array: Array, keys: Array) -> dict[int, Sources]:
    places, values = np.arange(array.size).reshape(array.shape), array.reshape(-1)
    if array.size != keys.size:
        places = np.broadcast_to(places, np.broadcast_shapes(array.shape, keys.shape))
    return {position: ((values, place),) for position, place in enumerate(places.ravel().tolist())}


def _assign(matrix: Any, keys: Array, sources: dict[int, Sources], call: tuple[Any, ...]) -> None:
    """Make SciPy's assignment to the keys, and give them these sources in place of their old slopes."""
    slots = None if is_private(matrix) or holds_scalars(matrix) else _slots_or_new_storage(matrix, _flat(keys))
    index_ledger(matrix)
    by_key = _run(matrix, keys, sources, call)
    if by_key is None:
        return
    if slots is not None:
        write(matrix, slots, stop_gradient(read(matrix, slots)))
    if by_key:
        pattern, values = store_slopes(matrix, merged(joined(matrix.shape, gathered(matrix.shape, by_key))))
        _patch(matrix, sources_in(values, pattern.keys))


def _slots_or_new_storage(matrix: Any, keys: Array) -> Array:
    """If SciPy is going to allocate new storage, all slopes go to the ledger instead, and only this once."""
    slots = slots_of(matrix, keys)
    if matrix.format in ("csr", "csc", "dia") and np.all(slots >= 0):
        return slots
    set_ledger(matrix, variations(matrix), True)
    detach(matrix)
    return None


@constant
def _run(matrix: Any, keys: Array, sources: dict[int, Sources], call: tuple[Any, ...]) -> dict[int, Sources] | None:
    """Returns the sources by key if they must still go into the storage. Where a key repeats, the last one stays."""
    plainly(*call)
    keys = np.ravel(keys)
    if any_ledger(matrix):
        ledger = open_ledger(matrix)
        _patch(matrix, {int(keys[position]): () for position in ledger.sources(keys)})
        ledger.whole = None
    last = dict(zip(keys.tolist(), range(len(keys)), strict=True)) if sources else {}
    by_key = {key: sources[position] for key, position in last.items() if position in sources}
    if not is_private(matrix):
        return by_key
    _patch(matrix, by_key)
    return None


@constant
def _patch(matrix: Any, by_key: dict[int, Sources]) -> None:
    for key, sources in by_key.items():
        open_ledger(matrix).patch(key, sources)
