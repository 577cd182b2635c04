"""Making sparse matrices, and converting and rearranging them."""

import functools
from typing import Any

import numpy as np
from scipy import sparse

from tangentish.extend import is_differentiated

from ... import adjoint
from ...annotations import Array
from .entries import Entries, Pattern, Shape, at, constant, constant_of, joined, keyed, selected, varying
from .formulas import applied, for_each, formula_in_place, formula_of, methods, plainly
from .slopes import attach, entries, expose, variation, variations
from .storage import detached, storage

# Reading these must not count as touching the storage, which is where most of them look.
_MEASURES = "shape ndim dtype format nnz size getnnz blocksize has_canonical_format has_sorted_indices __repr__"
adjoint(sparse.issparse, *methods(_MEASURES), constant=True, dynamic=True, numpy_like=False, unsearched=True)


@formula_of(*methods("tocsr tocsc tocoo tobsr todia tolil todok asformat toarray todense"))
@formula_of(*methods("copy astype asfptype sorted_indices"))
@formula_of(*methods("__eq__ __ne__ __lt__ __le__ __gt__ __ge__ count_nonzero argmin argmax"))  # these give no floats
@formula_in_place(*methods("sum_duplicates sort_indices eliminate_zeros prune"))
def unchanged(result: Any, matrix: Any, *options: Any, **keywords: Any) -> list[Entries]:
    return variations(matrix)


@for_each(*methods("__init__"))
def initialise(method: Any, matrix: Any, arg1: Any, *options: Any, **keywords: Any) -> None:
    construct = functools.partial(_initialised, method, matrix)
    if not isinstance(arg1, tuple):
        applied(construct, unchanged, (arg1, *options), keywords)
        return
    data = np.asarray(arg1[0])
    if len(arg1) == 2 and matrix.format not in ("coo", "dia"):
        plainly(construct, (detached(data), arg1[1]), *options, **keywords)
        if matrix.dtype.kind in "fc":
            attach(matrix, [Entries(at(matrix.shape, arg1[1]), varying(data))])
        return
    plainly(construct, (data, *arg1[1:]), *options, **keywords)
    kept = storage(matrix)
    if not is_differentiated(kept):  # it is a copy
        kept[...] = data.ravel()[: kept.size].reshape(kept.shape)


def _initialised(method: Any, matrix: Any, /, *args: Any, **kwargs: Any) -> Any:
    method(matrix, *args, **kwargs)
    return matrix


@for_each(sparse.find, *methods("nonzero"))
def find(operation: Any, A: Any) -> Any:
    kept = sparse.coo_array(A, copy=True)
    if operation is sparse.find:
        kept.sum_duplicates()
    kept.eliminate_zeros()
    expose(kept)
    found = plainly(operation, detached(A))
    return (*found[:2], kept.data) if operation is sparse.find else found


# Rearranging


@formula_of(*methods("transpose"))
def transpose(result: Any, matrix: Any, axes: Any = None, copy: bool = False) -> list[Entries]:
    pattern, values = variation(matrix)
    order = range(len(pattern.shape))[::-1] if axes is None or matrix.ndim < 2 else axes
    return [Entries(at(tuple([pattern.shape[k] for k in order]), [pattern.coords[k] for k in order]), values)]


@formula_of(*methods("reshape"))
def reshape(result: Any, matrix: Any, *shape: Any, order: str = "C", **keywords: Any) -> list[Entries]:
    if order == "C":
        return variations(matrix)
    pattern, values = variation(matrix)
    by_columns = np.ravel_multi_index(pattern.coords, pattern.shape, order="F")
    return [Entries(at(result.shape, np.unravel_index(by_columns, result.shape, order="F")), values)]


@formula_in_place(*methods("resize"))
def resize(result: Any, matrix: Any, *shape: Any, **keywords: Any) -> list[Entries]:
    if result.ndim != matrix.ndim:
        raise NotImplementedError("the number of axes changes")
    change, limits = variation(matrix), keyed(result.shape, ()).shape
    pattern, values = selected(change, np.all(np.transpose(change.pattern.coords) < limits, axis=1))
    return [Entries(at(limits, pattern.coords), values)]


