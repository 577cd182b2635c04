"""Sparse matrices with differentiated entries, at a point where some of those are zero and SciPy drops them.

The formats take turns at the operations. With TANGENTISH_SPARSE_EVERY=1 each format gets all of them.
"""

import os

import numpy as np
import pytest
from checker import check_pullback, check_tangent, inner, random_like, slope
from forms import FORMS, FORWARD_FORMS
from scipy import sparse
from scipy.sparse import linalg

import tangentish
from tangentish import TangentishError

pytestmark = pytest.mark.filterwarnings("ignore::scipy.sparse.SparseEfficiencyWarning")

FORMATS = ("csr", "csc", "coo", "bsr", "dia", "lil", "dok")
CLASSES = [getattr(sparse, f"{format}_{kind}") for kind in ("array", "matrix") for format in FORMATS]
INDEXABLE = [cls for cls in CLASSES if cls.__name__[:3] in ("csr", "csc", "lil", "dok")]
EVERY = int(os.environ.get("TANGENTISH_SPARSE_EVERY", 8))

ROWS, COLUMNS = np.array([0, 3, 1, 2, 0, 3, 1, 2]), np.array([0, 1, 1, 3, 2, 3, 1, 0])
X = np.array([1.5, 0.0, -0.7, 2.0, 0.0, 1.1, 0.7, -1.3])  # two are zero, and two cancel
DENSE = np.sin(np.arange(16.0)).reshape(4, 4) * np.tri(4, k=1)
FIXED, ONES = sparse.csr_array(DENSE), sparse.csr_array(1.0 + np.arange(16.0).reshape(4, 4) / 7)


def matrix(cls, x):
    return cls(sparse.coo_array((x, (ROWS, COLUMNS)), shape=(4, 4)).tocsr() + sparse.csr_array((4, 4)))


def flat(value):
    if isinstance(value, tuple):
        return np.concatenate([flat(each) for each in value])
    return np.ravel(value.toarray() if sparse.issparse(value) else np.asarray(value))


def check(function, *args, order=1, twice_in_reverse=EVERY == 1):
    gradient = check_pullback(FORMS["taped"], function, args)
    check_tangent(FORWARD_FORMS["taped"], function, args, gradient)
    if order > 1:
        rng = np.random.default_rng(0)
        cotangent, across, along = (random_like(each, rng) for each in (function(*args), args, args))

        def pulled(*at):
            return tangentish.vjp(function, *at)[1](cotangent)

        want = slope(lambda *at: inner(across, FORMS["taped"](function, *at)[1](cotangent)), args, along)
        assert inner(across, FORWARD_FORMS["taped"](pulled, args, along)[1]) == pytest.approx(want, 1e-5, 1e-6)
        if twice_in_reverse:
            assert inner(along, FORMS["taped"](pulled, *args)[1](across)) == pytest.approx(want, 1e-5, 1e-6)


def in_turn(operations, classes):
    pairs = ((name, cls, k + j) for k, name in enumerate(operations) for j, cls in enumerate(classes))
    return pytest.mark.parametrize(("name", "cls"), [(name, cls) for name, cls, turn in pairs if turn % EVERY == 0])


