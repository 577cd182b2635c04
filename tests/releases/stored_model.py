"""The functions whose derivatives are stored. Stored files name them, so add to this module and change nothing."""

import numpy as np
import scipy

import tangentish
from tangentish import TangentishError, adjoint, d, insert_grad_of, stop_gradient, tangent
from tangentish.runtime import derivative_order

WEIGHTS = np.array([1.0, -2.0, 0.5])


def field(x):
    u = x.copy()
    for _ in range(3):
        u[1:] += 0.25 * np.tanh(u[:-1] * WEIGHTS[1:])
    return u


def energy(x):
    return np.sum(field(x) ** 2)


def with_aux(x, y, scale=2.0):
    return scale * np.sum(x * np.sin(y)), x + y


@tangentish.grad
def decorated(x):
    return energy(x)


class Spring:
    def __init__(self, stiffness):
        self.stiffness = stiffness

    def energy(self, x):
        return self.stiffness * np.sum(x**4)

    @tangentish.value_and_grad
    def both(self, x):
        return self.energy(x)


def taped_field(x):
    try:
        return field(x)
    finally:
        pass


def taped(x):
    return np.sum(taped_field(x) ** 2)


def root(x):
    return scipy.optimize.brentq(lambda t: t**3 + x[0] * t - x[1], -5.0, 5.0, xtol=1e-15)


def rounded(x):
    return np.round(x)


@adjoint(rounded, elementwise=True)
def straight_through(y, x):
    d[x] = 2.0 * d[y]


@tangent(rounded)
def also_straight_through(y, x):
    d[y] = 2.0 * d[x]


def frozen(x):
    return np.sum(x)


adjoint(frozen, constant=True)


def with_rules(x):
    return frozen(x) * np.sum(x * rounded(x))


class Amplifier:
    def __init__(self, gain):
        self.gain = gain

    def apply(self, x):
        return self.gain * x**2


@adjoint(Amplifier.apply)
def half_the_slope(y, self, x):
    d[x] = self.gain * x * d[y]


def amplified(x):
    amplifier, total = Amplifier(1.0), 0.0
    for k in range(3):
        amplifier.gain = k + 1.0
        total += np.sum(amplifier.apply(x))
    return total


@tangent(np.arctan)
def beside_a_built_in_adjoint(y, x):
    d[y] = 3.0 * d[x]


def angles(x):
    return np.arctan(x)


def marked(x):
    y = x * stop_gradient(x)
    with insert_grad_of(y) as dy:
        dy *= 0.5
    return np.sum(y * y)


# A script that imports one of these by name has a pickle that refers to the module that defines it.
# The stored numbers count these, so names from after the first release are left out.
PUBLIC = [getattr(tangentish, name) for name in tangentish.__all__ if name not in ("interop", "vmap")]
PUBLIC += [getattr(tangentish.interop, name) for name in tangentish.interop.__all__]


def mentions_everything(x):
    return len([*PUBLIC, TangentishError, derivative_order]) * decorated(x)
