import numpy as np
import scipy
from domains import between, number, real, sample
from matrices import regular, shuffled
from scipy import linalg as la

from .decompositions import eigen, singular

RECENT = tuple(map(int, scipy.__version__.split(".")[:2])) >= (1, 17)


def hermitian(a):
    return a + np.conj(a).T


def real_diagonal(a):
    return a - np.diag(np.diag(a) - np.diag(a).real)


def bands(rows, main):
    """Dominated by a real diagonal in row `main`."""
    is_main = np.arange(rows)[:, None] == main
    return number(f"{rows} 5").map(lambda ab: np.where(is_main, 6.0 + ab.real, 0.5 * ab))


def alike(*arrays):
    common = np.result_type(*arrays)
    return [each.astype(common) for each in arrays]


def riccati(a, b, q, r):
    a, b, q, r = alike(0.1 * a, b, hermitian(q), hermitian(r))
    return la.solve_continuous_are(a, b, q, r), la.solve_discrete_are(a, b, q, r)


def null_projector(a):
    basis = la.null_space(a.real)
    return basis @ basis.T


SAMPLES = [
    sample(lambda a, b: (la.solve(a, b), la.solve(a, b[:, 0], overwrite_b=False)), shuffled(), number("n k")),
    sample(lambda a, v: la.solve(a, v, transposed=True), shuffled().map(lambda a: a.real), real("n")),
    sample(
        lambda a, v: [
            la.solve(real_diagonal(a), v, lower, assume_a=kind)
            for kind in ("sym", "her", "pos")
            for lower in (False, True)
        ],
        *(regular(), number("n")),
    ),
    sample(
        lambda a, b: (
            [la.solve_triangular(a, b, trans, lower=True) for trans in (0, "T", 2)],
            la.solve_triangular(a, b[:, 0], unit_diagonal=True, check_finite=False),
        ),
        *(regular(), number("n k")),
    ),
    sample(lambda a: (la.inv(a), la.det(a)), shuffled("N N")),
    sample(lambda a: (la.cholesky(a), la.cholesky(a, lower=True), la.cho_factor(a)[0]), regular()),
    sample(
        lambda a, b: (la.cho_solve(la.cho_factor(a), b), la.cho_solve(la.cho_factor(a, lower=True), b[:, 0])),
        *(regular(), number("n k")),
    ),
    sample(lambda a, b: [la.lu_solve(la.lu_factor(a), b, trans) for trans in range(3)], shuffled(), number("n k")),
    sample(
        lambda a: (la.lu(a), la.lu(a.T, permute_l=True), la.lu(a, p_indices=True), la.lu_factor(a)), shuffled("4 N")
    ),
    sample(
        lambda ab, b: (la.solve_banded((2, 1), ab, b), la.solve_banded((1, 1), ab[:3], b[:, 0])),
        *(bands(4, 1), number("5 k")),
    ),
    sample(
        lambda ab, b: (la.solveh_banded(ab, b, lower=True), la.solveh_banded(ab[1::-1], b[:, 0])),
        *(bands(3, 0), number("5 k")),
    ),
    sample(
        lambda ab, v: (
            la.cholesky_banded(ab, lower=True),
            la.cho_solve_banded((la.cholesky_banded(ab[::-1]), False), v),
            la.cho_solve_banded((ab, True), v),
        ),
        *(bands(3, 0), number("5")),
    ),
    sample(lambda a: (la.expm(a), la.expm(a[0])), number("b n n")),
    sample(lambda a, e: la.expm_frechet(*alike(a, e)), number("n n"), number("n n"), single=False),
    sample(lambda a: [f(0.1 * a) for f in (la.cosm, la.sinm, la.tanm, la.coshm, la.sinhm, la.tanhm)], number("n n")),
    sample(lambda a: (la.sqrtm(a), la.logm(a), la.fractional_matrix_power(a, 0.3)), regular(), single=False),
    sample(lambda a, b, q: la.solve_sylvester(*alike(a, b, q)), regular("m m"), regular(), number("m n")),
    sample(
        lambda a, q: (la.solve_continuous_lyapunov(*alike(a, q)), la.solve_discrete_lyapunov(*alike(0.1 * a, q))),
        *(regular(), number("n n")),
    ),
    sample(riccati, number("n n"), regular(), regular(), regular(), single=False),
    sample(lambda a: (la.norm(a), la.norm(a[0]), la.norm(a, 1), la.norm(a, 3, axis=1)), number("m n"), single=False),
    sample(lambda a: (eigen(*la.eigh(a)), la.eigvalsh(a, lower=False, subset_by_value=(0.0, 3.0))), regular()),
    sample(lambda a: eigen(*la.eigh(a, subset_by_index=[1, 1])), regular("N N").map(lambda a: a.real), single=False),
    sample(
        lambda a, b: [eigen(*la.eigh(a, np.eye(len(a)) + 0.01 * b, type=kind)) for kind in (1, 2, 3)],
        *(regular(), number("n n")),
    ),
    sample(lambda a: (eigen(*la.eig(a)), la.eigvals(a)), regular()),
    sample(lambda a: (singular(*la.svd(a)), la.svd(a, compute_uv=False), la.svdvals(a)), regular("m n")),
    sample(lambda a: (la.qr(a, mode="economic", pivoting=True), la.qr(a, mode="r"), la.qr(a.T)), regular("4 N")),
    sample(lambda a: (la.pinv(a), la.pinv(a, rtol=1e-5, return_rank=True)), shuffled("m n")),
    sample(lambda a: la.pinvh(a, lower=False), regular()),
    sample(lambda a, b: (la.lstsq(a, b), la.lstsq(a, b[:, 0])), shuffled("m n"), number("m k")),
    sample(lambda a: (null_projector(a), np.abs(la.orth(a.T)) ** 2), regular("2 3")),
    sample(lambda a: (la.polar(a), la.polar(a.T, "left")), shuffled("m n")),
    sample(lambda a, b: la.orthogonal_procrustes(a, b), regular("4 n"), regular("4 n")),
    sample(lambda a, v: la.block_diag(a, v, [[1, 2]], v[0]), number("m n"), number("k")),
    sample(
        lambda c, r: (la.toeplitz(c), la.toeplitz(c, r), la.hankel(c), la.hankel(c, r), la.circulant(c)),
        *(number("m"), number("n")),
    ),
    sample(
        lambda c, r, b: (la.solve_toeplitz((c + 9.0 * np.eye(len(c))[0], r), b), la.matmul_toeplitz(c, b)),
        *(number("n"), number("n"), number("n k")),
    ),
    sample(
        lambda v: (la.companion(v), la.leslie(v, v[1:]), la.convolution_matrix(v, 3, "same"), la.diagsvd(v, 5, len(v))),
        number("N"),
    ),
    sample(lambda v, a, b: (la.fiedler(v), la.khatri_rao(a, b)), between(0, 9, "N"), number("m k"), number("n k")),
]

if RECENT:
    SAMPLES += [
        sample(
            lambda a, v: [
                la.solve(a, v, assume_a=kind)
                for kind in ("diagonal", "tridiagonal", "banded", "lower triangular", "upper triangular")
            ],
            *(regular("4 4"), number("4")),
        ),
        sample(
            lambda a: [la.inv(real_diagonal(a), assume_a=kind) for kind in ("pos", "sym", "lower triangular")],
            regular(),
        ),
        sample(
            lambda a, v: (la.solve(a, v), la.solve(a, v, assume_a="pos"), la.solve_triangular(a, v), la.cholesky(a)),
            *(regular("b N N"), number("N")),
        ),
    ]
