"""A result that the program remembers from an earlier call must not stand in for its computation."""

import dataclasses
import functools
import hashlib
import math

import numpy as np
import pytest

import tangentish
from tangentish import TangentishError

X = np.array([1.1, 0.7, 0.4])


def solve(x):
    return np.sum(np.sin(x) ** 2)


SLOPES = np.sin(2 * X)


class Last:
    """Keeps the last point and its result."""

    def __init__(self, is_same, key=np.copy):
        self.is_same, self.key, self.point, self.result = is_same, key, None, None

    def __call__(self, x):
        if self.point is None or not self.is_same(self.key(x), self.point):
            self.point, self.result = self.key(x), solve(x)
        return self.result


def agree_in_a_loop(a, b):
    differing = 0
    for k in range(len(a)):
        differing += a[k] != b[k]
    return differing == 0


class Table:
    def __init__(self, key):
        self.key, self.results = key, {}

    def by_membership(self, x):
        if (key := self.key(x)) not in self.results:
            self.results[key] = solve(x)
        return self.results[key]

    def by_get(self, x):
        if (result := self.results.get(self.key(x))) is None:
            result = self.results[self.key(x)] = solve(x)
        return result

    def by_exception(self, x):
        try:
            return self.results[self.key(x)]
        except KeyError:
            return self.results.setdefault(self.key(x), solve(x))


def in_a_closure():
    point, result = np.zeros(3), 0.0

    def model(x):
        nonlocal result
        if (x != point).any():
            point[:], result = x, solve(x)
        return result

    return model


last_first, last_result = None, None


def in_globals(x):
    global last_first, last_result
    if x[0] != last_first:
        last_first, last_result = x[0], solve(x)
    return last_result


def in_a_default(x, memo={"point": None}):  # noqa: B006
    if not np.array_equal(x, memo["point"]):
        memo.update(point=x.copy(), result=solve(x))
    return memo["result"]


class History:
    def __init__(self):
        self.entries = []

    def __call__(self, x):
        for point, result in self.entries:
            if np.allclose(point, x):
                return result
        self.entries.append((x.copy(), solve(x)))
        return self.entries[-1][1]


KEYS = {
    "tuple": tuple,
    "bytes": lambda x: x.tobytes(),
    "text": lambda x: repr(x.tolist()),
    "hash": lambda x: hash(x.tobytes()),
    "digest": lambda x: hashlib.md5(x.tobytes()).hexdigest(),
    "rounded": lambda x: tuple(np.round(x, 10)),
    "rounded items": lambda x: tuple(round(float(each), 12) for each in x),
}
MODELS = {
    "array_equal": lambda: Last(np.array_equal),
    "allclose": lambda: Last(np.allclose),
    "all equal": lambda: Last(lambda a, b: np.all(a == b)),
    "entry by entry": lambda: Last(lambda a, b: all(math.isclose(a[k], b[k]) for k in range(3))),
    "in a helper's loop": lambda: Last(agree_in_a_loop),
    "lists": lambda: Last(lambda a, b: a == b, lambda x: x.tolist()),
    "identity": lambda: Last(lambda a, b: a is b, lambda x: x),
    "distance": lambda: Last(lambda a, b: np.linalg.norm(a - b) < 1e-12),
    "largest change": lambda: Last(lambda a, b: np.abs(b - a).max() <= 1e-9),
    "any change": lambda: Last(lambda a, b: not np.any(a - b)),
    "closure": in_a_closure,
    "globals": lambda: in_globals,
    "default": lambda: in_a_default,
    "history": History,
    **{f"last {name}": functools.partial(Last, lambda a, b: a == b, key) for name, key in KEYS.items()},
    **{
        f"{method} {name}": lambda method=method, key=key: getattr(Table(key), method)
        for method in ("by_membership", "by_get", "by_exception")
        for name, key in KEYS.items()
    },
}


@pytest.mark.parametrize("name", MODELS)
def test_the_path_that_computes_is_differentiated(name):
    model = MODELS[name]()

    def objective(x):
        return model(x) + 2.0 * model(x)

    value = objective(X)
    for _ in range(2):
        found, gradient = tangentish.value_and_grad(objective)(X)
        assert found == value == objective(X)
        np.testing.assert_allclose(gradient, 3.0 * SLOPES)
    assert tangentish.jvp(objective, (X,), (X,))[1] == pytest.approx(3.0 * SLOPES @ X)
    np.testing.assert_allclose(tangentish.hvp(objective)(X, X), 6.0 * np.cos(2 * X) * X)


@pytest.mark.parametrize("name", ["array_equal", "by_membership tuple", "by_get bytes"])
def test_two_values_that_are_equal_by_chance_are_not_mixed_up(name):
    model = MODELS[name]()
    with pytest.raises(TangentishError, match=r"test_caches.py:\d+: .*equal only at this point"):
        tangentish.grad(lambda x: model(x[:2]) + model(x[2:]))(np.ones(4))


def all_equal(one, other):
    for k in range(len(one)):  # noqa: SIM110
        if one[k] != other[k]:
            return False
    return True


class ComparedInALoop:
    point = energy = None

    def __call__(self, x):
        if self.point is None or not all_equal(x, self.point):
            self.point, self.energy = x.copy(), np.sum(x**2)
        return self.energy


def kept_in_a_closure(same):
    point = energy = None

    def model(x):
        nonlocal point, energy
        if point is None or not same(x, point):
            point, energy = x.copy(), np.sum(x**2)
        return energy

    return model


@pytest.mark.parametrize("model", [ComparedInALoop(), kept_in_a_closure(all_equal), kept_in_a_closure(np.array_equal)])
def test_a_chance_match_is_found_in_a_helpers_loop_and_in_a_closure(model):
    with pytest.raises(TangentishError, match=r"test_caches.py:\d+: .*equal only at this point"):
        tangentish.grad(lambda x: model(x[:300]) + 2.0 * model(x[300:]))(np.ones(600))


class Contact:
    def __init__(self):
        self.gap, self.total, self.previous = 0.0, 0.0, 0.0

    def force(self, x):
        self.total += 1.0
        return x if x == self.gap else math.sin(x) + 1.0

    def deadband(self, x):
        change, self.previous = x - self.previous, x
        return 5.0 * x if abs(change) > 0.1 else 2.0 * x


def test_a_match_with_a_constant_stands(grad):
    assert grad(lambda x, contact: contact.force(x) ** 2 + x)(0.0, Contact()) == 1.0


def test_a_wide_tolerance_is_no_cache(grad):
    assert grad(lambda x, contact: contact.deadband(x), may_fall_back=True)(0.0, Contact()) == 2.0


class Relaxation:
    def __init__(self):
        self.u = 0.0

    def settle(self, load):
        while abs((new := 0.5 * (self.u + load)) - self.u) > 1e-13:
            self.u = new
        return self.u


def test_an_iteration_on_kept_state_stays_in_the_static_form(grad):
    assert grad(lambda load, model: model.settle(load))(1.0, Relaxation()) == pytest.approx(1.0)


@dataclasses.dataclass
class Beam:
    depth: float

    @functools.cached_property
    def inertia(self):
        return self.depth**3


def test_a_cached_property_of_a_differentiated_argument_is_computed_again(grad):
    beam = Beam(2.0)
    assert beam.inertia == 8.0
    assert grad(lambda beam: beam.inertia, may_fall_back=True)(beam).depth == 12.0
