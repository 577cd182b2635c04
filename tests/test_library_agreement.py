"""Narrow constants, writes into operands and memory layouts, in whole programs that once went wrong."""

import numpy as np
import pytest
import scipy
from checker import slope
from forms import FORMS, FORWARD_FORMS
from scipy import fft, interpolate, linalg, ndimage, signal, special, stats
from scipy.spatial import distance

import tangentish
from tangentish import TangentishError

U8, I8 = np.uint8([200]), np.int8([12])
SINGLE = np.float32([0.1, 0.7])
SPD = np.array([[4.0, 2.0], [2.0, 5.0]])
IMAGE = np.sin(np.arange(12.0)).reshape(3, 4)
BYTES = np.uint8(100 + 100 * IMAGE)
ENDS_EMPTY = interpolate.BSpline([0, 0, 0, 1, 1, 1, 1], [1.0, 2.0, 4.0, 3.0], 2)


def solved_in_place(x):
    b = x * 1.0
    linalg.solve_banded((0, 0), np.array([[2.0, 4.0]]), b, overwrite_b=True)
    return b


def solved_in_place_by_position(x):
    b = x * 1.0
    y = linalg.lu_solve(linalg.lu_factor(SPD), b, 0, True)
    b *= 2.0  # which the result sees
    return y


def factorised_in_place(x):
    a = np.asfortranarray(x * x)
    linalg.cholesky(a, overwrite_a=True)
    return a


def transformed_in_place(x):
    z = x + 1j
    fft.fft(z, 3, overwrite_x=True)
    return np.abs(z)


def constant_transformed_in_place(x):
    weights = np.array([1.0, 2.0])
    before = x * weights
    fft.dct(weights, 2, None, -1, None, True)
    return before + x * weights


def stepped_with_work_arrays(u):
    bands, b = np.zeros((3, 4)), np.empty(4)
    for _ in range(3):
        bands[0, 1:], bands[1], bands[2, :-1] = -1.0, 3.0 + u * u, -1.0
        b[:] = u
        u = linalg.solve_banded((1, 1), bands, b, overwrite_ab=True, overwrite_b=True).copy()
    return u


def partitioned_by_a_median(x):
    data = x * x
    return np.median(data, overwrite_input=True) + data * np.arange(4.0)


def detrended_in_place(x):
    data = x * x
    signal.detrend(data, overwrite_data=True)
    return data


def blurred_into_a_work_array(x):
    blurred = np.zeros_like(x)
    ndimage.gaussian_filter(x, 1.0, output=blurred)
    return blurred * x


def constant_blurred_into_a_work_array(x):
    work = np.ones((3, 4))
    before = x * work
    ndimage.uniform_filter(BYTES, 3, work)
    return before + x * work


def transformed_with_out(x):
    out = np.zeros((2, 2), complex)
    np.fft.ifft2(x, out=out)  # which some versions of NumPy leave alone
    return out.real + x


def written_through_ravel(make):
    def function(x):
        y = make(x)
        y.ravel()[0] = 0.0
        return y

    return function


PROGRAMS = {
    "unsigned order": (lambda x: special.jv(np.uint8(0), x), [0.6]),
    "product of bytes": (lambda x: special.hyp2f1(I8, I8, 1.0, x), [0.01]),
    "composition of bytes": (lambda x: special.fdtr(U8, x, U8), [0.6]),
    "logarithm of a byte": (lambda x: special.xlogy(x, U8), [0.6]),
    "Python's True": (lambda x: special.xlog1py(x, True), [0.6]),
    "distance of shorts": (lambda w: distance.sqeuclidean(np.int16([300]), np.int16([0]), w), [1.0]),
    "most negative exponent": (lambda x: x ** np.int8(-128), [1.01]),
    "bytes subtracted by SciPy": (lambda s: stats.norm.logpdf(np.uint8(1), np.uint8(2), s), [90.0]),
    "initial value beside integers": (lambda x: np.hypot.reduce([3, 4], initial=x[0]), [1.5]),
    "integers as a list": (lambda x: sum([x[k] for k in (I8 - 11).tolist()]), [1.0, 2.0]),
    "integers that are all finite": (lambda x: x * np.nan_to_num(U8), [1.0, 2.0]),
    "constant reshaped in its own order": (lambda x: x * np.reshape(BYTES.T, (6, 2), "A"), [1.0, 2.0]),
    "overwrite_b": (solved_in_place, [1.0, 1.0]),
    "overwrite_b by position": (solved_in_place_by_position, [1.0, 3.0]),
    "overwrite_a": (factorised_in_place, SPD),
    "overwrite_x": (transformed_in_place, [1.0, 2.0, 4.0, 3.0]),
    "overwrite_x of a constant": (constant_transformed_in_place, [1.0, 3.0]),
    "overwrite_input": (partitioned_by_a_median, [3.0, 1.0, 4.0, 2.0]),
    "overwrite_data": (detrended_in_place, [3.0, 1.0, 4.0, 2.0]),
    "work arrays": (stepped_with_work_arrays, [3.0, 1.0, 4.0, 2.0]),
    "scratch that is not read": (lambda x: linalg.eigvalsh(np.asfortranarray(x * x), overwrite_a=True), SPD),
    "output array": (blurred_into_a_work_array, IMAGE),
    "output array of a constant": (constant_blurred_into_a_work_array, IMAGE),
    "output dtype": (lambda s: ndimage.gaussian_filter(BYTES, s[0], output=float), [0.8]),
    "out that is ignored": (transformed_with_out, SPD),
    "layout of lfilter": (written_through_ravel(lambda x: signal.lfilter([1.0], [1.0, -0.5], x, axis=0)), SPD),
    "layout handed on": (written_through_ravel(lambda x: 2.0 * np.exp(linalg.qr(x)[0])), SPD),
    "layout of sort": (lambda x: np.sort(x.T).ravel("K")[1], [[1.0, 2.0], [3.0, 4.0]]),
    "layout of cholesky": (lambda x: linalg.cholesky(x).flatten("K")[1:3] * [1, 2], SPD),
    "layout of vectorize": (lambda x: np.vectorize(np.hypot)(x.T, 1.0).ravel("K")[1], IMAGE),
    "real product": (lambda x: np.prod(x + 1j, dtype=float), [1.0, 2.0]),
    "real running product": (lambda x: np.cumprod(x * (1 + 1j), dtype=float), [1.0, 2.0]),
    "unsafe cast": (lambda x: np.square(x * (1 + 1j), dtype=float, casting="unsafe"), [1.0, 2.0]),
    "real variance": (lambda x: np.var(x * (1 + 1j), dtype=float), [1.0, 2.0]),
    "empty last piece": (lambda x: ENDS_EMPTY(x), [0.5, 1.5]),
    "filter of size 0": (lambda x: ndimage.uniform_filter(x, (0, 3)), IMAGE),
    "one frequency": (lambda x: fft.irfft2(x), [[1.0], [2.0], [4.0]]),
}
if np.lib.NumpyVersion(scipy.__version__) >= "1.17.0":
    PROGRAMS["diagonal inverse"] = (lambda x: linalg.inv(x, assume_a="diagonal"), SPD)


