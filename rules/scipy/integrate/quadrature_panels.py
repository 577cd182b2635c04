"""Adaptive Gauss quadrature on plain numbers, with error control of the integral and of the probe.

The limits and break points are the *edges*, and between two lies a *segment*. A smooth segment takes one panel. Any
other is halved, and each half is a *piece* whose nodes crowd towards its own edge, where there may be a singularity.
"""

import heapq
import itertools
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
from numpy.polynomial import legendre

from ...annotations import Array
from .nearby import SHIFT

Integrand = Callable[[Array], Array]  # from points to a row of values for each

_NODES = 20
_ROOTS, _WEIGHTS = legendre.leggauss(_NODES)
_TO_LEGENDRE = np.linalg.inv(legendre.legvander(_ROOTS, _NODES - 1))
_TO_ENDS = legendre.legvander(np.array([-1.0, 1.0]), _NODES - 1) @ _TO_LEGENDRE
_MIDDLE = 0.4819  # a callback is likelier to be undefined, or to jump, at a round number
_MAX_PANELS = 4000
_NOISE = 1e-8  # the most, relative to the integrand, that is put down to rounding or to an inner solver


@dataclass(frozen=True)
class Segment:
    low: float
    high: float
    edges: tuple[int, int]  # their numbers; an infinite end has that of the finite one
    moves: tuple[bool, bool]  # whether each is differentiated

    @property
    def is_finite(self) -> bool:
        return bool(np.isfinite(self.high - self.low))

    def pieces(self) -> list["Piece"]:
        if not self.is_finite:
            edge, direction = (self.low, 1.0) if np.isfinite(self.low) else (self.high, -1.0)
            return [Piece(self, edge, direction * 2.0 * _MIDDLE, power) for power in (2, -2)]
        length = self.high - self.low
        return [Piece(self, self.low, _MIDDLE * length, 2), Piece(self, self.high, (_MIDDLE - 1.0) * length, 2)]

    def is_beside_moving_edge(self, x: Array) -> bool:
        """There the nodes move with the edge and the nearby integrand does not, so the probe means nothing."""
        margin = 0.01 * (self.high - self.low if self.is_finite else 1.0)
        return bool((self.moves[0] and x.max() < self.low + margin) or (self.moves[1] and x.min() > self.high - margin))


@dataclass(frozen=True)
class Piece:
    """The points `edge + length * u**power`, for `u` from 0 to 1."""

    segment: Segment
    edge: float
    length: float
    power: int


class Panel:
    """A range of `u`. Its sums have a row for the integrand and one for the probe."""

    def __init__(self, piece: Piece, start: float, end: float, f: Integrand, nearby: Integrand) -> None:
        self.piece, self.start, self.end = piece, start, end
        # A jump may hide between the last node and the end of the panel, so look there too, but never at an edge.
        is_inner = np.array([start > 0.0, end < 1.0 or piece.power != 1])
        u = np.concatenate([start + (end - start) * 0.5 * (1.0 + _ROOTS), np.array([start, end])[is_inner]])
        x, slopes = piece.edge + piece.length * u**piece.power, abs(piece.power) * u ** (piece.power - 1.0)
        values = f(x)
        probe = np.zeros_like(values) if piece.segment.is_beside_moving_edge(x) else nearby(x) - values
        is_lost = not np.all(np.isfinite(probe[:_NODES]))
        both = np.array([values, np.zeros_like(probe) if is_lost else probe]) * (0.5 * (end - start) * slopes[:, None])
        inside, at_ends = both[:, :_NODES] * abs(piece.length), both[:, _NODES:] * abs(piece.length)

        self.u, self.x = u[:_NODES], x[:_NODES]
        self.shares = 0.5 * (end - start) * _WEIGHTS * slopes[:_NODES]  # the weights, over the length
        self.peak = np.max(np.abs(values[:_NODES]))
        self.integral = _WEIGHTS @ inside[0]
        self.magnitudes = np.max(np.abs(inside), axis=2)  # at each node
        self.sizes = self.magnitudes @ _WEIGHTS
        gaps = np.nan_to_num(np.abs(_TO_ENDS[is_inner] @ inside - at_ends), posinf=0.0)
        self.errors = np.max(np.sum(np.abs(_TO_LEGENDRE[-2:] @ inside), axis=1) + 0.01 * np.sum(gaps, axis=1), axis=1)
        if is_lost and end - start > 0.1:  # narrow down the part that is outside the nearby integrand's domain
            self.errors[1] = SHIFT * self.sizes[0]

    @property
    def can_split(self) -> bool:
        """Whether the nodes of its halves would still be apart from each other and from the edge."""
        return bool(np.ptp(self.x) > 1e6 * np.spacing(np.max(np.abs(self.x))) and self.end - self.start > 1e-100)

    def split(self, f: Integrand, nearby: Integrand) -> list["Panel"]:
        if self.piece.power == 1:
            return [Panel(piece, 0.0, 1.0, f, nearby) for piece in self.piece.segment.pieces()]
        middle = self.start + _MIDDLE * (self.end - self.start)
        halves = [Panel(self.piece, *ends, f, nearby) for ends in ((self.start, middle), (middle, self.end))]
        errors = np.array([each.errors for each in halves])
        is_noise = (errors.min(axis=0) > 0.15 * self.errors) & (self.errors < _NOISE * self.sizes[0])
        for each in halves:
            each.errors[is_noise] = 0.0
        return halves


def first_panels(segment: Segment, count: int, f: Integrand, nearby: Integrand) -> Iterator[Panel]:
    if count == 1 and segment.is_finite:
        yield Panel(Piece(segment, segment.low, segment.high - segment.low, 1), 0.0, 1.0, f, nearby)
        return
    for piece, k in itertools.product(segment.pieces(), range(count)):
        yield Panel(piece, k / count, (k + 1) / count, f, nearby)


def total_sizes(panels: list[Panel]) -> Array:
    """The integrals of the magnitudes of the integrand and of the probe."""
    return np.sum([each.sizes for each in panels], axis=0)


def refined(panels: list[Panel], f: Integrand, nearby: Integrand, tolerance: float) -> tuple[list[Panel], bool]:
    """Split the worst panel until all are good enough. Also return whether the integral has converged."""

    def allowed() -> Array:
        return np.array([tolerance * sizes[0], max(tolerance, 1e-9) * sizes[1] + 1e-13 * sizes[0]]) + 1e-300

    def entry(panel: Panel) -> tuple[float, int, Panel]:
        return -np.max(panel.errors / allowed()), next(serial), panel

    serial, finished = itertools.count(), []
    sizes, errors = total_sizes(panels), np.sum([each.errors for each in panels], axis=0)
    pending = sorted(map(entry, panels))
    while pending and np.any(errors > allowed()) and len(pending) < _MAX_PANELS:
        worst = heapq.heappop(pending)[2]
        halves = worst.split(f, nearby) if worst.can_split else []
        errors = errors - worst.errors
        if not halves or not all(np.all(np.isfinite(each.sizes)) for each in halves):
            finished.append(worst)
            continue
        sizes = sizes - worst.sizes + halves[0].sizes + halves[1].sizes
        errors = errors + halves[0].errors + halves[1].errors
        for each in halves:
            heapq.heappush(pending, entry(each))
    panels = finished + [each[2] for each in pending]
    is_good = np.sum([each.errors for each in panels], axis=0) <= 1e-5 * sizes + 1e-300
    return panels, bool(is_good[0] and (is_good[1] or len(pending) < _MAX_PANELS))
