"""Sparse Jacobians and Hessians: their patterns, their cost in products, and the solvers that take them."""

import numpy as np
import pytest
from scipy import integrate, optimize, sparse
from scipy.sparse.linalg import spsolve

from tangentish import TangentishError, grad, hessian, jacobian

X = np.linspace(0.5, 1.5, 60)


def diffusion(u):
    return np.diff(np.concatenate([[1.0], u, [0.0]]), 2) - u**3


def filled_in_a_loop(u):
    residual = np.zeros(len(u) - 1)
    for i in range(len(residual)):
        residual[i] = u[i + 1] * np.sin(u[i])
    return residual


def bordered(u):
    return np.append(u[1:] * u[0], np.sum(u**2))


def energy(u):
    return np.sum(np.sqrt(1.0 + np.diff(u) ** 2)) + u[0] * np.sum(u**2)


def assert_is_dense_one(found, dense):
    assert isinstance(found, sparse.csr_array)
    np.testing.assert_allclose(found.toarray(), dense.reshape(found.shape), rtol=1e-12, atol=1e-13)


def products_taken(whole):
    (compression,) = whole._patterns.known.values()
    return compression.count + len(compression.dense)


@pytest.mark.parametrize("mode", ["auto", "forward", "reverse"])
@pytest.mark.parametrize("f", [diffusion, filled_in_a_loop, bordered])
def test_it_equals_the_dense_one(f, mode):
    whole = jacobian(f, mode=mode, sparse=True)
    for x in (X, X[::-1].copy(), X[:7]):
        assert_is_dense_one(whole(x), jacobian(f)(x))


@pytest.mark.parametrize(
    ("maker", "f", "count"), [(jacobian, diffusion, 3), (jacobian, bordered, 3), (hessian, energy, 4)]
)
def test_the_products_do_not_grow_with_the_size(maker, f, count):
    whole = maker(f, sparse=True)
    assert whole(np.linspace(0.5, 1.5, 3000)).nnz < 5 * 3000
    assert products_taken(whole) == count
    assert_is_dense_one(whole(X), maker(f)(X))


def test_a_slope_that_happens_to_be_zero_is_in_the_pattern():
    assert jacobian(lambda u: u[1:] * u[:-1], sparse=True)(np.zeros(20)).nnz == 38


@pytest.mark.parametrize(
    "f",
    [
        lambda u: np.where(u > 1.0, np.roll(u, 1), u),
        lambda u: np.maximum(u, np.roll(u, 1)),
        lambda u: np.sort(u),
        lambda u: u[np.argsort(u)],
        lambda u: u[::-1] if u[0] > 1.0 else u * 2.0,
        lambda u: np.interp(u, np.linspace(0.0, 2.0, len(u)), u),
        lambda u: np.max(u.reshape(-1, 3), axis=1),
    ],
)
def test_a_pattern_that_follows_the_floats_is_checked_on_every_call(f):
    whole = jacobian(f, sparse=True)
    for x in (X, X[::-1].copy(), np.random.default_rng(0).permutation(X)):
        assert_is_dense_one(whole(x), jacobian(f)(x))


def test_a_fixed_pattern_is_not_checked_and_results_share_no_memory():
    whole = jacobian(diffusion, sparse=True)
    first = whole(X)
    first.indices[:], first.indptr[:] = 0, 0
    (compression,) = whole._patterns.known.values()
    assert compression.structure is not None
    assert_is_dense_one(whole(2.0 * X), jacobian(diffusion)(2.0 * X))


def test_a_pattern_that_changes_is_found_again():
    def f(u, partners):
        return u[u > 0.6] * u[0] if u[-1] > 2 else np.where(u > 1, u[partners], 1e-8 * u)

    whole, partners = jacobian(f, sparse=True), np.arange(60)
    for x in (X, X[::-1].copy(), X + 1, 3 * X - 1.2, X):
        for _ in range(2):
            partners[:] = np.roll(partners, 7)
            assert_is_dense_one(whole(x, partners), jacobian(f)(x, partners))


def test_effects_happen_once(capsys):
    def f(u):
        print("call")
        return diffusion(u)

    assert_is_dense_one(jacobian(f, sparse=True)(X), jacobian(diffusion)(X))
    assert capsys.readouterr().out == "call\n"


def test_blocks():
    def f(u, scale):
        return {"a": scale * u[:4] ** 2, "b": u[3] * u[4]}

    found, dense = jacobian(f, (0, 1), sparse=True)(X, 2.0), jacobian(f, (0, 1))(X, 2.0)
    for key in "ab":
        for block, want in zip(found[key], dense[key], strict=True):
            assert_is_dense_one(block, np.asarray(want))


def test_scipy_takes_them():
    slopes = jacobian(diffusion, sparse=True)
    root = optimize.least_squares(diffusion, X[:12], slopes, xtol=1e-14, gtol=1e-14).x
    assert np.abs(spsolve(slopes(root), diffusion(root))).max() < 1e-6
    rest = integrate.solve_ivp(lambda t, u: diffusion(u), (0, 500), X[:12], "BDF", jac=lambda t, u: slopes(u))
    np.testing.assert_allclose(rest.y[:, -1], root, atol=1e-3)

    def bowl(u):
        return np.sum(np.diff(u) ** 2) + np.sum((u - 1.0) ** 2)

    best = optimize.minimize(bowl, X[:12], method="trust-constr", jac=grad(bowl), hess=hessian(bowl, sparse=True))
    np.testing.assert_allclose(best.x, 1.0, atol=1e-6)


def test_it_cannot_be_differentiated_again():
    with pytest.raises(TangentishError, match="test_sparse_jacobians.py.*sparse Jacobian"):
        grad(lambda u: jacobian(diffusion, sparse=True)(u).sum())(X)