OPERATIONS = {
    "conversions": lambda A, x: (A.tocsr(), A.tocsc(), A.tocoo(), A.tobsr(), A.todia(), A.tolil(), A.todok()),
    "copies": lambda A, x: (A.copy(), A.asformat("csc"), A.astype(complex), A.todense(), type(A)(A)),
    "from dense": lambda A, x: (type(A)(np.diag(x)), type(A)([[x[0], 0.0], [x[1], 1.0]])),
    "shapes": lambda A, x: (A.T, A.T.T, A.reshape(2, 8), A.reshape((8, 2), order="F")),
    "sums": lambda A, x: (A + A.T, A - FIXED, FIXED - A, -A, sum([A, A]), A + DENSE, DENSE - A, FIXED + x[:4]),
    "scaling": lambda A, x: (A * x[1], x[0] * A, A / x[3], 2 * A, FIXED * x[4], A.dot(x[0])),
    "entrywise": lambda A, x: (A.multiply(A.T), A.multiply(x[:4]), A.multiply(x[:4, None]), A / (3.0 + x[:4])),
    "broadcast": lambda A, x: (A.multiply(type(A)(x[None, :4])), type(A)(x[:4, None]).multiply(DENSE), A * A),
    "functions": lambda A, x: (A.power(2), A.tocsr().sin(), A.tocoo().expm1(), abs(A + 9 * FIXED.sign())),
    "complex": lambda A, x: ((A * 1j + A.T).conj(), (A * (2 + 1j)).imag, (A * (2 + 1j)).real, (A * 1j) @ (1j + x[:4])),
    "extremes": lambda A, x: (A.tocsr().max(), (A + ONES).tocoo().min(axis=0), A.maximum(0.1 * ONES)),
    "products": lambda A, x: (A @ x[:4], x[4:] @ A, A @ DENSE, DENSE @ A, A @ A, A @ FIXED, FIXED @ A, A.dot(x[:4])),
    "reductions": lambda A, x: (A.sum(), A.sum(0), A.sum(axis=1), A.mean(), A.mean(1), A.diagonal(), A.trace(2)),
    "numpy": lambda A, x: (np.sum(A), np.mean(A, axis=0), np.transpose(A), np.abs(A.tocsr() + 3 * ONES)),
    "triangles": lambda A, x: (sparse.tril(A), sparse.triu(A, 1), A.diagonal(-2)),
    "kron": lambda A, x: (sparse.kron(A, A), sparse.kron(np.eye(2), A, "csr"), sparse.kronsum(A, FIXED)),
    "blocks": lambda A, x: (sparse.bmat([[A, None], [FIXED, A.T]]), sparse.block_diag([A, x[:6].reshape(2, 3), x[0]])),
    "stacks": lambda A, x: (sparse.hstack([A, A]), sparse.vstack([FIXED, A, x[None, :4]], format="lil")),
    "norms": lambda A, x: (linalg.norm(A), linalg.norm(A + FIXED, axis=0), linalg.norm(A + 3 * ONES, 1)),
}


@in_turn(OPERATIONS, CLASSES)
def test_operation(name, cls):
    check(lambda x: flat(OPERATIONS[name](matrix(cls, x), x)), X)


@pytest.mark.parametrize("name", ["entrywise", "kron"])
def test_second_order(name):
    check(lambda x: flat(OPERATIONS[name](matrix(sparse.csr_array, x), x)), X, order=2)


CONSTRUCTIONS = {
    "duplicates": lambda x: (sparse.csc_matrix((x, (ROWS, COLUMNS))), sparse.bsr_array((list(x), (ROWS, COLUMNS)))),
    "compressed": lambda x: sparse.csr_array((x, COLUMNS, [0, 3, 3, 8]), copy=True) @ x[:4],
    "blocks": lambda x: sparse.bsr_array((x.reshape(2, 2, 2), [1, 0], [0, 1, 2])).T,
    "diags": lambda x: (sparse.diags([x[1:], x, 2.0], [-1, 0, 3], format="csr"), sparse.diags_array(x, offsets=1)),
    "constant diagonals": lambda x: sparse.diags([x[1], x[0]], [0, 1], shape=(3, 4)).tocsc(),
    "spdiags": lambda x: sparse.spdiags(x.reshape(2, 4), [0, -1], 4, 4).tocsr(),
    "vectors": lambda x: (sparse.coo_array(x) @ x, sparse.coo_array(x).sum(), sparse.coo_array(x) * x),
    "repeats keep their slopes": lambda x: (x[0] * sparse.coo_array((x, (ROWS, COLUMNS)))).T.data,
    "np.matrix": lambda x: (1.0 / (9.0 + (sums := matrix(sparse.csr_matrix, x).sum(1))), sums.A1, sums.T, sums.ravel()),
}


