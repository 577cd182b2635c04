import numpy as np
from domains import booleans, integers, number, sample
from tangentish_rules.numpy.einsum import contract_to

SAMPLES = [
    sample(lambda v, w, a: (np.dot(v, w), a.dot(v), np.dot(v, a.T), a.dot(a.T)), *map(number, ["n", "n", "m n"])),
    sample(lambda a, b, v: (np.dot(a, b), np.dot(v, b), np.dot(a, v)), *map(number, ["b m n", "c n k", "n"])),
    sample(
        lambda s, a: (np.dot(s, a), a.dot(s), np.inner(s, a), np.kron(s, a)), number(""), number("m n"), single=False
    ),
    sample(lambda v: (np.dot([1.0, 2.0], v), np.dot([v[0], 2.0], [3, 4])), number("2")),
    sample(lambda a, b, v: (np.inner(a, b), np.inner(v, b), np.inner(v, v)), *map(number, ["m n", "b k n", "n"])),
    sample(lambda a, b: (np.vdot(a, b), np.vdot(a[0], b[:, 0])), number("m n"), number("n m")),
    sample(lambda v, w, a: (np.outer(v, w), np.linalg.outer(v, v), np.outer(a, w)), *map(number, ["m", "n", "k m"])),
    sample(lambda a, b: np.linalg.matmul(a, b), number("m n"), number("n k")),
    sample(lambda a, v: (np.vecdot(a, v), np.linalg.vecdot(v, a), np.vecdot(v, v)), number("m n"), number("n")),
    sample(lambda a, b: (np.vecdot(a, b, axis=0), np.linalg.vecdot(b, a, axis=0)), number("n k"), number("n m k")),
    sample(
        lambda a, b: (np.tensordot(a, b, ([2, 0], [0, -1])), np.tensordot(a, b, 1), np.tensordot(b, a, (2, 0))),
        *map(number, ["i j k", "k l i"]),
    ),
    sample(lambda a, b: (np.tensordot(a, b), np.linalg.tensordot(a, b, axes=0)), number("m n"), number("m n")),
    sample(lambda a, b, v: (np.kron(a, b), np.kron(v, a), np.kron(b, v)), *map(number, ["m n", "k l", "j"])),
    sample(lambda a, v, w: (np.cross(v, w), np.cross(a, v), np.linalg.cross(w, a)), *map(number, ["n 3", "3", "3"])),
    sample(
        lambda a, b: (np.cross(a, b, axisa=0, axisc=0), np.cross(a, b.T, axis=0), np.linalg.cross(a, b.T, axis=0)),
        *map(number, ["3 n", "n 3"]),
    ),
    sample(
        lambda a, b, v: (np.linalg.multi_dot([a, b, a]), np.linalg.multi_dot((v, b, a, v))),
        *map(number, ["m n", "n m", "n"]),
    ),
    sample(lambda a, b: np.einsum("bqd,bkd->bqk", a, b), number("b q d"), number("b k d")),
    sample(
        lambda a, b: (np.einsum("iij,jk->ik", a, b), np.einsum("abc,cd->b", a, b), np.einsum("kj, ja", a[0], b)),
        *map(number, ["n n m", "m k"]),
    ),
    sample(
        lambda a: [np.einsum(each, a) for each in ["iji", "iji->ji", "kji", "ijk->", "i...i", "...j->j..."]],
        number("n m n"),
    ),
    sample(lambda a, b: np.einsum("...ij,...j->...i", a, b, optimize=True), number("c 1 m n"), number("b n")),
    sample(lambda a, b: (np.einsum("ij,ij->", a, b), np.einsum("ij,ij->j", a, b)), number("m 1"), number("1 n")),
    sample(lambda v, a, s: np.einsum("i,j,ij,->", v, v, a, s), number("n"), number("n n"), number(""), single=False),
    sample(lambda a, b: (np.einsum(a, [0, 1], b, [1, ...]), np.einsum(a, [0, 1], [1])), number("m n"), number("n k")),
    sample(lambda p, v: np.einsum("ij,jk,kl,l->i", p, p, p, v), booleans("n n"), number("n")),
    sample(lambda i, v: np.einsum("ij,k->k", i, v, dtype=complex), integers(0, 127, "m n", np.int8), number("k")),
    sample(lambda a, b: np.einsum("ibj,jbk->kbi", a, b), number("12 3 11"), number("11 3 13")),
    sample(lambda a, b: contract_to("ij,jk->ik", a, b, (1, 3)), number("m n"), number("n 1")),
]

if hasattr(np, "matvec"):
    SAMPLES += [
        sample(lambda a, v: (np.matvec(a, v), np.matvec(a, v[0])), number("b m n"), number("b n")),
        sample(lambda v, a: (np.vecmat(v, a), np.vecmat(v[0], a)), number("b m"), number("b m n")),
    ]
