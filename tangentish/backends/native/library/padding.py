"""The helpers into which the rule of `np.pad` expands."""

from typing import Any

from ..loops import opcodes as ops
from ..loops.integers import ZERO, Linear
from ..loops.values import Array, Scalar, Uncompilable, constant, lengths
from ..loops.writer import Writer
from .creation import nested_shape
from .elementwise import small
from .table import lowers

Widths = list[tuple[Linear, Linear]]


def _widths(w: Writer, given: Any) -> Widths:
    widths = [(small(w, before), small(w, after)) for before, after in given]
    for pair in widths:
        for width in pair:
            w.require_at_least_zero(width)
    return widths


def _interior(padded: Array, widths: Widths) -> Array:
    for axis, (before, after) in enumerate(widths):
        padded = padded.between(axis, before, padded.shape[axis] - before - after)
    return padded


def _borders(w: Writer, padded: Array, widths: Widths, mode: str) -> list[tuple[Array, Array]]:
    """Each border with the entries that it copies, in the order in which they are filled."""
    pairs = []
    for axis, (before, after) in enumerate(widths):
        end = padded.shape[axis] - after
        first_sources = {
            "constant": (before, end, 0),
            "edge": (before, end - 1, 0),
            "wrap": (end - before, before, 1),
            "reflect": (before * 2, end - 2, -1),
            "symmetric": (before * 2 - 1, end - 1, -1),
        }
        *sources, step = first_sources[mode]
        for start, width, source in zip((ZERO, end), (before, after), sources, strict=True):
            if not width.same(0):
                reach = width + (mode == "reflect") if step else Linear.of(mode == "edge")
                w.require_at_least_zero(end - before - reach)  # a wider border would copy itself
                pairs.append((padded.between(axis, start, width), padded.between(axis, source, width, step)))
    return pairs


@lowers("tangentish_rules.numpy.padding:add_borders")
def _add_borders(w: Writer, array: Array, given: Any, mode: str) -> Array:
    widths = _widths(w, given)
    shape = [before + length + after for length, (before, after) in zip(array.shape, widths, strict=True)]
    padded = w.allocate(array.dtype, shape)
    w.assign(_interior(padded, widths), array)
    for border, source in _borders(w, padded, widths, mode):
        w.assign(border, Scalar.of(0) if mode == "constant" else source)
    return padded


@lowers("tangentish_rules.numpy.padding:fold_borders")
def _fold_borders(w: Writer, padded: Array, given: Any, mode: str) -> Array:
    widths = _widths(w, given)
    for length in _interior(padded, widths).shape:
        w.require_at_least_zero(length)
    if mode == "constant":
        return _interior(padded, widths)
    folded = w.copy(padded)
    for border, source in reversed(_borders(w, folded, widths, mode)):
        w.assign(source, border, ops.ADD)
    return w.copy(_interior(folded, widths))


def _broadcast(items: Any, count: int) -> list[Any]:
    if not isinstance(items, tuple | list) or len(items) not in (1, count):
        raise Uncompilable("these widths")
    return list(items) * (count if len(items) == 1 else 1)


@lowers("tangentish_rules.numpy.padding:pad_widths")
def _pad_widths(w: Writer, pad_width: Any, rank: Any) -> tuple[Any, ...]:
    rows = pad_width if len(nested_shape(w, pad_width)) == 2 else [pad_width]
    pairs = [_broadcast([row] if isinstance(row, Scalar) else row, 2) for row in _broadcast(rows, constant(rank))]
    return tuple((Scalar.of(before), Scalar.of(after)) for before, after in _widths(w, pairs))


@lowers("tangentish_rules.numpy.padding:border_index")
def _border_index(w: Writer, shape: Any, given: Any, axis: Any, side: Any) -> tuple[slice, ...]:
    along, pairs = constant(axis), zip(lengths(shape), _widths(w, given), strict=True)
    ends = [(Scalar.of(before), Scalar.of(length - after)) for length, (before, after) in pairs]
    border = slice(ends[along][1], None) if constant(side) else slice(ends[along][0])
    return *[slice(None)] * along, border, *(slice(*each) for each in ends[along + 1 :])