@pytest.mark.parametrize("name", CONSTRUCTIONS)
def test_construction(name):
    check(lambda x: flat(CONSTRUCTIONS[name](x)), X)


def test_single_precision():
    check(lambda x: (matrix(sparse.lil_array, x).tocsc() * x[0]) @ x[:4], X.astype(np.float32))


SELECTIONS = {
    "entries": lambda A: (A[0, 0], A[3, 1], A[1, 1], A[-1, -1], A[2, 2], A[[0, 3], [2, 1]]),
    "slices": lambda A: (A[1:, :3], A[[3], :], A[:, [1]], A[::-1, ::2], A[1:3], A[:, :]),
    "arrays": lambda A: (A[np.ix_([3, 0, 0], [1, 2])], A[[3, 1]][:, [1, 1]], A[np.arange(4) > 1, :]),
    "large": lambda A: (B := sparse.kron(sparse.eye(12), A, A.format))[2:, :][:, np.arange(47, 3, -1)] @ B[4:, 1:2],
}


@in_turn(SELECTIONS, INDEXABLE)
def test_subscript(name, cls):
    check(lambda x: flat(SELECTIONS[name](matrix(cls, x))), X)


def entry_by_entry(A, x):
    for k in range(8):
        A[ROWS[k], COLUMNS[k]] += x[k] * x[k - 1]
        A[k % 4, 3] -= x[k]
    A[0, 0] = 3.0
    A[3, 1] *= x[0]


def block_by_block(A, x):
    for k in range(3):
        A[np.ix_([k, k + 1], [k, k + 1])] += x[k] * np.array([[1.0, -1.0], [0.0, 2.0]])
    A[2:, :2] = sparse.csr_array(x[:4].reshape(2, 2))
    A[[0, 0], [3, 3]] = x[2:4]


def boundary_conditions(A, x):
    A[3, :] = 0
    A[:, [1]] = 0
    A[3, 3] = x[1]
    A[0:1, :] = x[4:]
    A[2:3, :] = x[4]


def diagonals(A, x):
    A.setdiag(A.diagonal() * x[:4] + x[4:])
    A.setdiag(x[1], 1)
    A.setdiag(1.0, -2)


def in_place(A, x):
    A *= 2.0
    A /= x[0]
    A += sparse.diags(x[:4])
    A.resize(3, 5)
    return A


ASSIGNMENTS = {each.__name__: each for each in (entry_by_entry, block_by_block, boundary_conditions)}
UPDATES = {each.__name__: each for each in (diagonals, in_place)}


def changed(change, A, x):
    result = change(A, x)
    return flat(A if result is None else result)


@in_turn(ASSIGNMENTS, INDEXABLE)
def test_assignment(name, cls):
    def f(x):
        starts = matrix(cls, x), cls((4, 4)), cls(DENSE), cls(sparse.csr_array((x * x, (ROWS, COLUMNS))).T)
        return flat(tuple([changed(ASSIGNMENTS[name], start, x) for start in starts]))

    check(f, X)


@in_turn(UPDATES, [cls for cls in CLASSES if "bsr" not in cls.__name__])
def test_update(name, cls):
    check(lambda x: changed(UPDATES[name], matrix(cls, x).copy(), x), X)


def test_assembly_to_second_order():
    check(lambda x: changed(block_by_block, sparse.lil_array((4, 4)), x) ** 2, X, order=2, twice_in_reverse=True)


def test_shared_memory_is_shared_by_the_slopes():
    def f(x):
        A = sparse.csr_array((x, (ROWS, COLUMNS)))
        transposed, data = A.T, A.data
        A[0, 0] = x[2] * x[3]
        data[1:] *= x[0]
        A *= x[5]
        return flat((transposed, data))

    check(f, X)


