"""The collocation equations of a boundary value problem, and a mesh for them that also suits the probe.

The unknowns are one vector: the states at the Radau nodes of each interval, the state at the left end, and `p`.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from tangentish.extend import unsupported

from ...annotations import Array
from .breaks import find_break
from .collocation import DEGREE, ERROR_PER_DEFECT, RADAU_COEFFICIENTS, RADAU_MATRIX, RADAU_NODES, interpolate
from .nearby import OUT_OF_DOMAIN, SHIFT, nearby
from .newton_matrices import Inverse, Pattern, SparseInverse

_SINGULAR = "the solution has no derivative that can be relied on: the problem is singular there"
_MAX_INTERVALS = 20_000


def residual(unknowns: Array, mesh: Array, n: int, fun: Any, bc: Any, singular: Array, has_p: bool) -> Array:
    values, starts, p = _parts(unknowns, len(mesh) - 1, n)
    rates = _rates(_nodes(mesh), values.reshape(-1, n), p, mesh[0], fun, singular, has_p).reshape(values.shape)
    defects = values - starts[:, None] - np.diff(mesh)[:, None, None] * (RADAU_MATRIX @ rates)
    left, right = starts[0].copy(), values[-1, -1].copy()
    return np.concatenate([defects.ravel(), np.asarray(bc(left, right, p.copy()) if has_p else bc(left, right))])


def table_and_p(unknowns: Array, intervals: int, n: int) -> tuple[Array, Array]:
    values, starts, p = _parts(unknowns, intervals, n)
    return np.concatenate([starts[:, None], RADAU_COEFFICIENTS @ (values - starts[:, None])], axis=1), p


def _parts(unknowns: Array, intervals: int, n: int) -> tuple[Array, Array, Array]:
    """The states at the nodes, those at the start of each interval, and `p`."""
    size = intervals * DEGREE * n
    values = unknowns[:size].reshape(intervals, DEGREE, n)
    return values, np.concatenate([unknowns[None, size : size + n], values[:-1, -1]]), unknowns[size + n :]


def _nodes(mesh: Array) -> Array:
    return ((1.0 - RADAU_NODES) * mesh[:-1, None] + RADAU_NODES * mesh[1:, None]).ravel()


def _rates(x: Array, states: Array, p: Array, left: Any, fun: Any, singular: Array, has_p: bool) -> Array:
    rates = np.asarray(fun(x.copy(), states.T.copy(), p.copy()) if has_p else fun(x.copy(), states.T.copy())).T
    return rates if singular is None else rates + states @ np.asarray(singular).T / (x - left)[:, None]


@dataclass(frozen=True)
class Plan:
    mesh: Array
    unknowns: Array
    inverses: tuple[Inverse]
    iterations: int  # the chord steps that make a first derivative right


class Planner:
    def __init__(self, found: Any, model: tuple[Any, Any, Array], differentiated: Any, tol: float) -> None:
        """`found` is SciPy's result, and `model` has `fun`, `bc` and `S`."""
        self.found, self.model, self.n, self.has_p = found, model, len(found.y), found.p is not None
        self.p = found.p if self.has_p else np.zeros(0)
        self.tolerance = np.clip(0.1 * tol, 1e-9, 1e-7)
        largest = np.max(np.abs(found.y), axis=1)
        overall = np.max(largest) or 1.0
        self.scale = np.where(largest > 1e-9 * overall, largest, overall)
        self.rate_scale = np.maximum(np.max(np.abs(found.yp), axis=1), self.scale / np.ptp(found.x))
        x, states = found.x[1:], found.y.T[1:]
        self.nearby = nearby(model, differentiated, lambda each: self._scaled_rates(x, states, each))

    def plan(self, order: int) -> Plan:
        mesh = np.append(self.found.x[:-1:3], self.found.x[-1])
        mesh = mesh if len(mesh) > 3 else np.linspace(mesh[0], mesh[-1], 4)
        p = self.p
        guess = self.found.sol(np.append(_nodes(mesh), mesh[0])).T
        while True:
            unknowns, inverse = self._solve(np.append(guess, p), mesh)
            probe, contraction = self._probe(unknowns, mesh, inverse)
            (table, p), (changes, _) = (table_and_p(each, len(mesh) - 1, self.n) for each in (unknowns, probe))
            response = np.max(np.abs(changes[:, 0]) / self.scale)
            errors = np.maximum(_errors(mesh, table), _errors(mesh, changes) / response) / self.scale
            if not np.any(is_coarse := np.max(errors, axis=1) > self.tolerance):
                break
            finer = np.sort(np.append(mesh, (mesh[:-1] + 0.5 * np.diff(mesh))[is_coarse]))
            if len(finer) > _MAX_INTERVALS or np.min(np.diff(finer)) < 1e-13 * np.ptp(finer):
                unsupported("the derivative needs too fine a mesh")
            mesh, guess = finer, interpolate(mesh, table, np.append(_nodes(finer), finer[0]))
        if not contraction < 0.01 or response > 1e10 * SHIFT:
            unsupported(_SINGULAR)
        self._refuse_moving_breaks(mesh, table, table + changes, order)
        return Plan(mesh, unknowns, (inverse,), int(np.ceil(-12.0 / np.log10(contraction + 1e-16))))

    def _residual(self, unknowns: Array, mesh: Array, model: Any) -> Array:
        return residual(unknowns, mesh, self.n, *model, self.has_p)  # type: ignore[call-arg]

    def _scaled_rates(self, x: Array, states: Array, model: Any) -> Array:
        try:
            return _rates(x, states, self.p, self.found.x[0], model[0], model[2], self.has_p) / self.rate_scale
        except OUT_OF_DOMAIN:
            return np.full(states.shape, np.nan)

    def _scales(self, mesh: Array) -> Array:
        """Of the unknowns."""
        return np.append(np.tile(self.scale, DEGREE * (len(mesh) - 1) + 1), np.where(self.p, np.abs(self.p), 1.0))

    def _solve(self, unknowns: Array, mesh: Array) -> tuple[Array, Inverse]:
        """Newton's method, from a good guess."""
        pattern, scales = _pattern(len(mesh) - 1, self.n, len(self.p)), self._scales(mesh)
        for _ in range(12):
            entries = pattern.entries(lambda each: self._residual(each, mesh, self.model), unknowns, 3e-8 * scales)
            try:
                inverse = SparseInverse(pattern.matrix(entries))
            except RuntimeError:
                unsupported(_SINGULAR)
            update = inverse.apply(self._residual(unknowns, mesh, self.model))
            unknowns = unknowns - update
            if np.max(np.abs(update) / scales) < 1e-7:
                break
        else:
            unsupported(_SINGULAR)
        return unknowns, inverse

    def _probe(self, unknowns: Array, mesh: Array, inverse: Inverse) -> tuple[Array, float]:
        """The response to the nearby problem and to a smooth source, and the relative error of the inverse."""
        forcing = np.nan_to_num(
            self._residual(unknowns, mesh, self.nearby) - self._residual(unknowns, mesh, self.model)
        )
        strengths = SHIFT * self.scale * np.random.default_rng(0).uniform(0.5, 1.5, self.n)
        growth = np.exp((_nodes(mesh).reshape(-1, DEGREE) - mesh[0]) / np.ptp(mesh))
        integrals = np.outer(growth - np.exp((mesh[:-1, None] - mesh[0]) / np.ptp(mesh)), strengths)
        forcing[: integrals.size] += integrals.ravel()
        probe, scales = -inverse.apply(forcing), self._scales(mesh)
        step = 1e-5 * probe / np.max(np.abs(probe) / scales)
        ahead, behind = (self._residual(unknowns + sign * step, mesh, self.model) for sign in (1.0, -1.0))
        return probe, float(np.max(np.abs(inverse.apply(0.5 * (ahead - behind)) - step) / scales) / 1e-5)

    def _refuse_moving_breaks(self, mesh: Array, table: Array, near: Array, order: int) -> None:
        def along(rows: Array, model: Any) -> Any:
            return lambda x: self._scaled_rates(np.array([x]), interpolate(mesh, rows, np.array([x])), model)[0]

        widths = np.diff(mesh)
        for k in range(1, len(widths) - 1):
            if widths[k] <= min(widths[k - 1], widths[k + 1]) and widths[k] < 0.02 * np.max(widths):
                margin = min(
                    max(2.0 * widths[k], 1e-5 * np.ptp(mesh)), 0.5 * (mesh[k] - mesh[0]), mesh[-1] - mesh[k + 1]
                )
                found = find_break(along(table, self.model), mesh[k] - margin, mesh[k + 1] + margin)
                if found and found.spoils(order, along(near, self.nearby)):
                    unsupported(
                        f"the right-hand side {'jumps' if found.is_jump else 'has a kink'} near x = "
                        f"{found.points[1]:.6g}, at a place that depends on a differentiated value; smooth it"
                    )


