import numpy as np
from domains import booleans, integers, number, real, sample


def stored(a, index, value):
    a = a * a
    a[index] = value
    return a


def scattered(a, index, value):
    a = a * a
    np.add.at(a, index, value)
    return a


def updated(a, index, value):
    a = a * a
    a[index] += value
    a[index] *= value
    a[index] -= 2.0 * value
    return a


SAMPLES = [
    sample(lambda a: (a[0], a[-1, 0], a[1:], a[::-1, None, ::2], a[..., 0], a[()]), number("n m")),
    sample(lambda a, i: (a[i], a[:, i], a[i, i], a[[0, -1, 0]], a[i, 1:]), number("3 3"), integers(-3, 3, "n m")),
    sample(lambda a, i: a[i], real("5 n"), integers(-5, 5, "40")),
    sample(lambda a, i: a[i], real("5 3 4"), integers(-5, 5, "40")),
    sample(lambda a, m: (a[m], a[m[:, 0]]), number("n m"), booleans("n m")),
    sample(
        lambda a, v: (stored(a, 0, v), stored(a, slice(1, None), v), stored(a, (0, 0), v[0])), real("n m"), real("m")
    ),
    sample(lambda a, i, v: stored(a, i, v), real("3 m"), integers(0, 3, "5"), real("5 m")),
    sample(lambda a, m, v: stored(a, m, v), real("n m"), booleans("n m"), real("")),
    sample(lambda a, i, v: scattered(a, i, v), real("3 m"), integers(0, 3, "5"), real("5 1")),
    sample(lambda a, i, v: (updated(a, i, v), updated(a, 1, v[0])), real("3 m"), integers(0, 3, "5"), real("5 m")),
    sample(lambda m, a, b: (np.where(m, a, b), np.where(m, a, 0.0)), booleans(), number(), number()),
    sample(lambda a, b: np.where(a, b, 2 * b), real(), real()),
]
