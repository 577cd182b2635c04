"""Vectors enter through products that do not depend on their sign or phase."""

import numpy as np
from domains import number, sample
from matrices import regular, shuffled
from numpy import linalg as la
from tangentish_rules.numpy import least_squares


def eigen(w, v):
    return w, v * np.conj(v[..., :1, :])


def singular(u, s, vh):
    size = s.shape[-1]
    is_determined = not np.iscomplexobj(u) and max(u.shape[-1], vh.shape[-2]) == size + 1  # the vectors beyond those
    stop = size + 1 if is_determined else size
    rest, rows = u[..., size:stop], vh[..., size:stop, :]
    pairs = u[..., :size, None] * vh[..., None, :size, :]
    return s, pairs, rest @ np.conj(rest).mT, np.conj(rows).mT @ rows


def complete_qr(a):
    q, r = la.qr(a, "complete")
    rest = q[:, a.shape[1] :]
    return q[:, : a.shape[1]], r, rest @ np.conj(rest).T


def rotating(a):
    return 0.1 * a + np.array([[1.0, -2.0, 0.0], [2.0, 1.0, 0.0], [0.0, 0.0, 4.0]])


SAMPLES = [
    sample(lambda a: (eigen(*la.eigh(a)), eigen(*la.eigh(a[0], "U"))), regular("b n n")),
    sample(lambda a: (la.eigvalsh(a), la.eigvalsh(a[0], UPLO="U")), regular("b n n")),
    sample(lambda a: (eigen(*la.eig(a)), la.eigvals(a[0])), regular("b n n")),
    sample(lambda a: eigen(*la.eig(a)), number("3 3").map(rotating), single=False),
    sample(lambda a: (la.svdvals(a), la.svd(a, compute_uv=False)), regular("b m n")),
    sample(lambda a: (singular(*la.svd(a, full_matrices=False)), singular(*la.svd(a))), regular("b m n")),
    sample(lambda a: (singular(*la.svd(a)), singular(*la.svd(a.T))), regular("4 2")),
    sample(lambda a: (singular(*la.svd(a, hermitian=True)), la.svd(a, True, False, True)), regular()),
    sample(lambda a: (la.qr(a), la.qr(a.mT), la.qr(a[0], mode="r")), regular("b m n")),
    sample(lambda a: (complete_qr(a), complete_qr(a.T)), regular("4 2")),
    sample(lambda a: (la.pinv(a), la.pinv(a[0].T, rtol=1e-5)), shuffled("b m n")),
    sample(lambda a: la.pinv(a, hermitian=True), regular()),
    sample(
        lambda a, b, v: (la.pinv(a @ b, 1e-9), la.lstsq(a @ b, v, 1e-9)[0], least_squares.pinv_of_rank(a @ b, 2)),
        *(regular("4 2"), regular("2 3"), number("4")),
        single=False,
    ),
    sample(lambda a, v, b: (la.lstsq(a, v), la.lstsq(a, b)), shuffled("m n"), number("m"), number("m k")),
    sample(lambda a, v: (la.lstsq(a, v), la.lstsq(a.T, v[:2])), shuffled("4 2"), number("4")),
]
