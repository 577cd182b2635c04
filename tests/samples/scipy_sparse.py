import numpy as np
from domains import number, real, sample
from scipy import sparse
from scipy.sparse import linalg

DENSE = np.array([[2.0, 0.0, 1.0], [0.5, 3.0, 0.0], [0.0, -1.0, 4.0]])
WIDE, ROW = sparse.csr_array(DENSE[:2]), sparse.coo_array(DENSE[:1])
COMPLEX, OLD = sparse.csc_array(DENSE + 1j * DENSE.T), sparse.csr_matrix(DENSE)
LOWER, FACTORS = sparse.csr_array(np.tril(DENSE)), linalg.splu(COMPLEX)

SAMPLES = [
    sample(lambda x: (WIDE @ x, x @ COMPLEX, COMPLEX.dot(x), ROW @ x, ROW.dot(x), OLD * x, x * OLD), number("3")),
    sample(lambda x: (WIDE @ x, x.T @ WIDE.T, COMPLEX @ x, x.T @ COMPLEX, ROW @ x, OLD * x), number("3 n")),
    sample(lambda b: (linalg.spsolve(COMPLEX, b), linalg.spsolve(OLD, b[:, 0])), number("3 n")),
    sample(lambda b: (linalg.spsolve_triangular(LOWER, b), FACTORS.solve(b), FACTORS.solve(b, "T")), real("3 n")),
]
