"""The recursive filters of scipy.signal."""

from typing import Any

import numpy as np
from scipy import signal

from tangentish import d

from .. import adjoint
from ..annotations import Array
from ..numpy.precision import as_floats, as_precise_as


def filter_from_rest(b: Array, a: Array, x: Array) -> Array:
    """`lfilter` along the last axis, with no initial state."""
    return signal.lfilter(b, a, x)


def _lagged_products(late: Array, early: Array, count: int) -> Array:
    """The sums of late[t] * conj(early[t - lag]), for each lag below `count`."""
    n = late.shape[-1]
    return np.stack([np.vdot(early[..., : max(n - lag, 0)], late[..., lag:]) for lag in range(count)])


@adjoint(filter_from_rest, poles=True, shape="x")
def filter_from_rest_rule(y: Array, b: Array, a: Array, x: Array) -> None:
    # The filter solves a * y = b * x, where * convolves. Its transpose runs backwards in time.
    d[x] = filter_from_rest(np.conj(b), np.conj(a), d[y][..., ::-1])[..., ::-1]
    residual = filter_from_rest(np.ones_like(a[:1]), np.conj(a), d[y][..., ::-1])[..., ::-1]
    d[b] = _lagged_products(residual, x, b.size)
    d[a] = -_lagged_products(residual, y, a.size)


def _extended(x: Array, length: int) -> Array:
    return np.concatenate([x, np.zeros_like(x, shape=(*x.shape[:-1], length - x.shape[-1]))], -1)


def _filter_from_state(b: Array, a: Array, x: Array, state: Array) -> tuple[Array, Array]:
    """The state is what earlier samples have yet to add to b * x - a * y, for a[0] = 1."""
    a = as_precise_as(a, b, x, state)
    b, a, n = b / a[0], a / a[0], x.shape[-1]
    length, one = n + max(a.size, b.size) - 1, np.ones_like(a[:1])
    if state.shape[-1] not in (length - n, 1):
        raise ValueError("Unexpected shape for zi.")
    pending = _extended(state + np.zeros_like(state, shape=length - n), length)
    driven = filter_from_rest(b, one, _extended(x, length)) + pending
    y = filter_from_rest(one, a, driven[..., :n])
    return y, (driven - filter_from_rest(a, one, _extended(y, length)))[..., n:]


@adjoint(signal.lfilter, composite=True)
def lfilter(b: Array, a: Array, x: Array, axis: int = -1, zi: Array = None) -> Any:
    b, a, samples = np.atleast_1d(b), np.atleast_1d(a), np.moveaxis(np.asarray(x), axis, -1)
    if zi is None:
        return np.moveaxis(filter_from_rest(b, a, samples), -1, axis)
    y, state = _filter_from_state(b, a, samples, np.moveaxis(np.asarray(zi), axis, -1))
    return np.moveaxis(y, -1, axis), np.moveaxis(state, -1, axis)


@adjoint(signal.sosfilt, composite=True)
def sosfilt(sos: Array, x: Array, axis: int = -1, zi: Array = None) -> Any:
    sections, states = np.atleast_2d(sos), []
    if sections.shape[1:] != (6,) or np.any(sections[:, 3] != 1):
        raise ValueError("sos must have shape (n_sections, 6), and sos[:, 3] should be all ones")
    for place in range(len(sections)):
        b, a = sections[place, :3], np.concatenate([np.ones(1, sections.dtype), sections[place, 4:]])
        if zi is None:
            x = lfilter(b, a, x, axis)
        else:
            x, state = lfilter(b, a, x, axis, zi[place])
            states.append(state)
    return x if zi is None else (x, np.stack(states))


_STATE_IS_REVERSED = signal.lfilter_zi([1.0], [1.0, 0.5, 0.1]).strides[0] < 0  # in memory; it depends on the release


@adjoint(signal.lfilter_zi, composite=True, rank=1)
def lfilter_zi(b: Array, a: Array) -> Array:
    b, a = np.atleast_1d(b), np.atleast_1d(a)
    if a[0] == 0:
        raise NotImplementedError("the first coefficient of a is zero")
    b, a, length = as_precise_as(b, as_floats(a)), as_precise_as(a, as_floats(b)), max(a.size, b.size)
    steady = (_extended(b, length) - _extended(a, length) * (np.sum(b) / np.sum(a))) / a[0]
    state = np.cumsum(steady[:0:-1])[::-1]
    return state if _STATE_IS_REVERSED else state.copy()


@adjoint(signal.filtfilt, composite=True, shape="x")
def filtfilt(b: Array, a: Array, x: Array, axis: int = -1, padtype: Any = "odd", padlen: Any = None) -> Array:
    b, a, y = np.atleast_1d(b), np.atleast_1d(a), np.moveaxis(np.asarray(x), axis, -1)
    edge = 0 if padtype is None else 3 * max(a.size, b.size) if padlen is None else int(padlen)
    if y.shape[-1] <= edge or padtype not in ("odd", "even", "constant", None):
        raise ValueError("x must be longer than padlen, and padtype must be 'even', 'odd', 'constant', or None.")
    if edge > 0:
        left, right = y[..., edge:0:-1], y[..., -2 : -edge - 2 : -1]
        if padtype == "odd":
            left, right = 2 * y[..., :1] - left, 2 * y[..., -1:] - right
        elif padtype == "constant":
            left, right = np.ones_like(left) * y[..., :1], np.ones_like(right) * y[..., -1:]
        y = np.concatenate([left, y, right], -1)
    steady = lfilter_zi(b, a)
    for _ in range(2):
        y = _filter_from_state(b, a, y, steady * y[..., :1])[0][..., ::-1]
    return np.moveaxis(y[..., edge : y.shape[-1] - edge], -1, axis)
