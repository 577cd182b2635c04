"""Choose the nodes at which an integral is replayed, and say how they move with its limits."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from tangentish.extend import unsupported

from ...annotations import Array
from ..callback_state import undoing_stores
from .breaks import find_break
from .nearby import OUT_OF_DOMAIN, is_among, nearby
from .quadrature_panels import Integrand, Panel, Segment, first_panels, refined, total_sizes

# `form(x, f, args)` is the integrand. These are not closures over `f`, which would need the taped form.
Form = Callable[[Any, Any, Any], Array]

_MOVING_BREAK = (
    "the integrand {} near {:.6g}, at a place that depends on a differentiated value; "
    "make that place a limit, or pass it in points="
)
_OFF_CENTRE = 0.7071  # so that a search around an edge never lands on it
_FIXED = -1  # the number of an edge that is not one of the caller's


@dataclass(frozen=True)
class Nodes:
    """If the edges of a node's segment move by `low` and `high`, the node moves by the same fraction between them."""

    x: Array
    weights: Array
    low: Array  # the numbers of the edges
    high: Array
    fractions: Array
    stretch: Array  # the change of the weight, over that of the segment's length


def plan_nodes(
    form: Form, f: Any, args: Any, edges: Any, differentiated: Any, order: int, value: Array, tolerances: Any
) -> Nodes:
    """`edges` has the two limits and the break points. The nodes must bear out `value`, which SciPy has found."""
    if not callable(f):
        unsupported("a compiled integrand has no derivative; write it in Python")
    a, b, points = edges
    places = [float(each) for each in (a, b, *points)]
    moves = [is_among(a, differentiated), is_among(b, differentiated)]
    moves += [is_among(each, differentiated) or any(points is other for other in differentiated) for each in points]
    segments = list(_segments(places, moves))
    sign, (epsabs, epsrel) = 1.0 if places[0] <= places[1] else -1.0, tolerances

    with np.errstate(all="ignore"):
        integrand = _sampler(form, (f, args), value)
        where = np.array([piece.edge + 0.6 * piece.length for each in segments[:4] for piece in each.pieces()])
        with undoing_stores(f, args):
            scale = np.fmax.reduce(np.abs(integrand(where)), axis=None) or 1.0
        copy = nearby((f, args), differentiated, lambda each: _sampler(form, each, value)(where) / scale)
        planner = _Planner(integrand, _sampler(form, copy, value), order, np.clip(0.1 * epsrel, 1e-12, 1e-8))
        for count in (1, 8, 64):  # more panels may find a peak that the first nodes have missed
            panels = planner.panels(segments, count)
            size = total_sizes(panels)[0]
            mismatch = np.max(np.abs(sign * sum(each.integral for each in panels) - np.ravel(value)))
            if mismatch <= 10.0 * max(epsrel, 1e-8) * size + (10.0 * epsabs if count > 1 else 0.0):
                break
        else:
            if not mismatch <= 1e-4 * size:
                unsupported("the integration has not converged to the integral; pass points= or a larger limit=")
    return _nodes(panels, sign)


def _segments(places: Sequence[float], moves: Sequence[bool]) -> Iterator[Segment]:
    first, last = (0, 1) if places[0] <= places[1] else (1, 0)
    inner = {place: k for k, place in enumerate(places) if places[first] < place < places[last]}
    edges = [
        (place, k, moves[k]) for place, k in [(places[first], first), *sorted(inner.items()), (places[last], last)]
    ]
    if not inner and places[first] == -np.inf and places[last] == np.inf:
        edges.insert(1, (0.0, _FIXED, False))
    return _joined(edges)


def _joined(edges: list[tuple[float, int, bool]]) -> Iterator[Segment]:
    """Each edge has its place, its number, and whether it is differentiated."""
    for (low, i, low_moves), (high, j, high_moves) in itertools.pairwise(edges):
        yield Segment(low, high, (i if np.isfinite(low) else j, j if np.isfinite(high) else i), (low_moves, high_moves))


def _sampler(form: Form, callback: Any, like: Array) -> Integrand:
    def sample(points: Array) -> Array:
        values = np.empty((len(points), np.size(like)), np.result_type(like, np.float64))
        for k, x in enumerate(points.tolist()):
            try:
                value = form(x, *callback)
                values[k] = value if isinstance(value, float) else np.ravel(value)
            except OverflowError:  # as in 1 / math.exp(x), further out than SciPy has looked
                values[k] = 0.0
            except OUT_OF_DOMAIN:
                values[k] = np.nan
        return values

    return sample


