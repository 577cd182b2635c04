"""A sparse matrix that is built and used stays in the static form, and anything else is left to the tape."""

import numpy as np
import pytest
from checker import check_pullback, slope
from scipy import sparse
from scipy.sparse import linalg
from test_sparse import COLUMNS, DENSE, FIXED, ROWS, X

import tangentish

FREE, LOAD = np.array([0, 2, 3]), np.array([1.0, -0.5, 0.3, 2.0])


def stiffness(x):
    K = sparse.coo_matrix((x, (ROWS, COLUMNS)), shape=(4, 4)).tocsc()
    return K.T * K + sparse.identity(4)


def supported(x):
    K, u = stiffness(x), np.zeros(4)
    u[FREE] = linalg.spsolve(K[FREE, :][:, FREE], LOAD[FREE] - K[np.ix_(FREE, [1])] @ x[:1])
    return u @ (K @ u) + K.diagonal(1).sum() + K.sum()


def stepping(x):
    difference = sparse.diags_array([-1.0, 1.0], offsets=[0, 1], shape=(8, 9))
    operator = difference.T @ sparse.diags(x * x) @ difference
    solve, u = linalg.factorized((sparse.eye(9) + operator / 2).tocsc()), np.arange(9.0)
    for _ in range(3):
        u = solve(u - 0.5 * operator @ u)
    return u @ u


def blocks(x):
    A = sparse.csr_array((x, COLUMNS, [0, 2, 4, 6, 8]))
    A += x[0] * FIXED - FIXED * x[1]
    whole = sparse.bmat([[A, None], [sparse.tril(A), sparse.spdiags(x.reshape(2, 4), [0, 1], 4, 4)]], format="csr")
    return np.sum(np.sin((x @ sparse.vstack([whole, sparse.kron(sparse.eye(2), A)])[4:12]) + whole.toarray()))


def iterating(x):
    K = stiffness(x)
    u, info = linalg.cg(K, LOAD, rtol=1e-13, M=sparse.diags(1 / K.diagonal()))
    assert info == 0
    return LOAD @ linalg.expm_multiply(-0.1 * K, u)


def vibrating(x):
    values, vectors = linalg.eigsh(stiffness(x), 2, M=sparse.csr_array(np.diag(1.0 + x[:4] ** 2)), v0=LOAD)
    return values @ vectors[0] ** 2


@pytest.mark.parametrize("function", [supported, stepping, blocks, iterating, vibrating])
def test_static(function):
    derivative = tangentish.value_and_grad(function)
    (value, gradient), direction = derivative(X), np.cos(np.arange(8.0))
    assert (value, gradient @ direction) == pytest.approx((function(X), slope(function, (X,), (direction,))))
    assert tangentish.explain(derivative) == []
    if function is supported:
        assert tangentish.jvp(function, (X,), (direction,))[1] == pytest.approx(gradient @ direction)


def test_second_order():
    def f(x):
        return np.sum(linalg.spsolve(sparse.diags(2.0 + x, format="csc"), x))

    product = tangentish.hvp(f)
    np.testing.assert_allclose(product(X, np.ones(8)), -4 / (2 + X) ** 3)
    assert tangentish.explain(product, X, X) == []


def written_afterwards(x):
    data = x * 1.0
    A = sparse.coo_array((data, (ROWS, COLUMNS)))
    data *= x[0]
    return np.sum(A @ LOAD)


def asked_for_its_class(x):
    A = sparse.diags(x)
    return A.sum() if sparse.issparse(A) and not callable(A) else 0.0


def with_a_dense_term(x):
    return np.sum(np.sin(sparse.diags_array(x[:4]) + DENSE))


def changed_under_another_name(x):
    A = B = sparse.diags(x).tocsr()
    A *= x[0]
    return B.sum()


@pytest.mark.parametrize(
    "function", [written_afterwards, asked_for_its_class, with_a_dense_term, changed_under_another_name]
)
def test_left_to_the_tape(function):
    check_pullback(tangentish.vjp, function, (X,))
    assert "test_sparse_static.py" in str(tangentish.explain(tangentish.grad(function), X)[0])


def test_a_singular_matrix_is_refused():
    with pytest.raises(tangentish.TangentishError, match=r"(?s)test_sparse_static.py:\d+.*singular"):
        tangentish.grad(lambda x: np.sum(linalg.spsolve(sparse.diags(x, format="csc"), x)))(X)
