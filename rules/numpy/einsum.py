"""`einsum`, taken apart into diagonals, sums, and contractions of two operands at a time."""

import functools
import itertools
import math
import string
from collections.abc import Sequence
from typing import Any

import numpy as np

from tangentish import d
from tangentish.extend import expand, unbroadcast

from .. import adjoint
from ..annotations import Array

Shape = tuple[int, ...]

_LABELS = string.ascii_uppercase + string.ascii_lowercase

# From this many multiplications, `matmul` repays the reshaping that it needs.
_WORTH_MATMUL = 4096


@adjoint(np.einsum, composite=True, view="sometimes", dtype="same")
def einsum(*operands: Any, dtype: Any = None, order: Any = "K", casting: Any = "safe", optimize: Any = False) -> Array:
    del casting, optimize
    if isinstance(operands[0], str):
        subscripts, given = operands[0], operands[1:]
    else:
        subscripts = spell_sublists(operands[1::2], operands[-1] if len(operands) % 2 else None)
        given = operands[:-1:2]
    arrays = [np.asarray(each) for each in given]
    ranks = tuple([each.ndim for each in arrays])
    if spelt := spelt_ranks(subscripts):  # these are known to the compiler even where the arrays' are not
        if ranks != spelt:
            raise ValueError("the subscripts of einsum do not fit the dimensions of its operands")
        ranks = spelt
    diagonals, sums, steps, axes = einsum_plan(subscripts, ranks)
    if len(arrays) == 1 and not sums[0] and axes:  # a view, whatever the dtype asked for
        return np.transpose(einsum_view(arrays[0], diagonals[0]) if diagonals[0] else arrays[0], axes)
    if dtype is not None or len(arrays) > 2 or any(sums):  # no partial result may be a boolean or a narrow integer
        common = np.result_type(*[each.dtype for each in arrays]) if dtype is None else dtype
        arrays = [np.asarray(each, common) for each in arrays]
    arrays = [einsum_view(arrays[k], diagonals[k]) if diagonals[k] else arrays[k] for k in range(len(arrays))]
    arrays = [np.sum(arrays[k], sums[k], arrays[k].dtype) if sums[k] else arrays[k] for k in range(len(arrays))]
    for pair, left, right in steps:
        arrays = [*arrays, contract(pair, arrays[left], arrays[right])]
    if steps:
        return arrays[-1]
    return np.transpose(arrays[0], axes) if axes else arrays[0][()]


def spell_sublists(inputs: Sequence[Any], output: Any) -> str:
    """The subscripts of `einsum(a, [0, 1], b, [1], [0])`."""

    def spell(sublist: Any) -> str:
        return "".join("..." if label is ... else _LABELS[label] for label in sublist)

    return ",".join(map(spell, inputs)) + ("" if output is None else "->" + spell(output))


def spelt_ranks(subscripts: str) -> Shape:
    """The rank of each operand, unless an ellipsis leaves them open."""
    return () if "." in subscripts else tuple(map(len, subscripts.replace(" ", "").partition("->")[0].split(",")))


def _explicit(subscripts: str, ranks: Shape) -> tuple[list[str], str]:
    """The labels of the operands and of the result, with a letter for every axis."""
    np.einsum(subscripts, *(np.zeros((1,) * rank) for rank in ranks))  # NumPy reports what is malformed
    inputs, arrow, output = subscripts.replace(" ", "").partition("->")
    if not arrow:
        output = "..." + "".join(label for label in _LABELS if inputs.count(label) == 1)
    terms = inputs.split(",")
    hidden = [rank - len(term.replace("...", "")) for term, rank in zip(terms, ranks, strict=True)]
    spare = "".join(label for label in _LABELS if label not in subscripts)[: max(hidden)]
    terms = [term.replace("...", spare[len(spare) - count :]) for term, count in zip(terms, hidden, strict=True)]
    return terms, output.replace("...", spare)


@functools.lru_cache(1024)
def _plan(subscripts: str, ranks: Shape) -> tuple[Any, Any, Any, Shape]:
    given, output = _explicit(subscripts, ranks)
    distinct = ["".join(dict.fromkeys(term)) for term in given]
    diagonals = tuple("" if old == new else f"{old}->{new}" for old, new in zip(given, distinct, strict=True))
    everywhere = "".join(distinct) + output
    sums = tuple(tuple(axis for axis, label in enumerate(term) if everywhere.count(label) == 1) for term in distinct)
    terms = {k: "".join(label for label in term if everywhere.count(label) > 1) for k, term in enumerate(distinct)}

    def survivors(pair: tuple[int, int]) -> str:
        needed = output + "".join(term for k, term in terms.items() if k not in pair)
        return "".join(label for label in dict.fromkeys(terms[pair[0]] + terms[pair[1]]) if label in needed)

    steps: list[tuple[str, int, int]] = []
    while len(terms) > 1:  # lengths are not known here, so keep the ranks of the partial results low
        left, right = min(itertools.combinations(terms, 2), key=lambda pair: len(survivors(pair)))
        result = survivors((left, right)) if len(terms) > 2 else output
        steps.append((f"{terms.pop(left)},{terms.pop(right)}->{result}", left, right))
        terms[len(ranks) + len(steps) - 1] = result
    [last] = terms.values()
    return diagonals, sums, tuple(steps), tuple(map(last.index, output))


