"""Scopes, calls, containers and classes."""

import copy
import functools
import heapq
import itertools
import math
import operator
from collections import defaultdict, deque
from dataclasses import dataclass, field, replace
from types import SimpleNamespace

import numpy as np

from . import case

X = np.array([0.3, -0.8, 1.1, 0.6])


@case(X)
def closures_bind_late(x):
    scale = x[0]

    def scaled(value):
        return scale * value

    first = scaled(x[1])
    scale = x[2]
    return first * scaled(x[3])


@case(X)
def defaults_bind_early(x):
    scale = x[0]

    def scaled(value, scale=scale):
        return scale * value

    scale = x[2]
    return scaled(x[3]) * scale


@case(X, ordinary=False)
def closures_made_in_a_loop(x):
    late = [lambda v: v * value for value in x]  # noqa: B023
    early = [lambda v, value=value: v * value for value in x]
    return late[0](x[0]) + early[1](x[2])


@case(X)
def comprehension_has_its_own_scope(x):
    value = x[0]
    squares = [value * value for value in x if value > 0]
    return value * sum(squares)


@case(X)
def generator_expression_is_lazy(x):
    scale = x[0]
    terms = (scale * value for value in x)
    scale = x[1]
    return sum(terms)


@case(X, ordinary=False)
def iterator_is_consumed_in_parts(x):
    values = iter(x)
    total = next(values)
    for value in values:
        total = total * value + next(values, 2.0)
    return total


@case(X, ordinary=False)
def zip_is_exhausted(x):
    pairs = zip(x, x[::-1], strict=True)
    return sum(a * b for a, b in pairs) + sum(a for a, _ in pairs)


@case(X, 0.7)
def names_that_generated_code_uses(dx, np_):
    tape, t, x, dt, unbroadcast, cotangent = 1.0, dx[0], dx[1], 0.1, dx[2], dx[3]
    for reversed in range(3):
        len = t * x + dt * reversed
        tape = np.sin(tape * len) * unbroadcast
        dtape = tape * cotangent
        t = dtape + np_
    return t + np.sum(dx * tape)


@case(0.7, 1.3)
def precedence(a, b):
    return (-a) ** 2 - a**-b + (a**b) ** a - (a - (b - a)) / (a / (b * a)) + (-2) ** 2 * a + -b % a + (a > 0) * b


def weighted(first, *rest, scale=2.0, **named):
    return scale * first * sum(rest) + named.get("shift", 0.0) ** 2


@case(X, ordinary=False)
def starred_calls(x):
    head, *middle, tail = x
    options = {"scale": tail, "shift": head}
    return weighted(*middle, head, **options) + weighted(*x)


@case({"a": 0.3, "b": X, "name": "run", "steps": 2})
def dictionary_of_parameters(params):
    merged = {"c": 2.0, **params, "a": params["a"] ** 2}
    squares = {key: np.sum(merged[key] ** 2) for key in ("a", "b", "c")}
    return sum(value * len(key) for key, value in squares.items()) * params["steps"]


@case(X)
def grouped_by_key(x):
    groups = {}
    for i, value in enumerate(x):
        groups[i % 2] = groups.get(i % 2, 1.0) * value
    return groups[0] - groups[1] ** 2


@case(X, ordinary=False)
def standard_containers(x):
    window, groups = deque(maxlen=2), defaultdict(list)
    for i, value in enumerate(x):
        window.append(value)
        groups[i % 2].append(math.prod(window))
    return sum(groups[0]) * sum(groups[1])


@case(X, ordinary=False)
def list_methods(x):
    items = list(x)
    items.insert(1, x[0] * x[1])
    items.extend(items[:2])
    del items[0]
    items.reverse()
    items[1:3] = [items.pop() ** 2]
    return sum(k * item for k, item in enumerate(items))


@case(X)
def sorted_by_a_key(x):
    ranked = sorted(x, key=abs, reverse=True)
    nearest = min(range(4), key=lambda i: abs(x[i] - 0.5))
    return ranked[0] * ranked[1] ** 2 + x[nearest]


@case(X)
def functional_style(x):
    cube = functools.partial(pow, exp=3)
    return functools.reduce(operator.mul, map(cube, filter(lambda v: v > 0, x)), 1.0)


@dataclass(frozen=True)
class Vector:
    x: float
    y: float

    def __add__(self, other):
        return Vector(self.x + other.x, self.y + other.y)

    def __rmul__(self, factor):
        return Vector(factor * self.x, factor * self.y)

    def __abs__(self):
        return math.hypot(self.x, self.y)