def test_duplicates_that_scipy_sums_in_passing():
    def f(x):
        A = sparse.csr_array((x * 1.0, COLUMNS.copy(), [0, 4, 8]))
        assert (A > 1).nnz and A.nnz < 8
        return flat((A, A.data))

    check(f, X)


def test_the_lists_of_a_lil_matrix():
    def f(x):
        A = sparse.csr_array((x, (ROWS, COLUMNS))).tolil()
        A.rows[2], A.data[2] = [2], [x[0] * A.data[3][0]]
        A[2, 2] += x[5]
        return flat(A)

    check(f, X)


def test_a_zero_without_a_slope_is_not_stored():
    def f(x):
        A = sparse.csr_array(np.where(DENSE > 0, np.outer(x[:4], x[4:]), 0.0))
        A.data = 1.0 / A.data
        return flat((A, sparse.find(A)[2], A.power(-1), abs(A).sqrt()))

    check(f, X + 0.1, order=2)


@pytest.mark.parametrize("use", [lambda A: A.data, lambda A: sparse.find(A)[2], lambda A: A])
def test_the_storage_is_refused_if_it_lacks_a_slope(use):
    def f(x):
        return use(sparse.diags(x).tocsr())

    for derivative in (tangentish.vjp, lambda f, x: tangentish.jvp(f, (x,), (x + 1,))):
        with pytest.raises(TangentishError, match=r"(?s)test_sparse.py:\d+.*dropped it"):
            derivative(f, X)


@pytest.mark.parametrize("cls", CLASSES[:7])
def test_a_sparse_argument_gets_a_gradient_with_its_pattern(cls):
    def f(parameters):
        return np.sum(np.sin(parameters[0].T @ X[:4]))

    A = cls(DENSE)
    (gradient,), stored = tangentish.grad(f)([A]), A.copy()
    assert type(gradient) is cls and gradient.nnz == A.nnz and (stored != A).nnz == 0
    full = tangentish.grad(f)([DENSE])[0]
    np.testing.assert_allclose(gradient.toarray() * (DENSE != 0), full * (DENSE != 0))
    assert tangentish.jvp(f, ([A],), ([A],))[1] == pytest.approx(np.sum(full * DENSE))
    (product,) = tangentish.hvp(f)([A], [A])
    np.testing.assert_allclose(product.toarray() * DENSE, tangentish.hvp(f)([DENSE], [DENSE])[0] * DENSE)


def test_an_argument_is_left_alone_and_a_tangent_must_have_its_pattern():
    def f(A):
        A.data *= 2.0
        A[0, 3] = A[1, 1]
        return A.power(2).sum() + tangentish.stop_gradient(A).sum()

    A = FIXED.copy()
    gradient = tangentish.grad(f, jit=True)(A)
    assert (A != FIXED).nnz == 0 and not np.shares_memory(gradient.indices, A.indices)
    assert gradient[1, 1] == pytest.approx(16 * DENSE[1, 1])
    with pytest.raises(TangentishError, match="not laid out like"):
        tangentish.jvp(f, (A,), (A.tocsc(),))
    with pytest.raises(TangentishError, match="too many axes"):
        tangentish.hessian(f)(A)


def test_a_sparse_result():
    check(lambda x: sparse.csr_array((x, (ROWS, COLUMNS))) * x[0], X)


def test_a_matrix_that_an_earlier_call_left_is_a_constant():
    kept = []

    def f(x):
        kept.append(sparse.diags(x).tocsr())
        return np.sum(kept[0] @ x)

    np.testing.assert_allclose(tangentish.grad(f)(X), 2 * X)
    np.testing.assert_allclose(tangentish.grad(f)(X + 1), X)


def test_constant_matrices_stay_in_the_static_form():
    def f(x):
        return np.sum(linalg.spsolve(ONES + sparse.eye_array(4), FIXED.T @ FIXED.dot(x)))

    derivative = tangentish.grad(f)
    tangentish.check_grad(f, X[:4])
    assert tangentish.explain(derivative, X[:4]) == []
