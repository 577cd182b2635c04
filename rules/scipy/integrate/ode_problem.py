"""An initial value problem on plain numbers, beside its nearby copy, with the tolerances for both.

A *pair* is an array of two rows: the state, and the state of the nearby problem. Their difference is the probe.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from ...annotations import Array
from ..callback_state import undoing_stores
from .nearby import OUT_OF_DOMAIN, SHIFT, nearby

# `form(t, y, f, args)` is the rate. These are not closures over `f`, which would need the taped form.
Form = Callable[[Any, Array, Any, Any], Array]

_LOOSEST = 1e-6  # a high order makes this cheap, and the replay, unlike the solver, is also differentiated in time
_ROUNDING = 30.0 * np.finfo(float).eps


def time_first(t: Any, y: Array, f: Any, args: Any) -> Array:
    return np.asarray(f(t, y, *args))


def in_columns(t: Any, y: Array, f: Any, args: Any) -> Array:
    return np.ravel(np.asarray(f(t, y[:, None], *args)))


def state_first(t: Any, y: Array, f: Any, args: Any) -> Array:
    return np.asarray(f(y, t, *args))


class Problem:
    def __init__(
        self, model: tuple[Form, Any, Any], differentiated: Any, times: Array, states: Array, rtol: Any, atol: Any
    ) -> None:
        """`states` has a row for each of `times`: the start, and some more of what the solver has found."""
        self.form, self.callback = model[0], model[1:]
        self.start = states[0]
        largest = np.max(np.abs(states), axis=0)
        overall = np.max(largest, initial=0.0) or 1.0
        self.scale = np.where(largest > np.clip(atol, 1e-12 * overall, _LOOSEST * overall), largest, overall)
        self.rtol = np.clip(rtol, 1e-13, _LOOSEST)
        self.atol = np.clip(atol, 1e-14 * np.maximum(largest, 1e-6 * overall), _LOOSEST * self.scale)
        self._probe_rtol = np.clip(10.0 * self.rtol, 1e-9, _LOOSEST)  # the steps' estimates of error are cautious
        self._probe_atol = SHIFT * np.maximum(self.atol, 0.01 * self._probe_rtol * self.scale) + _ROUNDING * self.scale

        def sample(callback: Any) -> Array:
            return np.array([self._rate(times[k], states[k], callback) for k in chosen])

        chosen = np.unique(np.linspace(0, len(times) - 1, 3).astype(int))
        with undoing_stores(self.callback):
            self.rate_scale = np.fmax.reduce([*np.abs(sample(self.callback)), self.scale / (np.ptp(times) or 1.0)])
        self.nearby_callback = nearby(self.callback, differentiated, lambda each: sample(each) / self.rate_scale)

    def first_pair(self) -> Array:
        direction = np.random.default_rng(0).uniform(0.5, 1.5, len(self.start))
        return np.array([self.start, self.start + SHIFT * self.scale * direction])

    def rate(self, t: float, y: Array) -> Array:
        return self._rate(t, y, self.callback)

    def nearby_rate(self, t: float, y: Array) -> Array:
        return self._rate(t, y, self.nearby_callback)

    def _rate(self, t: float, y: Array, callback: Any) -> Array:
        """NaN outside the callback's domain, where a trial step may stray."""
        rate = np.empty_like(y)
        try:
            rate[:] = self.form(t, y.copy(), *callback)
        except OUT_OF_DOMAIN:
            rate[:] = np.nan
        return rate

    def tolerances(self, before: Array, after: Array) -> Array:
        """The errors that a step between two pairs may make in the state and in the probe."""
        state, probe = np.fmax(np.abs(with_probe(before)), np.abs(with_probe(after)))
        return np.array(
            [self.atol + self.rtol * state, self._probe_atol + self._probe_rtol * probe + _ROUNDING * state]
        )

    def kept_near(self, pair: Array) -> Array:
        """The pair with its probe cut back if it has grown large, as in chaos, or dropped if it has been lost."""
        state, probe = with_probe(pair)
        size = np.max(np.abs(probe) / np.maximum(self.scale, np.abs(state)))
        if size < 300.0 * SHIFT:
            return pair
        return np.array([state, state + (probe * (SHIFT / size) if np.isfinite(size) else 0.0)])


def with_probe(pair: Array) -> Array:
    return np.array([pair[0], pair[1] - pair[0]])


def root_mean_square(values: Array) -> Array:
    """Of all the entries in the last axis."""
    return np.sqrt((values * values.conj()).real.sum(-1) / values.shape[-1])
