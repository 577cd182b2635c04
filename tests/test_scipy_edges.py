"""SciPy's rules at zeros, infinities and the ends of supports, and what they refuse."""

import math

import numpy as np
import pytest
from forms import FORMS
from samples.scipy_stats import CONTINUOUS, DISCRETE, TAILS
from scipy import fft, integrate, interpolate, ndimage, signal, sparse, special, stats
from scipy.spatial import distance
from slopes import in_both_modes

from tangentish import TangentishError

INF = np.inf
each_form = pytest.mark.parametrize("vjp", FORMS.values(), ids=FORMS)


def slopes(vjp, function, x):
    value, pullback = vjp(function, np.array(x, float))
    np.testing.assert_allclose(value, function(np.array(x, float)), rtol=1e-9, atol=1e-300)
    return pullback(np.ones_like(value)[()])[0]


EXACT = [
    (lambda a: special.logsumexp(a), [0.0, -INF, 0.0], [0.5, 0.0, 0.5]),
    (lambda a: special.logsumexp(a), [1e300, 1e300], [0.5, 0.5]),
    (lambda a: special.logsumexp(a), [0.0] + [-50.0] * 300, [1.0] + [math.exp(-50)] * 300),
    (lambda a: special.logsumexp(special.logsumexp(a, 1)), [[-INF, -INF], [1.0, 1.0]], [[0, 0], [0.5, 0.5]]),
    (lambda a: special.logsumexp(a, b=[0.0, 2.0]), [1000.0, 1.0], [0.0, 1.0]),
    (lambda b: special.logsumexp([0.0, 0.0], b=b), [0.0, 2.0], [0.5, 0.5]),
    (lambda a: special.log_softmax(a)[0], [0.0, -INF, 0.0], [0.5, 0.0, -0.5]),
    (lambda x: special.log_expit(x), [-800.0, 50.0], [1.0, math.exp(-50)]),
    (lambda y: special.xlogy([0.0, 2.0], y), [0.0, 4.0], [0.0, 0.5]),
    (lambda y: special.rel_entr([0.0, 2.0], y), [0.0, 4.0], [0.0, -0.5]),
    (lambda x: special.log_ndtr(x), [-1e9, 40.0], [1e9, 0.0]),
    (lambda x: special.erfcx(x), 1e9, -1e-18 / math.sqrt(math.pi)),
    (lambda x: special.rgamma(x), [0.0, -1.0, -2.0], [1.0, -1.0, 2.0]),
    (lambda x: special.binom(x, 2), [0.0, 1.0, 3.0], [-0.5, 0.5, 2.5]),
    (lambda x: special.poch(x, 2), [0.0, 1.0], [1.0, 3.0]),
    (lambda x: special.exprel(x) + special.j1(x) + special.i1e(x) + special.lambertw(x).real, 0.0, 2.5),
    (lambda lmbda: special.boxcox(math.e, lmbda), 0.0, 0.5),
    (lambda x: special.lambertw(x).imag, -0.5 * math.pi, -1.0 / (1.0 + 0.25 * math.pi**2)),
    (lambda x: special.sici(x)[0] + special.shichi(x)[0], 0.0, 2.0),
    (lambda m: special.ellipk(m), 0.0, math.pi / 8),
    (lambda s: stats.norm.cdf([-INF, INF], 0.0, s), 2.0, 0.0),
    (lambda s: stats.logistic.cdf([-INF, INF], 0.0, s), 2.0, 0.0),
    (lambda s: stats.truncnorm.logpdf(0.0, 0.0, INF, scale=s), 2.0, -0.5),
    (lambda s: stats.truncnorm.logpdf(0.0, -INF, s), 0.0, -2.0 / math.sqrt(2.0 * math.pi)),
    (lambda x: stats.laplace.cdf(x), 0.0, 0.5),
    (lambda x: stats.gamma.logpdf(x, 1.0), [-1.0, 0.0], [0.0, -1.0]),
    (lambda x: stats.t.logpdf(x, INF), 2.0, -2.0),
    (lambda c: stats.genpareto.logsf(2.0, c), 0.0, 2.0),
    (lambda mu: stats.poisson.pmf([0, 1, 2], mu), [0.0] * 3, [-1.0, 1.0, 0.0]),
    (lambda p: stats.binom.pmf(2, 3, p), [0.0, 1.0], [0.0, -3.0]),
    (lambda a: distance.cdist(a, a), [[0.0], [0.0], [2.0]], [[-2.0], [-2.0], [4.0]]),
    (lambda a: distance.pdist(a), [[1e3], [0.0], [1e-12]], [[2.0], [-2.0], [0.0]]),
    (lambda u: distance.euclidean(u, [1.0, 2.0]), [1.0, 2.0], [0.0, 0.0]),
    (lambda y: integrate.simpson(y, dx=3.0), [1.0, 2.0, 3.0], [1.0, 4.0, 1.0]),
]


@in_both_modes
@pytest.mark.parametrize(("function", "x", "expected"), EXACT)
def test_exact_slope(slopes_of, function, x, expected):
    found = slopes_of(function, np.array(x, float))
    np.testing.assert_allclose(found, expected, rtol=1e-9, atol=1e-12 * np.all(np.equal(expected, 0)))


