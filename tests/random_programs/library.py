"""The helpers that the array code of a random program may use."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from tangentish import checkpoint

TABLE = np.array([0.3, -0.8, 1.1, 0.6])
ORDER = np.array([2, 0, 0, 3])
SINGLE = np.float32


@dataclass
class Body:
    position: np.ndarray
    mass: float

    def push(self, force):
        self.position += 0.3 * force
        self.mass = 0.5 * self.mass + np.sin(force[0])

    @property
    def energy(self):
        return self.mass * np.mean(self.position**2)


class Point(NamedTuple):
    place: np.ndarray
    time: float


def scale(a, factor):
    a *= np.cos(factor)


def blend(a, b, weight=0.4):
    a[1:] = weight * b[:-1] + np.sin(a[1:])
    return a


def either(a, b, level):
    if level > 0.13:
        return a
    return b


def first_above(a, level):
    for value in a:
        if value > level + 0.07:
            return value * level
    return 0.5


def halves(a):
    return a[:2], a[2:]


def layer_of(a, b):
    return np.tanh(a * b) * a


def relax(a, b, steps):
    for i in range(steps):
        a[i] = np.sin(a[i + 1] * b[i])
    return a @ b


@checkpoint
def twice(a, b):
    return checkpoint(layer_of)(checkpoint(layer_of)(a, b), b)


@checkpoint
def scale_twice(a, b):
    checkpoint(scale)(a, b)
    checkpoint(scale)(a[::-1], a * b)
    return a[1:3]