def einsum_plan(subscripts: str, ranks: Shape) -> tuple[Any, Any, Any, Shape]:
    """Each operand's diagonal and the axes that it alone sums; the contractions; and a lone operand's transpose.

    A contraction is its subscripts and the positions of its operands. Its result takes the next position.
    """
    return _plan(subscripts, ranks)


def einsum_view(a: Array, subscripts: str) -> Array:
    """A writeable view of a diagonal, such as "iij->ij"."""
    return np.einsum(subscripts, a)


def _result_rank(subscripts: str) -> int:
    return len(subscripts.partition("->")[2])


@adjoint(einsum_view, linear=True, discards=True, view="always", rank=_result_rank)
def einsum_view_rule(y: Array, a: Array, subscripts: str) -> None:
    spread = np.zeros_like(d[y], shape=a.shape)
    einsum_view(spread, subscripts)[...] = d[y]
    d[a] = spread


@functools.lru_cache(1024)
def _as_matmul(subscripts: str, a_shape: Shape, b_shape: Shape) -> tuple[Any, ...] | None:
    """The axes and then the shape of each matrix stack; the shape and then the axes of the result."""
    left, right, output = subscripts.replace("->", ",").split(",")
    lengths = dict(zip(left, a_shape, strict=True)) | dict(zip(right, b_shape, strict=True))
    batch = [label for label in output if label in left and label in right]
    rows, columns = [label for label in output if label not in right], [label for label in output if label not in left]
    summed = [label for label in left if label not in output]

    def size(labels: Sequence[str]) -> int:
        return math.prod(lengths[label] for label in labels)

    broadcasts = a_shape != tuple(lengths[label] for label in left)
    if broadcasts or not summed or not (rows or columns) or size(list(lengths)) < _WORTH_MATMUL:
        return None
    found, stack = batch + rows + columns, [lengths[label] for label in batch]
    return (
        [left.index(label) for label in batch + rows + summed],
        (*stack, size(rows), size(summed)),
        [right.index(label) for label in batch + summed + columns],
        (*stack, size(summed), size(columns)),
        [lengths[label] for label in found],
        [found.index(label) for label in output],
    )


def contract(subscripts: str, a: Array, b: Array) -> Array:
    """`np.einsum`, through BLAS where that pays. Each label is in two or three of the terms, and once in each."""
    plan = _as_matmul(subscripts, np.shape(a), np.shape(b))
    if plan is None:
        return np.einsum(subscripts, a, b)
    a_axes, a_shape, b_axes, b_shape, shape, axes = plan
    return (a.transpose(a_axes).reshape(a_shape) @ b.transpose(b_axes).reshape(b_shape)).reshape(shape).transpose(axes)


def contract_to(subscripts: str, a: Array, b: Array, shape: Shape) -> Array:
    """`contract`, summed or repeated along the axes where one operand of the original was broadcast."""
    result = contract(subscripts, a, b)
    if result.shape == shape:
        return result
    kept = tuple(1 if wanted == 1 else found for found, wanted in zip(result.shape, shape, strict=True))
    return expand(unbroadcast(result, kept), shape)


def adjoint_subscripts(subscripts: str) -> tuple[str, str]:
    left, right, output = subscripts.replace("->", ",").split(",")
    return f"{output},{right}->{left}", f"{left},{output}->{right}"


@adjoint(contract, multilinear=True, dtype="same", rank=_result_rank)
@adjoint(contract_to, multilinear=True, dtype="same", shape="shape")
def contract_rule(y: Array, subscripts: str, a: Array, b: Array, shape: Any = None) -> None:
    del shape
    for_a, for_b = adjoint_subscripts(subscripts)
    d[a] = contract_to(for_a, d[y], np.conj(b), a.shape)
    d[b] = contract_to(for_b, np.conj(a), d[y], b.shape)


adjoint(spell_sublists, constant=True, dtype=str)
adjoint(spelt_ranks, constant=True)
adjoint(einsum_plan, constant=True, results=4)
adjoint(adjoint_subscripts, constant=True, results=2)
adjoint(np.einsum_path, constant=True)
