"""A Jacobian repeats its latest plan only for a call that is like the latest."""

import numpy as np
import pytest

import tangentish
from tangentish import jacobian

X = np.linspace(0.5, 1.5, 6)
OPTIONS = [{"mode": "forward"}, {"mode": "reverse"}, {"sparse": True}, {"sparse": True, "jit": True}]
SCALE = 2.0
PLACES = np.array([0, 2, 4])

pytestmark = pytest.mark.parametrize("options", OPTIONS, ids=str)


def assert_as_if_first(whole, f, *args):
    for _ in range(2):
        found, want = whole(*args), jacobian(f)(*args)
        np.testing.assert_allclose(found if type(found) is np.ndarray else found.toarray().reshape(want.shape), want)
        assert found.dtype == want.dtype


def test_other_arguments(options):
    def f(x, start):
        return np.sin(x[start:]) * x[:-start]

    whole = jacobian(f, **options)
    for args in ((X, 1), (2 * X, 1), (X, 2), (X[:4], 2), (X.reshape(3, 2), 2), (X.astype(np.float32), 1), (X, 1)):
        assert_as_if_first(whole, f, *args)


def test_globals_change(options, monkeypatch):
    def f(x):
        return SCALE * x[PLACES] ** 2

    assert_as_if_first(whole := jacobian(f, **options), f, X)
    monkeypatch.setitem(globals(), "SCALE", 3.0)
    monkeypatch.setitem(globals(), "PLACES", PLACES.copy())
    assert_as_if_first(whole, f, X)
    PLACES[1] = 5
    assert_as_if_first(whole, f, X)


def test_the_length_of_the_result_follows_the_floats(options):
    def f(x):
        return x[x > 1.0] ** 2

    whole = jacobian(f, **options)
    for x in (X, X[::-1].copy(), X + 1):
        assert_as_if_first(whole, f, x)


def test_a_pole_spoils_no_other_entry(options):
    def f(x):
        return np.sqrt(x) + x[::-1]

    assert_as_if_first(whole := jacobian(f, **options), f, X)
    with np.errstate(all="ignore"):
        assert_as_if_first(whole, f, X - X[0])


def test_results_share_no_memory(options):
    whole = jacobian(lambda x: x[:], **options)
    for _ in range(3):
        found = whole(X)
        assert found.sum() == len(X)
        found *= 0.0


def test_an_anomaly_is_still_seen(options):
    whole = jacobian(lambda x: np.sqrt(x), **options)
    whole(X), whole(X)
    with np.errstate(all="ignore"), tangentish.detect_anomaly(), pytest.raises(tangentish.TangentishError):
        whole(X - X[0])
