"""Classes and helpers that random programs use. None of them keeps anything between calls."""

import enum
import functools
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

# Records


@dataclass(frozen=True)
class Spring:
    rate: float
    rest: float = 0.25

    @property
    def reach(self):
        return self.rest + np.sin(self.rate)

    def energy(self, a):
        return self.rate * np.mean(np.sin(a - self.rest))


class Stiffening(Spring):
    def energy(self, a):
        return np.tanh(super().energy(a)) * self.reach


@dataclass
class Ledger:
    entries: list = field(default_factory=list)

    def add(self, entry):
        self.entries.append(entry)
        return self

    @property
    def mean(self):
        return sum(self.entries) / len(self.entries)

    @mean.setter
    def mean(self, value):
        self.entries = [value, 0.5 * self.entries[0]]


@dataclass(order=True)
class Event:
    time: float


class Lazy:
    def __init__(self, position):
        self.position = position

    @functools.cached_property
    def cost(self):
        return np.sin(self.position)

    def __lt__(self, other):
        return self.cost < other.cost

    def __repr__(self):
        return f"Lazy({self.cost})"


# Attribute hooks


class Damped:
    def __set_name__(self, owner, name):
        self.name = "_" + name

    def __get__(self, instance, owner):
        return getattr(instance, self.name)

    def __set__(self, instance, value):
        setattr(instance, self.name, np.tanh(value))


class Halving(type):
    def __call__(cls, value):
        return super().__call__(0.5 * value)


class Forwarding:
    def __setattr__(self, name, value):
        self.__dict__["_" + name] = np.sin(value)

    def __getattr__(self, name):
        if "_" + name not in self.__dict__:
            raise AttributeError(name)
        return self.__dict__["_" + name]


# Numbers, and what NumPy unpacks or dispatches on


class Percent(float):
    def __mul__(self, other):
        return float(self) / 100.0 * other

    def __radd__(self, other):
        return other * super().__add__(1.0)


class Unit(enum.Enum):
    FOOT = 0.3048
    __array_ufunc__ = None

    def of(self, amount):
        return amount * self.value

    __rlshift__ = of


class Samples:
    def __init__(self, values):
        self.values = values

    def __len__(self):
        return len(self.values)

    def __getitem__(self, position):
        return np.sin(self.values[position])


class Field:
    def __init__(self, values):
        self.values = values

    def __array__(self, dtype=None, copy=None):
        return np.tanh(self.values)


class Wrapped(np.lib.mixins.NDArrayOperatorsMixin):
    def __init__(self, values):
        self.values = values

    def __array_ufunc__(self, ufunc, method, *inputs):
        plain = [each.values if isinstance(each, Wrapped) else each for each in inputs]
        return Wrapped(np.sin(self.values) + ufunc(*plain))

    def __array_function__(self, function, kinds, args, kwargs):
        return 0.5 * function(self.values, *args[1:], **kwargs)


# Containers


class Series(list):
    def append(self, value):
        super().append(np.sin(value))

    @property
    def last(self):
        return self[-1]


class Triple(tuple):
    @property
    def product(self):
        return self[0] * self[1] * self[2]


class Swapped(NamedTuple):
    first: float
    second: float

    def __iter__(self):
        return iter([self.second, 0.5 * self.first])


class Powers(dict):
    def __init__(self, base):
        self.base = base

    def __missing__(self, exponent):
        self[exponent] = np.sin(self.base) ** exponent
        return self[exponent]


class Squares(Mapping):
    def __init__(self, root):
        self.root = root

    def __getitem__(self, name):
        return np.sin(self.root) ** 2

    def __iter__(self):
        return iter("ab")

    def __len__(self):
        return 2


# Exceptions


class Fault(Exception):
    """The one exception that a program may end in. Its arguments are a number and a vector."""

    @property
    def excess(self):
        return np.sin(self.args[0] * self.args[1][0])


class Catching:
    def __init__(self, a):
        self.a = a

    def __enter__(self):
        return self

    def __exit__(self, cls, error, traceback):
        if isinstance(error, Fault):
            self.a[2] = error.excess
        return isinstance(error, Fault)


def checked(level, a):
    a[0] = np.sin(a[0] + level)
    if level > 0.09:
        raise Fault(level, a)
    return level * a[1]


# Generators, recursion and other helpers


def weighted(a, b, c=0.5):
    return np.sin(a) * b + c


def costly(a):
    return np.mean(np.sin(a) * a[::-1])


def decaying(e, count):
    for _ in range(count):
        e = 0.8 * np.sin(e)
        yield e


def smoothing(mean):
    while True:
        mean = 0.5 * (mean + (yield mean))


def started(generator):
    next(generator)
    return generator


def continued_fraction(e, depth):
    return e / (2.0 + np.sin(continued_fraction(e, depth - 1))) if depth else e


def tree_sum(tree):
    return np.sin(sum(map(tree_sum, tree))) if isinstance(tree, list) else tree