def _errors(mesh: Array, table: Array) -> Array:
    """From the defect at the start of each interval, where the interval before has the exact slope."""
    widths = np.diff(mesh)[:, None]
    defects = np.abs(table[1:, 1] / widths[1:] - np.arange(DEGREE + 1) @ table[:-1] / widths[:-1])
    # The first has none before it. Its highest coefficient, as that of a Chebyshev series, stands in.
    return np.vstack([np.abs(table[:1, -1]) / 2.0 ** (2 * DEGREE - 1), ERROR_PER_DEFECT * widths[1:] * defects])


def _pattern(intervals: int, n: int, parameters: int) -> Pattern:
    block, size = DEGREE * n, intervals * DEGREE * n
    on_start = np.zeros((block, block))
    on_start[:, -n:] = 1.0
    inner = sparse.kron(sparse.eye_array(intervals), np.ones((block, block)))
    inner = inner + sparse.kron(sparse.eye_array(intervals, k=-1), on_start)
    columns, rows = np.zeros((size, n + parameters)), np.zeros((n + parameters, size))
    columns[:block], columns[:, n:], rows[:, -n:] = 1.0, 1.0, 1.0
    corner = np.ones((n + parameters, n + parameters))
    return Pattern(
        sparse.block_array([[inner, sparse.coo_array(columns)], [sparse.coo_array(rows), sparse.coo_array(corner)]])
    )
