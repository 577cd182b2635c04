"""Binary search and counts in bins."""

from typing import Any

import numpy as np

from ..loops import opcodes as ops
from ..loops.code import Literal, Use, Whole, formula
from ..loops.layouts import contiguous
from ..loops.values import Array, Numeric, Scalar, Uncompilable, constant, kind_of, machine_type
from ..loops.writer import Writer
from .creation import as_array, full
from .elementwise import apply, convert, numbers, promoted, require_everywhere, small
from .reductions import largest
from .subscripts import read, write
from .table import FasterInNumPy, lowers

_RULES = "tangentish_rules.numpy.histograms"


@lowers(np.searchsorted, ".searchsorted")
def _searchsorted(w: Writer, a: Any, v: Any, side: Any = "left") -> Numeric:
    ordered, (values,) = as_array(w, a), numbers(v)
    # NumPy makes an array of a Python number here, so that it is not weak.
    dtype = machine_type(promoted(ordered, values if values.shape else as_array(w, values)))
    if len(ordered.shape) != 1 or kind_of(dtype) not in "if" or constant(side) not in ("left", "right"):
        raise Uncompilable("a search with these arguments")
    whole = Whole(contiguous(w, as_array(w, convert(w, ordered, dtype))), Use.READ)
    is_right = Literal(side == "right", np.bool_)

    def place(at: Any) -> Any:
        return ops.COUNT_BEFORE(whole, ops.cast(values[at], dtype), is_right, dtype=np.int64)

    return w.tabulate(np.int64, values.shape, place) if values.shape else w.scalar(place(()), frozenset({np.int64}))


@lowers(f"{_RULES}:bin_positions")
def _bin_positions(w: Writer, values: Any, edges: Any) -> Numeric:
    is_last = apply(np.equal, w, values, read(w, edges, Scalar.of(-1)))
    return apply(np.subtract, w, _searchsorted(w, edges, values, "right"), is_last)


@lowers(np.histogram_bin_edges, f"{_RULES}:fixed_edges")
def _edges(w: Writer, *args: Any, **options: Any) -> Array:
    raise FasterInNumPy


@lowers(np.bincount, f"{_RULES}:bin_totals")
def _bincount(w: Writer, x: Any, weights: Any = None, minlength: Any = None) -> Array:
    bins, terms = as_array(w, x), Scalar.of(1) if weights is None else as_array(w, weights)
    is_real = kind_of(terms.dtype) != "c" and (weights is None or len(terms.shape) == 1)
    if len(bins.shape) != 1 or kind_of(bins.dtype) != "i" or not is_real:
        raise Uncompilable("bincount of these arguments")
    for length in terms.shape:
        w.equate(bins.shape[0], length)
    require_everywhere(w, formula(ops.GE(ops.A, 0)), bins)
    w.require_at_least_zero(fewest := small(w, minlength or Scalar.of(0)))
    needed = small(w, largest(w, as_array(w, convert(w, bins, np.int64)))) + 1
    length = w.computed(ops.MAX, fewest, needed, hint="length", least=0)
    totals = full(w, Scalar.of(length), Scalar.of(0 if weights is None else 0.0))
    write(w, totals, bins, terms, ops.ADD)
    return totals


lowers(f"{_RULES}:bin_counts")(lambda w, x, minlength: _bincount(w, x, None, minlength))
