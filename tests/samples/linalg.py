import numpy as np
from domains import number, sample
from matrices import regular, shuffled
from numpy import linalg as la
from tangentish_rules.numpy import cumulative, determinants, hermitian, solving, spectral, ties

VECTOR_ORDERS = [None, 0, 1, 2, 3, 0.5, -1, np.inf, -np.inf]
MATRIX_ORDERS = [None, "fro", 1, -1, np.inf, -np.inf]

SAMPLES = [
    sample(lambda a, v, b: (la.solve(a, v), la.solve(a, b)), shuffled(), number("n"), number("n k")),
    sample(lambda a, v, b: (la.solve(a, v), la.solve(a, b)), shuffled("b n n"), number("n"), number("c 1 n k")),
    sample(lambda a: (la.inv(a), la.inv(a[0])), shuffled("b n n")),
    sample(lambda a: (la.det(a), la.det(a[0]), la.det(a[0, :2, :2])), shuffled("b N N")),
    sample(lambda a, b: la.det(a @ b), number("4 3"), number("3 4"), single=False),
    sample(lambda a: (la.slogdet(a), la.slogdet(a[0]).logabsdet), shuffled("b n n")),
    sample(lambda a: (la.cholesky(a), la.cholesky(a[0], upper=True)), regular("b n n")),
    sample(lambda a: (la.cholesky(a), la.cholesky(a[0], upper=True)), regular("2 100 100")),
    sample(lambda a: [la.matrix_power(a / 4, n) for n in (0, 1, 2, 5, -3)], regular("b n n")),
    sample(
        lambda a, b: (la.tensorsolve(a.reshape(2, 3, 6), b), la.tensorsolve(a.reshape(6, 2, 3), b, axes=(0,))),
        *(regular("6 6"), number("2 3")),
    ),
    sample(lambda a: (la.tensorinv(a.reshape(2, 3, 6)), la.tensorinv(a.reshape(6, 3, 2), 1)), regular("6 6")),
    sample(lambda x: (la.norm(x), la.norm(x, keepdims=True), la.vector_norm(x)), number()),
    sample(lambda v: [la.norm(v, ord) for ord in VECTOR_ORDERS], number("n")),
    sample(lambda a: [la.norm(a, ord, axis=0) for ord in VECTOR_ORDERS], number("m n")),
    sample(lambda a: [la.vector_norm(a, axis=(2, 0), ord=ord, keepdims=True) for ord in (1, 2, 3)], number("m n k")),
    sample(lambda a: [(la.norm(a, ord, (2, 0)), la.norm(a[0], ord)) for ord in MATRIX_ORDERS], number("m n k")),
    sample(lambda a: [(la.matrix_norm(a, ord=ord), la.norm(a[0], ord)) for ord in (2, -2, "nuc")], regular("b m n")),
    sample(lambda a: [la.cond(a, p) for p in (None, -2, 1, "fro")], regular("b n n")),
    # What the templates call.
    sample(lambda a: (hermitian.mirror_triangle(a), hermitian.fold_triangle(a, False, False)), number("b n n")),
    sample(lambda a, b: solving.cholesky_adjoint(np.tril(a), b), regular(), number("n n")),
    sample(lambda a: (determinants.cofactors(a, la.det(a)), determinants.scaled_inverse(a[0, 0], a)), regular()),
    # What the tangents call, and so meets a derivative only at second order.
    sample(lambda a, da: solving.change_of_root(np.tril(a), da), regular(), number("n n")),
    sample(lambda v: ties.undetermined_where(v, False), number("n")),
    sample(lambda v, w: spectral.as_far_as_used(v, w), number("n n"), number("n")),
    sample(lambda a, da: cumulative.changes_through_zeros(a, da), number("n m"), number("n m")),
]