@formula_of(sparse.tril)
def tril(result: Any, A: Any, k: int = 0, format: Any = None) -> list[Entries]:
    change = variation(A)
    rows, columns = change.pattern.coords
    return [selected(change, columns - rows <= k)]


@formula_of(sparse.triu)
def triu(result: Any, A: Any, k: int = 0, format: Any = None) -> list[Entries]:
    change = variation(A)
    rows, columns = change.pattern.coords
    return [selected(change, columns - rows >= k)]


# Diagonals and blocks


@constant
def diagonal_keys(shape: Shape, offset: int) -> Array:
    rows = np.arange(max(0, -int(offset)), min(shape[0], shape[1] - int(offset)), dtype=np.int64)
    return rows * (shape[1] + 1) + int(offset)


@formula_of(sparse.diags, sparse.diags_array)
def diags(result: Any, diagonals: Any, offsets: Any = 0, *options: Any, **keywords: Any) -> list[Entries]:
    parts = []
    for diagonal, offset in zip(diagonals, offsets, strict=True) if np.ndim(offsets) else [(diagonals, offsets)]:
        if is_differentiated(diagonal):
            keys = diagonal_keys(result.shape, offset)
            values = np.broadcast_to(np.ravel(diagonal)[: len(keys)], keys.shape)
            parts.append(Entries(keyed(result.shape, keys), varying(values)))
    return parts


@formula_of(sparse.kron)
def kron(result: Any, A: Any, B: Any, format: Any = None) -> list[Entries]:
    outer, inner = entries(A), entries(B)
    if len(outer.pattern.shape) > 2 or len(inner.pattern.shape) > 2:
        raise NotImplementedError("an operand has more than two axes")
    values = np.ravel(outer.values[:, None] * inner.values)
    return [Entries(blocks_at(outer.pattern, inner.pattern), varying(values))]


@constant_of(dtype=Pattern)
def blocks_at(outer: Pattern, inner: Pattern) -> Pattern:
    axes = zip(outer.coords, inner.coords, inner.shape, strict=True)
    coords = [block[:, None] * length + within for block, within, length in axes]
    return at(tuple(np.multiply(outer.shape, inner.shape).tolist()), coords)


@formula_of(sparse.bmat, sparse.block_array)
def bmat(result: Any, blocks: Any, *options: Any, **keywords: Any) -> list[Entries]:
    grid = [list(row) for row in blocks]
    return _placed(result.shape, [block for row in grid for block in row], _corners_in_grid(grid))


@formula_of(sparse.hstack)
def hstack(result: Any, blocks: Any, *options: Any, **keywords: Any) -> list[Entries]:
    return bmat(result, [blocks])


@formula_of(sparse.vstack)
def vstack(result: Any, blocks: Any, *options: Any, **keywords: Any) -> list[Entries]:
    return bmat(result, [[block] for block in blocks])


@formula_of(sparse.block_diag)
def block_diag(result: Any, mats: Any, *options: Any, **keywords: Any) -> list[Entries]:
    blocks = list(mats)
    return _placed(result.shape, blocks, _corners_on_diagonal(blocks))


def _extent(block: Any) -> Shape:
    return (0, 0) if block is None else (1, 1, *np.shape(block))[-2:]


@constant
def _corners_in_grid(grid: list[list[Any]]) -> list[Any]:
    extents = np.array([[_extent(block) for block in row] for row in grid])
    heights, widths = extents[..., 0].max(axis=1), extents[..., 1].max(axis=0)
    return [(top, left) for top in np.cumsum(heights) - heights for left in np.cumsum(widths) - widths]


@constant
def _corners_on_diagonal(blocks: list[Any]) -> list[Any]:
    extents = np.array([_extent(block) for block in blocks])
    return list(np.cumsum(extents, axis=0) - extents)


@constant
def _moved(pattern: Pattern, shape: Shape, corner: Any) -> Pattern:
    return at(shape, [indices + start for indices, start in zip(pattern.coords, corner, strict=True)])


def _placed(shape: Shape, blocks: list[Any], corners: list[Any]) -> list[Entries]:
    parts = []
    for block, corner in zip(blocks, corners, strict=True):
        if is_differentiated(block):
            pattern, values = variation(block)
            parts.append(Entries(_moved(pattern, shape, corner), values))
    return [joined(shape, parts)]
