"""The solvers of scipy.sparse.linalg, in both modes and to second order."""

import numpy as np
import pytest
from scipy import sparse
from scipy.sparse import linalg
from test_sparse import EVERY, check

import tangentish
from tangentish import TangentishError

pytestmark = pytest.mark.filterwarnings("ignore::scipy.sparse.SparseEfficiencyWarning")

N = 7
X = np.array([1.2, 0.0, 0.8, 1.5, 0.6, 0.0, 1.1])
B = np.cos(np.arange(N))
TIGHT = {"rtol": 1e-13}


def symmetric(x):
    return sparse.diags([-x[1:], 4.0 + x * x + np.arange(N), -x[1:]], [-1, 0, 1], format="csc")


def lopsided(x):
    return (symmetric(x) + sparse.diags(x[2:], 2)).tocsr()


def factored(x):
    factors = linalg.splu((lopsided(x) + 1j * symmetric(x[::-1])).tocsc())
    return factors.solve(factors.solve(factors.solve(x + 0j), "T"), "H")


def matrix_free(x):
    return linalg.LinearOperator((N, N), lambda u: 4.0 * np.ravel(u) + x * np.roll(np.ravel(u), 1))


def preconditioned(x):
    A = lopsided(x).tocsc()
    return linalg.gmres(A, B * x, x0=x, M=linalg.LinearOperator(A.shape, linalg.spilu(A).solve), **TIGHT)[0]


def modes(x, A=None):
    values, vectors = linalg.eigsh(A or symmetric(x), 2, sparse.diags(1.0 + x * x).tocsc(), which="LA", v0=B)
    return values, vectors**2


def unsymmetric_modes(x):
    values, vectors = linalg.eigs(lopsided(x) - 3 * sparse.eye(N, k=-1) + 5 * sparse.eye(N, k=1), 2, v0=B)
    return np.abs(values), np.abs(vectors) ** 2


def triplets(x):
    u, s, vh = linalg.svds(lopsided(x)[:5], 2, v0=B[:5])
    return (u * s) @ vh


def fit(solver, A, b, **options):
    found = solver(A, b, atol=1e-14, btol=1e-14, **options)
    return found[0], found[4 if solver is linalg.lsqr else 7]


SOLVES = {
    "spsolve": lambda x: linalg.spsolve(lopsided(x), np.outer(x, B[:2])),
    "sparse right side": lambda x: linalg.spsolve(symmetric(x), lopsided(x)[:, :2].tocsc()).toarray(),
    "dense matrix": lambda x: linalg.spsolve(lopsided(x).toarray(), B),
    "triangular": lambda x: linalg.spsolve_triangular(sparse.triu(lopsided(x), format="csr"), x, lower=False),
    "unit diagonal": lambda x: linalg.spsolve_triangular(sparse.tril(lopsided(x), format="csr"), B, unit_diagonal=True),
    "splu": factored,
    "factorized": lambda x: linalg.factorized(symmetric(x))(B),
    "cg": lambda x: linalg.cg(symmetric(x), x, M=sparse.diags(1 / symmetric(x).diagonal()), **TIGHT)[0],
    "minres": lambda x: linalg.minres(symmetric(x), B, shift=x[0], **TIGHT)[0],
    "constant matrix": lambda x: linalg.bicgstab(lopsided(X), x * x, **TIGHT)[0],
    "matrix-free": lambda x: linalg.gmres(matrix_free(x), B, **TIGHT)[0],
    "preconditioned": preconditioned,
    "operator algebra": lambda x: (x[0] * linalg.aslinearoperator(lopsided(x)).T + matrix_free(x)) @ B,
    "lsqr": lambda x: fit(linalg.lsqr, lopsided(x)[:, :4], B * x, damp=x[0], x0=x[:4]),
    "least norm": lambda x: fit(linalg.lsmr, lopsided(x)[:4], x[:4]),
    "deficient rank": lambda x: fit(linalg.lsqr, sparse.hstack([lopsided(x)[:, :2], x[0] * lopsided(x)[:, :1]]), B),
    "constant design": lambda x: fit(linalg.lsqr, lopsided(X)[:, :4], x * x),
    "eigsh": modes,
    "eigsh of an operator": lambda x: modes(x, linalg.aslinearoperator(symmetric(x))),
    "eigenvalues": lambda x: linalg.eigsh(symmetric(x), 3, sigma=0.0, v0=B, return_eigenvectors=False),
    "eigs": unsymmetric_modes,
    "svds": triplets,
    "spectral norm": lambda x: linalg.norm(lopsided(x), 2),
    "expm_multiply": lambda x: linalg.expm_multiply(-2 * lopsided(x), x),
    "over time": lambda x: linalg.expm_multiply(1j * symmetric(x), np.eye(N, 2), 0.0, x[2], 3),
    "from zero": lambda x: linalg.expm_multiply(x[1] * lopsided(X), B),
}
TO_SECOND_ORDER = ("spsolve", "matrix-free", "least norm", "eigsh", "from zero")