@case(Vector(0.4, -0.9), 0.3)
def overloaded_operators(position, dt):
    velocity = Vector(0.0, 1.0)
    for _ in range(3):
        velocity += (-dt / abs(position) ** 3) * position
        position += dt * velocity
    return abs(replace(position, y=2 * position.y))


@dataclass
class Tank:
    level: float
    log: list = field(default_factory=list)

    def __post_init__(self):
        self.initial = self.level

    def drain(self, fraction):
        self.log.append(lost := fraction * self.level)
        self.level -= lost
        return lost


class LeakyTank(Tank):
    def drain(self, fraction):
        return 0.9 * super().drain(fraction**2)


@case(X)
def objects_in_a_list(x):
    tanks = [Tank(value) for value in x]
    for upper, lower in zip(tanks, tanks[1:], strict=False):
        lower.level += upper.drain(x[0])
    return tanks[-1].level * tanks[1].log[0] * tanks[2].initial


@case(X)
def inherited_method(x):
    tank = same = LeakyTank(x[0])
    return tank.drain(x[1]) * same.drain(x[2]) + same.level


@case(X, True)
def object_chosen_by_a_branch(x, flag):
    one, other = SimpleNamespace(value=x[0]), SimpleNamespace(value=x[1])
    chosen = one if flag else other
    chosen.value *= x[2]
    return one.value * other.value


@case(X, True)
def function_chosen_by_a_branch(x, flag):
    activation = np.tanh if flag else np.sin
    return np.sum(activation(x))


@case(X, "cubic")
def matches_a_name(x, kind):
    match kind, x.ndim:
        case "linear", _:
            return x.sum()
        case "cubic" | "odd", 1:
            return np.sum(x**3)
    raise ValueError(kind)


def tree_product(values):
    half = len(values) // 2
    return tree_product(values[:half]) * np.sin(tree_product(values[half:])) if half else values[0]


@case(X, ordinary=False)
def recursion(x):
    return tree_product(x)


def iterates(state):
    while True:
        state *= np.cos(state)
        yield state


@case(X, ordinary=False)
def generator_yields_its_buffer(x):
    steps = iterates(x)
    first = next(steps)
    return first[0] * next(steps)[1] + first[2]


@case(X)
def quiet_about_errors(x):
    with np.errstate(divide="ignore", invalid="ignore"):
        entropy = np.where(x > 0, -x * np.log(x), 0.0)
    return entropy.sum()


@case(X)
def checks_its_input(x):
    x = np.asarray(x, dtype=np.float64)
    if not isinstance(x, np.ndarray) or x.ndim != 1 or not np.all(np.isfinite(x)):
        raise ValueError(f"expected a finite vector, not {x!r}")
    total = x @ x
    print(f"total {total:.3f}", round(float(total), 2), x.tolist())
    return total


@case(X)
def item_is_never_read(x):
    roots = []
    for value in x:
        roots.append(np.sqrt(value))
    return roots[0]


@case(X)
def equal_arrays_are_not_identical(x):
    one, other = x * 2.0, x * 2.0
    return x[0] * (2 if one is other else 3)


@case(X)
def union_of_three_types(x):
    return x[0] * x[1] if isinstance(x[0], int | float | complex) else x[0]


@case(X, ordinary=False)
def deep_copy_keeps_sharing(x):
    a, b = copy.deepcopy([x, x])
    a *= x
    return b @ x


CALLS = 0


def count_call():
    global CALLS
    CALLS += 1


@case(X)
def calls_are_counted_in_a_global(x):
    before = CALLS
    for value in x:
        if value > 0:
            count_call()
    return (CALLS - before) * (x @ x)


@case(X)
def indices_of_unknown_and_known_type(x):
    total = 0.0
    for i, j in itertools.permutations(range(3), 2):
        total += x[i] * x[j] ** 2
    for i, j in np.ndindex(2, 2):
        total += x[i] * x[j]
    for i, j in itertools.product(range(2), range(3)):
        total += np.sin(x[i]) * x[j]
    return total


@case(X, ordinary=False)
def smallest_comes_off_a_heap(x):
    heap = []
    for value in x:
        heapq.heappush(heap, value * value)
    return heapq.heappop(heap)


@case(X, ordinary=False)
def looping_helper_has_a_differentiated_default(x):
    def total(values, weight=float(x[0])):  # noqa: B008
        result = 0.0
        for value in values:
            result = result * weight + value
        return result

    try:
        return total(x)
    finally:
        pass


class Base:
    pass


class Spring(Base):
    def __init__(self, stiffness):
        super().__init__()
        self.stiffness = stiffness


@case(X)
def constructor_calls_that_of_object(x):
    return Spring(x[0]).stiffness ** 2
