"""Products and linear algebra at singular matrices, ties and zeros, and what they refuse."""

import numpy as np
import pytest
import scipy.linalg
from checker import check_pullback
from forms import FORMS
from numpy import linalg as la
from slopes import in_both_modes

from tangentish import TangentishError

each_form = pytest.mark.parametrize("vjp", FORMS.values(), ids=list(FORMS))

SINGULAR = np.array([[1.0, 2.0, 1.0], [2.0, 1.0, 4.0], [3.0, 3.0, 5.0]])
COFACTORS = np.array([[-7.0, 2.0, 3.0], [-7.0, 2.0, 3.0], [7.0, -2.0, -3.0]])
PAIR = np.diag([2.0, 2.0, 6.0])
TWISTED = np.array([[2.0, 1.0 + 1j], [0.5j, 5.0]])
WIDE = np.array([[1.0, 2.0, 0.5], [-1.0, 0.3, 2.0]])


def gradient(vjp, function, x):
    value, pullback = vjp(function, np.asarray(x))
    return pullback(np.ones_like(value)[()])[0]


EXACT = {
    "det of rank 2": (lambda a: la.det(a), SINGULAR, COFACTORS),
    "det of rank 3": (lambda a: la.det(a), np.diag([1.0, 2.0, 0.0, -3.0]), np.diag([0.0, 0.0, -6.0, 0.0])),
    "det of rank 1": (lambda a: la.det(a), np.ones((3, 3)), np.zeros((3, 3))),
    "det of a zero": (lambda a: la.det(a), [[0.0]], [[1.0]]),
    "det of a mixed stack": (lambda a: la.det(a), [SINGULAR, np.eye(3)], [COFACTORS, np.eye(3)]),
    "det of nothing": (lambda a: la.det(a), np.zeros((0, 0)), np.zeros((0, 0))),
    "slogdet discarded": (lambda a: la.slogdet(a)[1][1], [np.zeros((2, 2)), np.eye(2)], [np.zeros((2, 2)), np.eye(2)]),
    "cholesky lower": (lambda a: la.cholesky(a), [[1.0, 99.0], [0.0, 1.0]], [[0.5, 0.0], [1.0, 0.5]]),
    "cholesky upper": (lambda a: scipy.linalg.cholesky(a), [[1.0, 0.0], [99.0, 1.0]], [[0.5, 1.0], [0.0, 0.5]]),
    "norm of a zero row": (lambda a: la.norm(a, axis=1), [[0.0, 0.0], [3.0, 4.0]], [[0.0, 0.0], [0.6, 0.8]]),
    "norm with a tie": (lambda v: la.norm(v, np.inf), [2.0, -2.0, 1.0], [0.5, -0.5, 0.0]),
    "spectral norm with a tie": (lambda a: la.norm(a, 2), np.eye(2), 0.5 * np.eye(2)),
    "nuclear norm of rank 1": (lambda a: la.norm(a, "nuc"), np.diag([3.0, 0.0]), np.diag([1.0, 0.0])),
    "huge scipy norm": (lambda v: scipy.linalg.norm(v), [3e200, 4e200], [0.6, 0.8]),
    "eigenvalues with a tie": (lambda a: la.eigh(a)[0], PAIR, np.eye(3)),
}


@in_both_modes
@pytest.mark.parametrize("name", EXACT)
def test_exact_slope(slopes_of, name):
    function, x, want = EXACT[name]
    np.testing.assert_allclose(slopes_of(function, np.array(x)), want, atol=1e-12)


@in_both_modes
def test_cofactors_outlast_a_determinant_that_underflows(slopes_of):
    np.testing.assert_allclose(slopes_of(lambda a: la.det(a), 1e-90 * np.eye(4)), 1e-270 * np.eye(4))


@in_both_modes
def test_slogdet_has_a_pole_at_a_singular_matrix(slopes_of):
    assert np.isinf(slopes_of(lambda a: la.slogdet(a)[1], np.ones((2, 2)))).all()


@in_both_modes
@pytest.mark.parametrize(
    ("shape", "ord"),
    [*(((3,), ord) for ord in (None, 0, 0.5, 1, 3, np.inf, -np.inf)), *(((2, 2), ord) for ord in (1, 2, -2, "nuc"))],
)
def test_norms_are_flat_at_zero(slopes_of, shape, ord):
    assert not slopes_of(lambda x: la.norm(x, ord), np.zeros(shape)).any()


