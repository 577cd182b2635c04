import numpy as np
from domains import number, positive, real, sample
from scipy import sparse
from scipy.sparse import linalg

DENSE = np.array([[2.0, 0.0, 1.0], [0.5, 3.0, 0.0], [0.0, -1.0, 4.0]])
WIDE, ROW = sparse.csr_array(DENSE[:2]), sparse.coo_array(DENSE[:1])
COMPLEX, OLD = sparse.csc_array(DENSE + 1j * DENSE.T), sparse.csr_matrix(DENSE)
LOWER, FACTORS = sparse.csr_array(np.tril(DENSE)), linalg.splu(COMPLEX)


def scattered(x):
    return sparse.coo_array((x, ([0, 2, 0], [1, 2, 1])), shape=(3, 3)).tocsr()


# The formats, and the dynamic rules for them, have tests of their own in test_sparse.py and test_sparse_solvers.py.
SAMPLES = [
    sample(lambda x: (WIDE @ x, x @ COMPLEX, COMPLEX.dot(x), ROW @ x, ROW.dot(x), OLD * x, x * OLD), number("3")),
    sample(lambda x: (WIDE @ x, x.T @ WIDE.T, COMPLEX @ x, x.T @ COMPLEX, ROW @ x, OLD * x), number("3 n")),
    sample(lambda b: (linalg.spsolve(COMPLEX, b), linalg.spsolve(OLD, b[:, 0])), number("3 n")),
    sample(lambda b: (linalg.spsolve_triangular(LOWER, b), FACTORS.solve(b), FACTORS.solve(b, "T")), real("3 n")),
    sample(lambda x, b: (scattered(x) @ scattered(x).T) @ b, number("3"), number("3 n")),
    sample(lambda x, b: linalg.spsolve(OLD + scattered(x), b), positive("3"), number("3")),
    sample(lambda x, b: linalg.expm_multiply(scattered(x), b), number("3"), real("3")),
]