@pytest.mark.parametrize(("function", "x"), [row[:2] for row in EXACT])
def test_exact_value(function, x):
    x = np.array(x, float)
    np.testing.assert_allclose(FORMS["default"](function, x)[0], function(x), rtol=1e-9, atol=1e-300)


@each_form
@pytest.mark.parametrize(("a", "b", "x"), [(0.01, 0.5, 0.3), (300.0, 700.0, 0.31), (2.0, 90.0, 0.6), (5e3, 2.0, 0.999)])
def test_tails_in_their_parameters(vjp, a, b, x):
    def tails(a):
        return (
            np.log(special.betaincc(a, b, x)) + np.log(special.gammaincc(a, b)) + np.log(special.betainc(b, a, 1 - x))
        )

    step = 1e-5 * a
    assert slopes(vjp, tails, a) == pytest.approx((tails(a + step) - tails(a - step)) / (2 * step), rel=1e-6)


@each_form
@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("row", CONTINUOUS + DISCRETE, ids=lambda row: row[0].name)
def test_around_the_support(vjp, row):
    """SciPy's values everywhere, and slope 0 outside."""
    distribution, names, *domains = row
    shapes = [domain.fill(np.random.default_rng(0), ()) for domain in domains]
    x = np.array([-20.0, -1.0, 0.0, 0.5, 1.0, 2.0, 20.0])
    low, high = distribution.support(*shapes)
    for name in names:
        if name in (*TAILS, "pmf", "logpmf"):
            method = getattr(distribution, name)
            value, pullback = vjp(lambda x: method(x, *shapes), x)  # noqa: B023
            expected = method(x, *shapes)
            compared = np.isfinite(expected) | (x < low) | (x > high)  # SciPy's far tails underflow sooner
            np.testing.assert_allclose(value[compared], expected[compared], rtol=1e-6, atol=1e-12, err_msg=name)
            assert not pullback(np.ones(len(x)))[0][(x < low) | (x > high)].any()


@each_form
def test_parameters_out_of_range(vjp):
    assert np.isnan(vjp(lambda s: stats.gamma.logpdf(-1.0, 2.0, scale=s), -1.0)[0])
    assert np.isnan(vjp(lambda mu: stats.poisson.pmf(1, mu), -1.0)[0])
    with pytest.raises(ValueError, match="positive"):
        vjp(lambda c: stats.multivariate_normal.logpdf([0.0, 0.0], cov=c), -np.eye(2))


@each_form
@pytest.mark.parametrize("build", [sparse.diags, sparse.diags_array])
def test_a_constant_sparse_matrix_made_inside_the_function(vjp, build):
    def step(u):
        laplacian = build([1.0, -2.0, 1.0], offsets=[-1, 0, 1], shape=(len(u), len(u))).tocsr() / 0.25
        return u + laplacian @ u + u @ sparse.eye(3, k=1)

    np.testing.assert_allclose(slopes(vjp, step, [1.0, 2.0, 4.0]), [-2.0, 2.0, -3.0])


@each_form
def test_interpolants_at_a_knot_and_past_their_ends(vjp):
    ramp = interpolate.PPoly([[1.0, 3.0], [0.0, 1.0]], [0.0, 1.0, 2.0], extrapolate=False)
    table = interpolate.RegularGridInterpolator([[0.0, 1.0, 2.0]], [0.0, 1.0, 4.0], bounds_error=False)
    for curve in (ramp, table):
        got = slopes(vjp, lambda x, curve=curve: np.nansum(curve(x)), [-1.0, 0.0, 1.0, 2.0, 3.0])
        np.testing.assert_allclose(got, [0.0, 1.0, 3.0, 3.0, 0.0])
    table.bounds_error = True
    with pytest.raises(ValueError, match="out of bounds"):
        vjp(lambda x: table(x), np.array([3.0]))


OLD = sparse.csr_matrix(np.eye(3))
REFUSED = [
    lambda x: special.jv(x, 1.0),
    lambda x: special.zeta(x + 1.0),
    lambda x: special.hyp1f1(x, 2.0, 0.5),
    lambda x: stats.gamma.rvs(x),
    lambda x: stats.zscore(x, nan_policy="omit"),
    lambda x: stats.multivariate_normal.logpdf(x, cov=np.ones((3, 3)), allow_singular=True),
    lambda x: fft.dct(x * 1j, orthogonalize=True),
    lambda x: signal.filtfilt([1.0], [1.0, 0.5], x, method="gust"),
    lambda x: distance.cdist(x[:, None], x[:, None], "euclid"),
    lambda x: ndimage.laplace(x, x),
    lambda x: ndimage.laplace(x, int),
    lambda x: special.jvp(np.uint8(0), x),
    lambda x: ndimage.correlate(np.arange(5), x),
]


@each_form
@pytest.mark.parametrize("function", REFUSED)
def test_refusal(vjp, function):
    with pytest.raises(TangentishError):
        vjp(function, np.array([1.0, 2.0, 3.0]))[1](np.ones(3))
