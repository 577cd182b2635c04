"""What only forward mode meets: tangents that are thrown away, and vectors whose use is not yet known."""

import math

import numpy as np
import pytest
import scipy.linalg
from checker import moved, random_like
from forms import FORWARD_FORMS
from numpy import linalg as la
from scipy import special

from tangentish import TangentishError, grad, hvp

NAN = np.nan
PAIR = np.diag([2.0, 2.0, 6.0])

each_form = pytest.mark.parametrize("jvp", [FORWARD_FORMS["taped"], FORWARD_FORMS["default"]], ids=["taped", "default"])


def normal(*shape, dtype=float):
    return random_like(np.zeros(shape, dtype), np.random.default_rng(len(shape) + sum(shape)))


def differences(function, x, direction, step=1e-6):
    after, before = (function(*moved((x,), (direction,), each)) for each in (step, -step))
    return (np.asarray(after) - before) / (2 * step)


@each_form
@pytest.mark.parametrize(
    "function",
    [
        lambda x: np.max(x),
        lambda x: np.nanmin(-x),
        lambda x: np.sum(np.maximum(x, 1.5)),
        lambda x: np.sum(np.fmin(-x, -1.5) * -1.0),
        lambda x: np.sum(np.clip(x, 1.5, 9.0)),
        lambda x: np.sum(np.where(x > 1.5, x, 0.0)),
        lambda x: np.sum(x, where=x > 1.5),
        lambda x: np.prod(x, where=x > 1.5),
        lambda x: la.norm(x, np.inf),
        lambda x: np.median(np.append(x, 3.0)),
        lambda x: np.maximum.accumulate(x[::-1])[-1],
        lambda x: np.sum(np.interp(x, [1.5, 2.5], [1.5, 2.5])),
        lambda x: special.logsumexp(x + [-np.inf, 0.0]),
    ],
)
def test_a_discarded_tangent_does_not_leak(jvp, function):
    assert abs(jvp(function, (np.array([1.0, 2.0]),), (np.array([NAN, 3.0]),))[1]) == 3.0


@each_form
@pytest.mark.parametrize(
    "function", [lambda v: math.sqrt(max(v - 0.8, 0.0)), lambda v: (v - 0.8 if v > 0.8 else 0.0) ** 0.5]
)
def test_the_root_of_a_zero_that_a_branch_chose_is_flat(jvp, function):
    assert jvp(function, (0.5,), (1.0,)) == (0.0, 0.0)


@each_form
@pytest.mark.parametrize("function", [lambda c: np.roots([1.0, 0.0, c])[0], lambda x: special.sici(x)[1]])
def test_a_pole_stays_infinite(jvp, function):
    with np.errstate(all="ignore"):
        assert np.isinf(jvp(function, (0.0,), (1.0,))[1])


@each_form
def test_the_tangent_of_a_correlation_is_not_clipped(jvp):
    a = normal(2, 5)
    direction = 100.0 * a[::-1]
    found = jvp(np.corrcoef, (a,), (direction,))[1]
    np.testing.assert_allclose(found, differences(np.corrcoef, a, direction, 1e-8), atol=1e-5)
    assert abs(found[0, 1]) > 1.0


TALL, WIDE, SQUARE = normal(5, 3, dtype=complex), normal(2, 5, dtype=complex), normal(4, 4, dtype=complex)
AS_LAPACK_CHOOSES = {
    "eigh": (lambda a: [la.eigh(a)[1], la.eigh(a, "U")[1]], SQUARE),
    "scipy's eigh": (lambda a: [scipy.linalg.eigh(a, lower=lower, driver="evd")[1] for lower in (True, False)], SQUARE),
    "eig": (lambda a: [la.eig(a)[1], la.eig(a.real)[1]], SQUARE),
    "tall svd": (lambda a: [la.svd(a, False)[0].T, la.svd(a.T, False)[2]], TALL),
    "square svd": (lambda a: [la.svd(a)[0], la.svd(a)[2], la.svd(a, hermitian=True)[0]], SQUARE),
    "wide svd": (lambda a: [la.svd(a, False)[2], scipy.linalg.svd(a, False, lapack_driver="gesvd")[2]], WIDE),
    "complete qr": (lambda a: [la.qr(a, "complete")[0], la.qr(a.real, "complete")[0]], TALL),
}


@pytest.mark.parametrize("name", AS_LAPACK_CHOOSES)
def test_phases_and_bases_follow_lapack(name):
    function, a = AS_LAPACK_CHOOSES[name]
    direction = random_like(a, np.random.default_rng(0))
    found = FORWARD_FORMS["taped"](function, (a,), (direction,))[1]
    np.testing.assert_allclose(found, differences(function, a, direction), atol=1e-6)


@each_form
@pytest.mark.parametrize(
    ("function", "a", "undetermined"),
    [
        (lambda a: la.eigh(a)[1], PAIR, [True, True, False]),
        (lambda a: la.eig(a)[1], PAIR, [True, True, False]),
        (lambda a: la.svd(a)[0], PAIR, [False, True, True]),
        (lambda a: la.svd(a)[0], normal(3, 1), [False, True, True]),
        (lambda a: la.svd(a)[0], normal(3, 2), [False, False, False]),
        (lambda a: la.svd(a, False)[0], np.ones((3, 2)), [False, True]),
    ],
)
def test_an_undetermined_vector_gets_no_number(jvp, function, a, undetermined):
    found = jvp(function, (a,), (normal(*a.shape),))[1]
    np.testing.assert_array_equal(np.isnan(found), np.broadcast_to(undetermined, found.shape))


@pytest.mark.parametrize(
    ("function", "a"),
    [
        (lambda a: la.eigvalsh(a)[-1] * la.eigh(a)[0][-1], PAIR),
        (lambda a: la.svdvals(a)[0] * la.svd(a)[1][0], PAIR),
        (lambda a: np.sum(np.sin(la.svd(a)[0][:, :2] @ la.svd(a)[2])), normal(4, 2)),
    ],
)
def test_a_hessian_needs_only_the_vectors_that_are_used(function, a):
    direction = normal(*a.shape)
    np.testing.assert_allclose(hvp(function)(a, direction), differences(grad(function), a, direction), atol=1e-6)


@each_form
@pytest.mark.parametrize("dtype", [float, complex])
def test_cholesky_in_blocks(jvp, dtype):
    a, direction = 100 * np.eye(110) + normal(2, 110, 110, dtype=dtype), normal(2, 110, 110, dtype=dtype)[::-1]
    np.testing.assert_allclose(
        jvp(la.cholesky, (a,), (direction,))[1], differences(la.cholesky, a, direction), atol=1e-7
    )


@each_form
@pytest.mark.parametrize(
    ("function", "a", "cause"),
    [
        (lambda a: la.eigvals(a), np.tri(2), "no basis"),
        (lambda a: la.qr(a)[0], np.ones((3, 2)), "dependent"),
        (lambda a: la.pinv(a, 0.5), PAIR, "cutoff"),
        (lambda a: la.lstsq(a, np.ones(3), 0.5)[0], PAIR, "cutoff"),
        (lambda f: np.interp(1.5, [2, 1, 3], f), np.ones(3), "decrease"),
    ],
)
def test_refusal(jvp, function, a, cause):
    with pytest.raises(TangentishError, match=rf"test_forward_edges.py:\d+: .*{cause}"):
        jvp(function, (a,), (a,))
