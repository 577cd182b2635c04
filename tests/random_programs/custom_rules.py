"""Operations with rules of their own. Every formula is right, but some operations do more than their rules declare."""

import numpy as np

from tangentish import adjoint, d, tangent

BUFFER, DRIFT, REPORT, SETTINGS = np.zeros(4), {}, {}, {}
_LIKE_A = {"dtype": "float", "shape": "a"}  # a result of unknown type would send most programs to the tape


def reset():
    DRIFT["count"], REPORT["residual"], SETTINGS["gain"] = 0, 0.5, 0.7


# As declared


def softsign(a):
    return a / np.sqrt(1.0 + a * a)


@adjoint(softsign, elementwise=True, dtype="float")
def _softsign(y, a):
    d[a] = d[y] / (1.0 + a * a) ** 1.5


def squared_norm(a):
    return np.mean(a * a)


@adjoint(squared_norm, pure=True, dtype="float", rank=0)
def _squared_norm(y, a):
    d[a] = 2.0 * d[y] * a / a.size


def normalised(a):
    return a / np.sqrt(1.0 + a @ a)


@tangent(normalised, **_LIKE_A)
def _normalised(y, a):
    d[y] = (d[a] - y * (y @ d[a])) / np.sqrt(1.0 + a @ a)


def sine_and_sum(a):
    return np.sin(a), np.sum(a)


@adjoint(sine_and_sum, results=2, dtype=("float", "same"), rank=(1, 0))
def _sine_and_sum(y, a):
    d[a] = d[y][0] * np.cos(a) + d[y][1]


def rotated(a, angle):
    return np.cos(angle) * a + np.sin(angle) * a[::-1]


@adjoint(rotated, composite=True)
def _rotated(a, angle):
    return np.sin(angle) * a[::-1] + np.cos(angle) * a


def flipped(a):
    return a[::-1]


@adjoint(flipped, view="always", shape="a")
def _flipped(y, a):
    d[a] = d[y][::-1]


def halve(a):
    a *= 0.5


@adjoint(halve, writes="a", linear=True)
def _halve(y, a):
    d[a][...] *= 0.5


class Curve:
    def __init__(self, frequency):
        self.frequency = frequency

    def at(self, e):
        return np.sin(self.frequency * e)


@adjoint(Curve.at, dtype=np.float64, rank=0)
def _curve_at(y, self, e):
    d[e] = d[y] * self.frequency * np.cos(self.frequency * e)


# More than declared


def buffered_sine(a):
    return np.sin(a, out=BUFFER)


@adjoint(buffered_sine)
def _buffered_sine(y, a):
    d[a] = d[y] * np.cos(a)


def drifting(a):
    DRIFT["count"] += 1
    return 0.5 * a + np.sin(DRIFT["count"])


def secretly_halved(a):
    a *= 0.5
    return a + 0.0


def reporting(a):
    REPORT["residual"] = np.sum(np.sin(a))
    return 0.5 * a


@adjoint(drifting, secretly_halved, reporting, **_LIKE_A)
def _halved(y, a):
    d[a] = 0.5 * d[y]


def secretly_same(a):
    return a


@adjoint(secretly_same, dtype="same", shape="a")
def _secretly_same(y, a):
    d[a] = d[y]


def amplified(a):
    return a * SETTINGS["gain"]


@adjoint(amplified, **_LIKE_A)
def _amplified(y, a):
    d[a] = d[y] * SETTINGS["gain"]