@pytest.mark.filterwarnings("ignore::numpy.exceptions.ComplexWarning", "ignore:overflow")
@pytest.mark.parametrize("form", ["taped", "default"])
@pytest.mark.parametrize(("function", "x"), PROGRAMS.values(), ids=PROGRAMS)
def test_program(function, x, form):
    rng, x = np.random.default_rng(0), np.array(x)
    plain, direction = function(x.copy()), rng.normal(size=x.shape)
    cotangent = rng.normal(size=np.shape(plain))
    want = pytest.approx(np.sum(cotangent * slope(function, (x,), (direction,))), rel=1e-6, abs=1e-8)

    value, pullback = FORMS[form](function, x)
    np.testing.assert_allclose(value, plain, rtol=1e-10, atol=1e-12)
    assert np.sum(pullback(cotangent[()])[0] * direction) == want
    assert np.sum(cotangent * FORWARD_FORMS[form](function, (x,), (direction,))[1]) == want


@pytest.mark.parametrize("function", [solved_in_place, stepped_with_work_arrays, partitioned_by_a_median])
def test_overwriting_is_static_and_has_second_derivatives(function):
    gradient = tangentish.grad(lambda x: np.sum(function(x) ** 2))
    x = np.array([3.0, 1.0] if function is solved_in_place else [3.0, 1.0, 4.0, 2.0])
    product = tangentish.hvp(lambda x: np.sum(function(x) ** 2))(x, x + 1.0)
    np.testing.assert_allclose(product, slope(gradient, (x,), (x + 1.0,)), rtol=1e-6, atol=1e-9)
    assert tangentish.explain(gradient, x) == []


def reads_scratch(x):
    a = np.asfortranarray(x * x)
    return linalg.eigvalsh(a, overwrite_a=True)[0] + np.sum(a)


@pytest.mark.parametrize("form", ["taped", "default"])
def test_reading_scratch_is_refused(form):
    x, located = SPD[[0, 1, 1]][:, [0, 1, 0]] + np.eye(3), r"(?s)agreement\.py:\d+.*overwrite option"
    with pytest.raises(TangentishError, match=located):
        FORMS[form](reads_scratch, x)[1](1.0)
    with pytest.raises(TangentishError, match=located):
        FORWARD_FORMS[form](reads_scratch, (x,), (x,))


def test_a_python_factor_does_not_round_to_single_precision(grad):
    exact = SINGLE.astype(float)
    np.testing.assert_array_equal(grad(lambda x: 0.1 * np.sum(x * SINGLE))(np.ones(2)), 0.1 * exact)
    np.testing.assert_array_equal(grad(lambda x: np.sum(x / SINGLE))(np.ones(2)), 1.0 / exact)


def test_rows_that_turn_out_to_be_integers_have_no_tangent():
    x = np.array([[-1.0, -2.0], [1.25, 1.25]])
    value, tangent = tangentish.jvp(lambda x: np.apply_along_axis(lambda r: max(r.sum(), 0), 1, x), (x,), (x,))
    assert (value.tolist(), tangent.tolist()) == ([0, 2], [0.0, 0.0])


def test_overwriting_a_temporary_costs_nothing():
    def loss(x):
        return np.sum(linalg.solve(SPD + np.diag(x), x * x, overwrite_a=True, overwrite_b=True))

    assert "try_overwriting" not in tangentish.source(tangentish.grad(loss), np.ones(2))


def test_a_layout_that_nothing_tells_costs_nothing():
    assert "laid_out_like" not in tangentish.source(tangentish.grad(lambda x: np.sum(linalg.cholesky(x))), SPD)
