"""Compare a pullback with finite differences, along random directions and with random cotangents."""

import copy

import numpy as np

from tangentish.runtime.structures import is_inexact, leaves, map_leaves


def random_like(tree, rng):
    def draw(leaf):
        if not is_inexact(leaf):
            return None
        value = rng.normal(size=np.shape(leaf))
        if np.iscomplexobj(leaf):
            value = value + 1j * rng.normal(size=np.shape(leaf))
        return np.asarray(value, leaf.dtype) if isinstance(leaf, np.ndarray) else type(leaf)(value)

    return map_leaves(draw, tree)


def inner(weights, tree):
    terms = map_leaves(lambda weight, leaf: 0.0 if weight is None else np.vdot(weight, leaf).real, weights, tree)
    return sum(map(float, leaves(terms)))


def moved(args, direction, distance):
    """The arguments in double precision, moved along the direction."""

    def move(leaf, step):
        if step is None:
            return copy.deepcopy(leaf)
        if not isinstance(leaf, np.ndarray):
            return type(leaf)(leaf + distance * step)
        result = leaf.astype(np.result_type(leaf, np.float64))
        result += distance * step.astype(result.dtype)
        return result

    return map_leaves(move, args, direction)


def slope(function, args, direction, step=1e-5):
    a, b, c, d = (function(*moved(args, direction, k * step)) for k in (-2, -1, 1, 2))
    return (8 * (c - b) - (d - a)) / (12 * step)


def is_single(tree):
    return any(is_inexact(leaf) and np.finfo(np.result_type(leaf)).bits < 64 for leaf in leaves(tree))


def assert_same(got, want, tolerance):
    """The same structure, shapes and dtypes, and values that agree."""
    for one, other in zip(leaves(got), leaves(want), strict=True):
        if other is None or isinstance(other, str):
            assert one == other
            continue
        assert (np.shape(one), np.result_type(one)) == (np.shape(other), np.result_type(other))
        scale = np.max(np.abs(1.0 * other), initial=0.0, where=np.isfinite(other))
        np.testing.assert_allclose(one, other, rtol=tolerance, atol=tolerance * max(scale, 1e-3))


def check_pullback(vjp, function, args, seed=0):
    """Check the value, the gradient's structure and the gradient itself; return the gradient."""
    rng, before = np.random.default_rng(seed), copy.deepcopy(args)
    value, pullback = vjp(function, *args)
    single = is_single((args, value))
    assert_same(value, function(*copy.deepcopy(args)), 1e-4 if single else 1e-10)
    cotangent, direction = random_like(value, rng), random_like(args, rng)
    gradient = pullback(cotangent)
    assert_same(args, before, 0.0)

    for part, leaf in zip(leaves(gradient), leaves(args), strict=True):
        if is_inexact(leaf):
            assert (type(part), np.shape(part), np.result_type(part)) == (
                type(leaf),
                np.shape(leaf),
                np.result_type(leaf),
            )
    got = inner(direction, gradient)
    want = slope(lambda *at: inner(cotangent, function(*at)), args, direction, 1e-5)
    size = max(1.0, *(np.linalg.norm(np.ravel(part)) for part in leaves(gradient) if part is not None))
    assert abs(got - want) <= (2e-3 if single else 1e-6) * size, f"slope {got}, but differences give {want}"
    return gradient


def check_tangent(jvp, function, args, gradient, seed=0):
    """Check that <u, J v> = <J^T u, v>, given the gradient that `check_pullback` found with this seed."""
    rng, before = np.random.default_rng(seed), copy.deepcopy(args)
    plain = function(*copy.deepcopy(args))
    cotangent, direction = random_like(plain, rng), random_like(args, rng)
    given = copy.deepcopy(direction)
    value, tangent = jvp(function, tuple(args), tuple(given))
    single = is_single((args, value))
    assert_same(value, plain, 1e-4 if single else 1e-10)
    assert_same((args, given), (before, direction), 0.0)

    for part, leaf in zip(leaves(tangent), leaves(value), strict=True):
        if is_inexact(leaf):
            assert (np.shape(part), np.result_type(part)) == (np.shape(leaf), np.result_type(leaf))
            assert not any(np.shares_memory(part, other) for other in leaves((args, given, value)) if is_inexact(other))
    got, want = inner(cotangent, tangent), inner(direction, gradient)
    size = max(1.0, *(np.linalg.norm(np.ravel(part)) for part in leaves(gradient) if part is not None))
    assert abs(got - want) <= (2e-3 if single else 1e-9) * size, f"forward mode gives {got}, and reverse mode {want}"