@pytest.mark.parametrize("name", SOLVES)
def test_solve(name):
    check(SOLVES[name], X, order=2 if EVERY == 1 or name in TO_SECOND_ORDER else 1)


@pytest.mark.parametrize("name", ["bicg", "cgs", "lgmres", "gcrotmk", "qmr", "tfqmr"])
def test_the_kin_of_gmres(name):
    check(lambda x: getattr(linalg, name)(lopsided(x), B, **TIGHT)[0][0], X)


def test_a_tolerance_below_rounding_is_no_failure():
    check(lambda x: linalg.gmres(lopsided(x), B, rtol=0.0, maxiter=2)[0], X)


def test_one_factorisation_serves_the_adjoint(monkeypatch):
    calls, factorise = [], linalg.splu
    monkeypatch.setattr(linalg, "splu", lambda *args: calls.append(None) or factorise(*args))
    fixed = symmetric(X)
    for f in (lambda x: np.sum(linalg.spsolve(symmetric(x), B)), lambda x: np.sum(linalg.spsolve(fixed, x))):
        calls.clear()
        tangentish.grad(f)(X)
        assert len(calls) == 1


def test_an_operator_that_changes_after_its_solve():
    def f(x):
        speed, u = x * 1.0, B
        operator = linalg.LinearOperator((N, N), lambda v: 4.0 * v + speed * np.roll(v, 1), dtype=float)
        for _ in range(2):
            u = linalg.bicgstab(operator, u, **TIGHT)[0]
            speed += u
        return u

    check(f, X)


def floating(x):
    """A chain that nothing holds."""
    difference = sparse.eye(N - 1, N, 1) - sparse.eye(N - 1, N)
    return (difference.T @ sparse.diags(0.3 + x[1:]) @ difference).tocsc()


def twice(x):
    return sparse.block_diag([symmetric(x), symmetric(X)], "csc")


REFUSED = {
    "singular": [
        lambda x: linalg.spsolve(sparse.diags(x, format="csc"), B),
        lambda x: linalg.spsolve(floating(x), B - np.mean(B)),
        lambda x: linalg.spsolve(floating(X), x),
    ],
    "converge": [
        lambda x: linalg.cg(symmetric(x), B, maxiter=1)[0],
        lambda x: linalg.cg(floating(x), B - np.mean(B))[0],
        lambda x: linalg.lsqr(symmetric(x), B, iter_lim=1)[0],
    ],
    "repeated": [lambda x: linalg.eigsh(twice(x), 1, v0=np.ones(2 * N))[1]],
    "not Hermitian": [lambda x: linalg.eigsh(lopsided(x), 1, v0=B)[0]],
    "no derivative": [
        lambda x: linalg.splu(symmetric(x)).U.diagonal(),
        lambda x: linalg.spilu(symmetric(x)).solve(B),
        lambda x: linalg.lsqr(symmetric(x), B)[6],
        lambda x: linalg.expm(symmetric(x)).toarray(),
    ],
}


@pytest.mark.parametrize(("cause", "function"), [(cause, each) for cause in REFUSED for each in REFUSED[cause]])
def test_refusal(cause, function):
    with pytest.raises(TangentishError, match=rf"(?s)test_sparse_solvers.py:\d+.*{cause}"):
        tangentish.grad(lambda x: np.sum(function(x) ** 2) + np.sum(function(x)))(X)


def test_a_penalty_is_not_taken_for_a_singularity():
    def f(x):
        return np.sum(linalg.spsolve(floating(x) + sparse.csc_array(([1e30], ([0], [0])), (N, N)), B))

    tangentish.check_grad(f, X + 0.5)