def write_through_einsum(a):
    b = 2.0 * a
    np.einsum("ii->i", b)[:] *= a[0]
    np.einsum("ij->ji", b)[0, 1] = a[2, 2] ** 2
    return b


def products_into_out(a):
    first, second = np.empty((3, 3)), np.empty((3, 3))
    np.dot(a, a, first)
    np.einsum("ij,kj->ik", first, a, out=second)
    return second


def null_projector(a):
    basis = scipy.linalg.null_space(a)
    return basis @ basis.conj().T


SMOOTH = {
    "eigh beside a pair": (lambda a: la.eigh(a)[1][:, -1] * la.eigh(a)[1][-1, -1], PAIR),
    "eig beside a pair": (lambda a: np.abs(la.eig(a)[1][:, np.argmax(la.eigvals(a).real)].sum()), PAIR),
    "svd beside a pair": (lambda a: np.outer(la.svd(a)[0][:, 0], la.svd(a)[2][0]), PAIR),
    "null vector of a wide matrix": (lambda a: la.svd(a)[2][-1] ** 2, WIDE),
    "null vector of a tall matrix": (lambda a: la.svd(a)[2][-1] ** 2, np.vstack([WIDE, WIDE])),
    "projector on a null space": (null_projector, WIDE[:1]),
    "complex projector": (null_projector, TWISTED.reshape(1, 4)),
    "polar at the identity": (lambda a: scipy.linalg.polar(a), np.eye(3)),
    "sqrtm at the identity": (lambda a: scipy.linalg.sqrtm(a), np.eye(3)),
    "expm at zero": (lambda a: scipy.linalg.expm(a), np.zeros((2, 2))),
    "expm of a scalar": (lambda a: scipy.linalg.expm(a[0, 0]), PAIR),
    "write through einsum": (write_through_einsum, SINGULAR),
    "products into out": (products_into_out, SINGULAR),
}


@each_form
@pytest.mark.parametrize("name", SMOOTH)
def test_against_differences(vjp, name):
    function, x = SMOOTH[name]
    check_pullback(vjp, function, (x,))


@each_form
@pytest.mark.skipif(np.lib.NumpyVersion(np.__version__) >= "2.5.0", reason="cross no longer takes plane vectors")
@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_cross_in_the_plane(vjp):
    check_pullback(vjp, lambda a: (np.cross(a, a[0]), np.cross(a[0], a[1])), (WIDE.T.copy(),))


REFUSED = {
    "eigh within a pair": (lambda a: la.eigh(a)[1][:, 0], PAIR, "repeated"),
    "svd within a pair": (lambda a: la.svd(a)[0] @ la.svd(a)[2], PAIR, "repeated"),
    "phase in eigh": (lambda a: la.eigh(a)[1].real, TWISTED, "phase"),
    "phase in eig": (lambda a: la.eig(a)[1].real, TWISTED, "phase"),
    "phase in svd": (lambda a: la.svd(a)[0].real, TWISTED, "phase"),
    "basis of a null space": (lambda a: la.svd(a[:1])[2][-1], WIDE, "basis"),
    "defective matrix": (lambda a: la.eigvals(a), [[1.0, 1.0], [0.0, 1.0]], "no basis"),
    "qr of dependent columns": (lambda a: la.qr(a)[0], np.ones((3, 2)), "dependent"),
    "raw qr": (lambda a: la.qr(a, "raw")[0], WIDE, "modes"),
    "truncated pinv": (lambda a: la.pinv(a, 0.5), PAIR, "cutoff"),
    "truncated lstsq": (lambda a: la.lstsq(a, np.ones(3), 0.5)[0], PAIR, "cutoff"),
    "generalised eig": (lambda a: scipy.linalg.eigvals(a, np.eye(3)), PAIR, "option b"),
    "einsum order": (lambda a: np.einsum("ij,jk", a, a, order="F"), PAIR, "option order"),
    "batch of toeplitz": (lambda a: scipy.linalg.toeplitz(a), PAIR, "batch"),
}


@each_form
@pytest.mark.parametrize("name", REFUSED)
def test_refusal(vjp, name):
    function, x, message = REFUSED[name]
    with pytest.raises(TangentishError, match=message):
        gradient(vjp, function, x)
