import numpy as np
from domains import number, real, sample
from tangentish_rules.numpy.diagonals import matrices_with_diagonal


def filled(a, value, wrap=False):
    a = a * a
    np.fill_diagonal(a, value, wrap)
    return a


SAMPLES = [
    sample(lambda v: (matrices_with_diagonal(v, 3, 4, 2), matrices_with_diagonal(v, 3, 2, -1)), number("n 2")),
    sample(lambda a: (np.diag(a), np.diag(a, 2), np.diag([a[0], 1.0], k=-1)), number("n")),
    sample(lambda a: [np.diag(a, k) for k in (0, 1, -2, 7)], number("n m")),
    sample(lambda a: (np.diagflat(a), np.diagflat(a, -1)), number()),
    sample(lambda a: (np.diagonal(a), a.diagonal(1, 2, 0), np.linalg.diagonal(a, offset=-1)), number("n m k")),
    sample(lambda a: (np.diagonal([a, a], 1, -1, 1), np.diag([a[0], a[0]], -1)), number("n m")),
    sample(lambda a: (np.trace(a), a.trace(1), np.trace(a, -1, 1, 0), np.trace(a, dtype=complex)), number("n m")),
    sample(lambda a: (np.trace(a), a.trace(1, -1, 0), np.linalg.trace(a, offset=-1)), number("n m k")),
    sample(lambda a: (np.tril(a), np.triu(a), np.tril(a[0], -1), np.triu(a[0], k=1)), number("k n m")),
    sample(lambda a: (np.tril(a), np.triu(a, 1)), number("n")),
    sample(lambda a, v: (filled(a, 0.0), filled(a, v[0]), filled(a, v), filled(a, [v[0], 1])), real("n m"), real("k")),
    sample(lambda a, v: (filled(a, v), filled(a, v, True)), number("7 2"), real("k")),
    sample(lambda a, v: filled(a, v), real("n n n"), real("n")),
]