@dataclass(frozen=True)
class _Planner:
    f: Integrand
    nearby: Integrand
    order: int
    tolerance: float

    def panels(self, segments: list[Segment], count: int) -> list[Panel]:
        panels, has_converged = self._refined(segments, count)
        breaks = sorted(self._fixed_breaks(segments, panels))
        # Nodes that move with a limit must not cross a break that stays where it is.
        if breaks and (not has_converged or any(any(each.moves) for each in segments)):
            panels, has_converged = self._refined([part for each in segments for part in _cut(each, breaks)], count)
        if not has_converged:
            unsupported("the integral diverges, or converges too slowly; give a singular factor as weight='alg'")
        return panels

    def _refined(self, segments: list[Segment], count: int) -> tuple[list[Panel], bool]:
        f, near = _zero_far_out(self.f, segments), _zero_far_out(self.nearby, segments)
        return refined([p for each in segments for p in first_panels(each, count, f, near)], f, near, self.tolerance)

    def _fixed_breaks(self, segments: list[Segment], panels: list[Panel]) -> Iterator[float]:
        """Where the integrand jumps or has a kink. One that moves is refused, if the derivative has a term for it."""
        typical = np.median([each.peak for each in panels if each.peak > 0] or [1.0])
        for low, high, peak, is_edge in _suspects(segments, panels):
            scale = max(peak, typical)
            if found := find_break(_curve(self.f, scale), low, high):
                if found.spoils(self.order, _curve(self.nearby, scale)):
                    unsupported(_MOVING_BREAK.format("jumps" if found.is_jump else "has a kink", found.points[1]))
                yield from () if is_edge else [found.points[1]]


def _curve(f: Integrand, scale: float) -> Callable[[float], Array]:
    return lambda x: f(np.array([x]))[0] / scale


def _zero_far_out(f: Integrand, segments: list[Segment]) -> Integrand:
    """A tail that overflows to NaN, as inf / inf does, counts as 0. SciPy's value shows whether that is right."""
    tails = [each for each in segments if not each.is_finite]

    def sample(x: Array) -> Array:
        values = f(x)
        for tail in tails:
            is_far = (tail.low + 1.0 < x) & (x < tail.high - 1.0)
            values[is_far[:, None] & np.isnan(values)] = 0.0
        return values

    return sample if tails else f


def _suspects(segments: list[Segment], panels: list[Panel]) -> Iterator[tuple[float, float, float, bool]]:
    """Ranges to search for a break: around each constant edge, and each panel that is shorter than its neighbours."""
    for left, right in itertools.pairwise(segments):
        if not left.moves[1]:
            reach = 1e-4 * min(left.high - left.low, right.high - right.low, 1.0 + abs(left.high))
            yield left.high - _OFF_CENTRE * reach, left.high + reach, 0.0, True
    ordered = sorted(panels, key=lambda each: each.x[0])
    widths, searched = [np.inf, *(np.ptp(each.x) for each in ordered), np.inf], -np.inf
    for k, panel in enumerate(ordered):
        segment, low, high = panel.piece.segment, panel.x.min(), panel.x.max()
        is_short = panel.end - panel.start < 0.02 and widths[k + 1] <= min(widths[k], widths[k + 2])
        room = 0.5 * min(low - segment.low, segment.high - high)
        if is_short and panel.start > 0.0 and room > 1e-8 * abs(low) and high > searched:
            margin = min(max(2.0 * (high - low), 1e-4 * abs(low - panel.piece.edge)), room)
            yield low - margin, (searched := high + margin), panel.peak, False


def _cut(segment: Segment, breaks: list[float]) -> Iterator[Segment]:
    inner = [(each, _FIXED, False) for each in breaks if segment.low < each < segment.high]
    low, high = zip((segment.low, segment.high), segment.edges, segment.moves, strict=True)
    yield from _joined([low, *inner, high])


def _nodes(panels: list[Panel], sign: float) -> Nodes:
    negligible = 1e-25 * total_sizes(panels)[:, None]
    rows = []
    for panel in panels:
        segment, ones = panel.piece.segment, np.ones_like(panel.x)
        length = segment.high - segment.low
        weights = sign * panel.shares * abs(panel.piece.length)
        if not segment.is_finite:
            motion = 0.0 * ones, 0.0 * ones
        else:
            motion = ((panel.x - segment.low) / length, weights / length) if length else (panel.u, sign * panel.shares)
        # Far out in a tail, the integrand's slopes may overflow although it is as good as 0.
        is_kept = np.any(panel.magnitudes > negligible, axis=0) | (panel.piece.power > 0)
        rows.append(np.array([panel.x, weights, segment.edges[0] * ones, segment.edges[1] * ones, *motion])[:, is_kept])
    return Nodes(*np.hstack(rows))
