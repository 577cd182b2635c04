import numpy as np
from domains import booleans, integers, number, positive, real, sample

EXTREMES = (np.maximum, np.minimum, np.fmax, np.fmin)


def at(ufunc, a, index, *values):
    a = a.copy()
    ufunc.at(a, index, *values)
    return a


SAMPLES = [
    sample(lambda a, b: (np.subtract.outer(a, b), np.multiply.outer(a, [1, 2])), number(), number("k")),
    sample(
        lambda a: (np.add.reduce(a), np.add.reduce(a, None), np.add.reduce(a, 1, keepdims=True), np.add.reduce([*a])),
        number("n m"),
    ),
    sample(lambda a, b, m: np.add.reduce(a, initial=b, where=m), real("n m"), real(""), booleans("m")),
    sample(lambda a: (np.multiply.reduce(a), np.subtract.reduce(a, 1), np.divide.reduce(a[0])), number("n m")),
    sample(lambda a: [(f.reduce(a), f.reduce(a, 1, keepdims=True, initial=0.1)) for f in EXTREMES], real("n m")),
    sample(
        lambda a: [(f.reduce(a), f.reduce(a, (0, 2), keepdims=True)) for f in (np.logaddexp, np.logaddexp2, np.hypot)],
        real("n m 2"),
    ),
    sample(lambda a, b, m: np.logaddexp.reduce(a, 1, initial=b, where=m), real("n m"), real(""), booleans("m")),
    sample(lambda a: a * np.logical_or.reduce(np.trunc(a)) * np.logical_and.accumulate(np.trunc(a)), real("n m")),
    sample(lambda a: [f.accumulate(a) for f in (np.add, np.multiply, np.subtract)], number("n m")),
    sample(lambda a: [(f.accumulate(a), f.accumulate(a, -1)) for f in (*EXTREMES, np.logaddexp)], real("n m")),
    sample(lambda a: np.maximum.accumulate(a[[0, 1, 0, 0, 2, 1, 0, 2, 0]]), real("3")),
    sample(lambda a, i: [f.reduceat(a, i, 1) for f in (np.add, np.multiply)], number("n 5"), integers(0, 5, "k")),
    sample(lambda a: [f.reduceat(a, [0, 3, 2, 4]) for f in (np.maximum, np.logaddexp)], real("6")),
    sample(
        lambda a, i, b: [at(f, a, i, b) for f in (np.subtract, np.multiply, np.divide, *EXTREMES)],
        real("3 m"),
        integers(-3, 3, "5"),
        real("5 m"),
    ),
    sample(
        lambda a, i, b: [at(f, a, (i, 0), b) for f in (np.subtract, np.multiply, np.maximum)],
        real("3 m"),
        integers(0, 3, "5"),
        real(""),
    ),
    sample(lambda a, i: (at(np.sqrt, a, i), at(np.negative, a, 1)), positive("3"), integers(0, 3, "5")),
]
