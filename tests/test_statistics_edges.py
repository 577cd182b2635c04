"""Statistics, sorting, interpolation and polynomials at zeros, ties, NaNs and extremes, and what their rules refuse."""

import numpy as np
import pytest
from forms import FORMS
from slopes import in_both_modes

from tangentish import TangentishError

NAN, INF = np.nan, np.inf


@pytest.fixture(params=FORMS.values(), ids=FORMS)
def gradient(request):
    def of(function, x):
        with np.errstate(all="ignore"):
            value, pullback = request.param(function, np.array(x, float))
            return pullback(np.ones_like(value)[()])[0]

    return of


def diagonal_overwritten(x):
    roots = np.sqrt(x.reshape(2, 2))
    roots.flat[::3] = 0.0
    return roots


def stepped(x):
    entries = x.flat
    return next(entries) + 2.0 * next(entries)


SLOPES = [
    (lambda x: np.prod(x), [2, 0, 3], [0, 6, 0]),
    (lambda x: np.prod(x), [0, 0, 3], [0, 0, 0]),
    (lambda x: np.prod(x), [1e-200, 1e-200, 2], [2e-200, 2e-200, 0]),
    (lambda x: np.prod(x), [1e200, 1e200], [1e200, 1e200]),
    (lambda x: np.prod(x.reshape(2, 2), 1)[[True, False]], [2, 3, NAN, INF], [3, 2, 0, 0]),
    (lambda x: np.cumprod(x), [2, 0, 3, 0, 5], [1, 8, 0, 0, 0]),
    (lambda x: np.cumprod(x)[:2], [2, 3, NAN, INF], [4, 2, 0, 0]),
    (lambda x: np.cumprod(x)[-1], [1e-200, 1e-200], [1e-200, 1e-200]),
    (lambda x: np.std(x), [1, 1, 1], [0, 0, 0]),
    (lambda x: np.std(x), [0.1, 0.1, 0.1], [0, 0, 0]),
    (lambda x: np.std(x), [-1e150, 1e150], [-0.5, 0.5]),
    (lambda x: np.nanstd(x), [0.1, NAN, 0.1, 0.1], [0, 0, 0, 0]),
    (lambda x: np.nanvar(x), [1, NAN, 3], [-1, 0, 1]),
    (lambda x: np.var(x.reshape(2, 2), 1)[[True, False]], [1, 3, NAN, 1], [-1, 1, 0, 0]),
    (lambda x: np.nanmean(x), [1, NAN, 3], [0.5, 0, 0.5]),
    (lambda x: np.nanmean(x * [1, NAN, 3]), [1, 1, 1], [0.5, 0, 1.5]),
    (lambda x: np.nanvar(x * [1, NAN, 3]) + np.nanstd(x * [1, NAN, 3]), [1, 1, 1], [-1.5, 0, 4.5]),
    (lambda x: np.nanprod(x), [2, NAN, 3], [3, 0, 2]),
    (lambda x: np.ptp(x), [1, 1, 3], [-0.5, -0.5, 1]),
    (lambda x: np.median(x), [4, 1, 3, 2], [0, 0, 0.5, 0.5]),
    (lambda x: np.median(x), [INF, 1, 3], [0, 0, 1]),
    (lambda x: np.median(np.sqrt(x)), [0, 4, 9], [0, 0.25, 0]),
    (lambda x: np.nanmedian(x), [NAN, 1, 3], [0, 0.5, 0.5]),
    (lambda q: np.quantile([1, 2, 4], q), [0, 0.5, 1], [2, 4, 4]),
    (lambda q: np.quantile([1, 2, 4], q, method="lower"), [0.3], [0]),
    (lambda x: np.sort(x) * [1, 2, 3], [5, 5, 1], [2, 3, 1]),
    (lambda x: np.sort(x)[:2], [NAN, 2, 1], [0, 1, 1]),
    (lambda x: np.unique(x), [2, 1, 2], [1, 1, 0]),
    (lambda x: np.take(np.sqrt(x), [1]), [0, 4], [0, 0.25]),
    (lambda x: np.choose([1, 0], [np.sqrt(x), x]), [0, 4], [1, 0.25]),
    (diagonal_overwritten, [0, 4, 4, 0], [0, 0.25, 0.25, 0]),
    (lambda x: np.histogram(x, [0, 1, 2], weights=x)[0], [-1, 0, 2, 3], [0, 1, 1, 0]),
    (lambda x: np.interp(x, [0, 1, 2], [0, 1, 4]), [-INF, 0, 1, 2, 3], [0, 1, 3, 3, 0]),
    (lambda f: np.interp([-INF, 1, 2, INF], [0, 1, 2], f), [0, 1, 4], [1, 1, 2]),
    (lambda f: np.interp([NAN, 0.5], [0, 1], f)[1], [0, 1], [0.5, 0.5]),
    (lambda f: np.interp([1, 2], [0, 1, 1, 2, 2], f), [0, 1, 2, 3, 4], [0, 0, 1, 0, 1]),
    (lambda v: np.convolve([1, 2, NAN], v)[np.arange(4) < 2], [1, 1], [3, 1]),
    (lambda x: np.gradient([0, 1, 4], x)[1], [0, 1, 2], [0, 2, -2]),
    (lambda x: np.vander(x, 3), [0, 1], [1, 3]),
    (lambda p: np.max(np.roots(p)), [1, 2, 0], [0, 0, -0.5]),
    (lambda p: np.polydiv(p, [1, -1])[0], [1, 0, -1], [2, 1, 0]),
]


@in_both_modes
@pytest.mark.parametrize(("function", "x", "slope"), SLOPES)
def test_slope(slopes_of, function, x, slope):
    with np.errstate(all="ignore"):
        np.testing.assert_allclose(slopes_of(function, np.array(x, float)), slope, rtol=1e-12)


@pytest.mark.parametrize(("x", "slope"), [([5] * 2000, np.arange(2000)), (-np.arange(2000), np.arange(2000)[::-1])])
def test_a_long_sort_is_stable(gradient, x, slope):
    np.testing.assert_array_equal(gradient(lambda x: np.sort(x) * np.arange(2000), x), slope)


REFUSED = [
    (lambda x: np.interp(x, [2, 1, 3], [1, 2, 3]), "decrease"),
    (lambda x: np.polymul(x, x), "leading"),
    (lambda x: np.poly1d(x)(2.0), "leading"),
    (lambda x: np.polynomial.polynomial.polymul(x[::-1], [1, 2]), "leading"),
    (lambda x: np.roots(x), "leading"),
    (lambda x: np.polyadd(np.poly1d([1.0]), x), "poly1d"),
    (lambda x: np.sum(x.flat), "flatiter"),
]


@pytest.mark.parametrize(("function", "reason"), REFUSED)
def test_refusal(gradient, function, reason):
    with pytest.raises(TangentishError, match=reason):
        gradient(function, [0, 1, 2])


def test_a_flat_iterator_is_followed_or_refused(gradient):
    try:
        slope = gradient(stepped, [1, 2, 3])
    except TangentishError:
        return
    np.testing.assert_array_equal(slope, [1, 2, 0])
