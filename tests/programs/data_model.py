"""Programs whose values travel through Python's data model: special methods, descriptors, callbacks and containers."""

import bisect
import collections
import dataclasses
import enum
import functools
import heapq
import itertools
import math
import typing
import weakref
from collections.abc import Mapping

import numpy as np

from . import case

X = np.array([1.1, 0.7, 0.55, 1.4])
W = np.array([0.7, -1.3, 2.1, 0.4])


def unusual(function):
    """A program that need not stay in the static form."""
    return case(X, ordinary=False)(function)


# Operators that mean something else


class Unit(enum.Enum):
    KILOMETRE = 1000.0
    __array_ufunc__ = None

    def __rlshift__(self, amount):
        return amount * self.value

    def __rfloordiv__(self, amount):
        return amount / self.value


@unusual
def shift_attaches_a_unit(x):
    return np.sum(W * ((x << Unit.KILOMETRE) // Unit.KILOMETRE))


class Expression:
    def __init__(self, value):
        self.value = value

    def __le__(self, bound):
        return self.value - bound

    def __eq__(self, other):
        return (self.value - other) ** 2

    def __invert__(self):
        return 1.0 / self.value

    def __and__(self, other):
        return self.value * other.value

    def __round__(self, digits=None):
        return self.value - math.sin(2.0 * math.pi * self.value) / (2.0 * math.pi)

    def __floor__(self):
        return self.value * self.value

    def __divmod__(self, other):
        return self.value / other, self.value * other


@case(X)
def comparisons_return_residuals(x):
    return np.sum((Expression(x * x) <= 0.25) ** 2) + np.sum(Expression(x) == 2.0) + (1.0 >= Expression(x[0]))  # noqa: SIM300


@case(X)
def roundings_and_bit_operators_are_smooth(x):
    a, b = Expression(x[0]), Expression(x[1])
    return round(a) * math.floor(b) + ~a + (a & b) + sum(divmod(a, x[2]))


@unusual
def chained_comparison_ends_in_an_object(x):
    return 0.0 < x[0] < 5.0 >= Expression(x[1] * x[2])


class Percent(float):
    def __mul__(self, other):
        return float(self) / 100.0 * other

    def __radd__(self, other):
        return other * super().__add__(1.0)


RATE = Percent(5.0)


@unusual
def float_subclass_overloads_operators(x):
    return RATE * x[0] + x[1] * RATE + (float(x[2]) + RATE)


class Switch:
    def __init__(self, level):
        self.level, self.margin = level, None

    def __bool__(self):
        self.margin = self.level**2
        return True


@case(X)
def truth_test_keeps_a_number(x):
    switch = Switch(x[0])
    return (switch and switch.margin) * x[1]


# Objects that NumPy unpacks or dispatches on


class Samples:
    def __init__(self, values):
        self.values = values

    def __len__(self):
        return len(self.values)

    def __getitem__(self, position):
        return self.values[position]


@unusual
def own_sequence_is_given_to_numpy(x):
    samples = Samples(x * x)
    return np.dot(samples, W) + np.sum(W * samples) + np.mean(samples) + np.stack([samples, x]).prod()


@unusual
def own_sequence_is_reversed_and_zipped(x):
    return sum(a * b**2 for a, b in zip(reversed(Samples(np.sin(x))), Samples(x), strict=True))


class Field:
    def __init__(self, values):
        self.values = values

    def __array__(self, dtype=None, copy=None):
        return 2.0 * self.values


@unusual
def object_converts_itself_to_an_array(x):
    return np.sum(np.sin(Field(x))) + np.sum(x * Field(x)) + np.linalg.norm(Field(x))


class Doubled:
    def __init__(self, values):
        self.values = values

    def __array_ufunc__(self, ufunc, method, *inputs, **options):
        plain = [2.0 * each.values if isinstance(each, Doubled) else each for each in inputs]
        return getattr(ufunc, method)(*plain, **options) if ufunc is not np.floor else plain[0] ** 2

    def __array_function__(self, function, kinds, args, kwargs):
        return 3.0 * function(self.values)


@unusual
def objects_override_numpy(x):
    return np.sum(np.multiply(x, Doubled(W)) + x * Doubled(x) + np.floor(Doubled(x))) + np.mean(Doubled(x * x))


@unusual
def array_meets_a_deque(x):
    recent = collections.deque(maxlen=4)
    for value in x:
        recent.append(value * value)
    return np.sum(W * recent) + np.sum(recent * x) + np.mean(recent) + np.dot(recent, x) + np.array(recent)[0]


@unusual
def pairs_come_from_np_broadcast(x):
    return sum(value * value * weight for value, weight in np.broadcast(x, W))


# Attributes


@dataclasses.dataclass
class Angle:
    size: float

    def __setattr__(self, name, degrees):
        object.__setattr__(self, name, degrees * math.pi / 180.0)


class Squared:
    def __set_name__(self, owner, name):
        self.name = "_" + name

    def __get__(self, instance, owner):
        return 1.0 if instance is None else getattr(instance, self.name)

    def __set__(self, instance, value):
        setattr(instance, self.name, value * value)


@dataclasses.dataclass
class Plate:
    area: float = Squared()


@case(X)
def dataclass_converts_what_is_assigned(x):
    return np.sin(Angle(40.0 * x[0]).size) * x[1]


@unusual
def dataclass_field_is_a_descriptor(x):
    return Plate(x[0]).area * x[1]


class Scaled:
    def __init__(self, value):
        self.value = value

    def __getattribute__(self, name):
        return 3.0 * object.__getattribute__(self, name) if name == "value" else object.__getattribute__(self, name)


class Lenient:
    def __init__(self, value):
        self.value = value

    @property
    def square(self):
        raise AttributeError

    def __getattr__(self, name):
        return self.value**2


@unusual
def attribute_hooks_compute(x):
    return Scaled(x[0]).value * Lenient(x[1]).square


class Circle:
    __match_args__ = ("area",)

    def __init__(self, radius):
        self.radius = radius

    @property
    def area(self):
        return math.pi * self.radius**2

    @functools.cached_property
    def cost(self):
        return np.sum(self.radius**3)

    def __repr__(self):
        return f"Circle({self.cost})"


@unusual
def patterns_read_properties(x):
    match [Circle(x[0]), {"shape": Circle(x[1]), "gain": x[2]}, x[3], 1]:
        case [Circle(area=0.0), *_]:
            return 0.0
        case [Circle(first), {"shape": Circle(area=second), **rest}, *others] if first > 0:
            return first * second * rest["gain"] * others[0]


@unusual
def property_is_read_through_a_weak_proxy(x):
    circle = Circle(x[0])
    return weakref.proxy(circle).area * x[1]


class Doubling(type):
    def __call__(cls, value):
        return super().__call__(2.0 * value)


class Sized(metaclass=Doubling):
    def __init__(self, value):
        self.value = value


@unusual
def metaclass_converts_the_arguments(x):
    return Sized(x[0]).value * x[1]


# Callbacks


@unusual
def keys_fill_cached_properties(x):
    circles = [Circle(x[:2]), Circle(x[2:] + 1.0)]
    circles.sort(key=lambda each: -each.cost)
    best = min([Circle(x[0]), Circle(x[1])], key=lambda each: each.cost)
    kept = next(filter(lambda each: each.cost > 0, [Circle(x[3])]))
    groups = [key for key, _ in itertools.groupby(x, lambda value: value * value)]
    median = sorted(x * x, key=functools.cmp_to_key(lambda a, b: a - b))[1]
    return best.cost * circles[0].cost + kept.cost + groups[1] + median


@unusual
def printing_fills_a_cached_property(x):
    circle, other = Circle(x[0]), Circle(x[1])
    print(circle, f"{other}")
    return circle.cost * other.cost


@unusual
def iter_calls_a_function_until_its_sentinel(x):
    terms = [x[0]]

    def following():
        terms.append(terms[-1] * x[1])
        return terms[-1] if len(terms) < 5 else None

    return sum(iter(following, None))


@dataclasses.dataclass(order=True)
class Event:
    time: float


@unusual
def heap_and_bisect_order_objects(x):
    heap, line = [], []
    for value in x:
        heapq.heappush(heap, Event(value * value))
        bisect.insort(line, Event(np.sin(value)))
    return heapq.heappop(heap).time * line[-1].time


@functools.lru_cache
def partition_function(temperature, levels):
    return 0.0 if not levels else np.exp(-levels / temperature) + partition_function(temperature, levels - 1)


@unusual
def cached_function_is_given_a_differentiated_float(x):
    partition_function(1.1, 5)
    return partition_function(x[0], 5) * partition_function(x[1], 5)


# Containers and their subclasses


@unusual
def points_are_keys_and_members(x):
    masses = {(x[0], x[1]): 2.0, (x[2], x[3]): 3.0}
    squares = {value * value: value for value in x}
    moment = sum(mass * across * up for (across, up), mass in masses.items())
    return moment + sum(squares) + sum(sorted({x[0]}.union(x[1:]))) + max(dict.fromkeys(np.sin(x)))


@unusual
def exception_is_read_without_being_raised(x):
    report = ArithmeticError(np.sum(W * x))
    return report.args[0] * x[1]


class Series(list):
    def __init__(self, values):
        super().__init__(values)


class Triple(tuple):
    pass


class Swapped(typing.NamedTuple):
    first: float
    second: float

    def __iter__(self):
        return iter([self.second, 2.0 * self.first])


@unusual
def named_tuple_iterates_in_its_own_way(x):
    a, b = Swapped(x[0], x[1])
    return a * a + b


class Powers(dict):
    def __init__(self, base):
        self.base = base

    def __missing__(self, exponent):
        self[exponent] = self.base**exponent
        return self[exponent]


class Options(Mapping):
    def __init__(self, gain):
        self.gain = gain

    def __getitem__(self, key):
        return self.gain**2

    def __iter__(self):
        return iter(["gain"])

    def __len__(self):
        return 1


def amplify(value, gain):
    return value * gain


@unusual
def container_subclasses_are_filled_from_arrays(x):
    series, powers, defaults = Series(x * x), Powers(x[0]), collections.defaultdict(lambda: np.cos(x[1]))
    return series[0] * series[-1] + Triple(np.sin(x))[2] + powers[2] * powers[3] + defaults["any"]


@unusual
def own_mapping_is_spread(x):
    return amplify(x[0], **Options(x[1])) + dict(Options(x[2]))["gain"] + {**Options(x[3])}["gain"]


@unusual
def list_of_arguments_is_spread_into_a_ufunc(x, options={}):  # noqa: B006
    arguments = [W] * (len(x) - 3)
    arguments[0] = x
    return np.sum(np.sin(*arguments, **options))


@unusual
def list_is_subscripted_by_a_slice_or_none(x):
    window = None
    for start in range(2):
        window = slice(start, start + 2)
    return np.sum([value * value for value in x][window]) + np.sum((x[0], x[1] * x[2], x[3])[window])
