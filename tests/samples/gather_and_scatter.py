import numpy as np
from domains import booleans, integers, number, positive, real, sample
from tangentish_rules.numpy.gather import add_at_flat


def after(write, a, *args, **options):
    a = a * a
    write(a, *args, **options)
    return a


def flat_writes(a, v):
    a = a * a
    a.flat[0] = v[0]
    a.flat[:: a.shape[1] + 1] += v[1]
    a.T.flat[[1, -1, 1]] = v
    b = np.zeros_like(a)
    b.flat = v
    return a, b


def enumerated(a):
    total = 0.0
    for (row, column), value in np.ndenumerate(a):
        total = total + (row + 2 * column) * value**2
    return total


SAMPLES = [
    sample(lambda a, i: (np.take(a, i), a.take(i, 0), a.take(i, 1), a.take(i, -1)), number("3 3 4"), integers(-3, 3)),
    sample(lambda a, i: (a.take(i, mode="wrap"), a.T.take(i, 1, mode="clip")), real("n m"), integers(-9, 9, "k")),
    sample(lambda a: (np.take(a, [0, 0, -1]), np.take(a, 0), np.take(a, [False])), real()),
    sample(
        lambda a, i: (np.take_along_axis(a, i, 1), np.take_along_axis(a[:1], i, -2)),
        number("n 3 m"),
        integers(-3, 3, "n k 1"),
    ),
    sample(
        lambda a, i: (np.take_along_axis(a, i, None), np.take_along_axis(a[0], i, 0)), real("n 3"), integers(-3, 3, "k")
    ),
    sample(lambda a, m: (np.compress(m, a, 0), a.compress(m), np.extract(a > 0, a)), real("n m"), booleans("n")),
    sample(
        lambda i, a, b: (np.choose(i, [a, b, 2.0], mode="wrap"), np.choose(i, [a], mode="clip")),
        integers(-4, 4),
        number(),
        real(),
    ),
    sample(lambda i, a: i.choose(a), integers(0, 3, "n"), real("3 n")),
    sample(lambda a: (a.flat[0], a.flat[::2], a.T.flat[[0, -1, 0]], a.flat.copy(), sum(a.flat)), number("n m")),
    sample(flat_writes, real("N M"), real("3")),
    sample(enumerated, real("n m")),
    sample(lambda a, b: np.ix_(a, [True, False], b), real("n"), real("m")),
    sample(
        lambda a, i, v: (after(np.put, a, i, v), after(np.ndarray.put, a, 3 * i, v, "clip")),
        real("N 2"),
        integers(-4, 4, "5"),
        real(),
    ),
    sample(lambda a, i, v: after(np.put_along_axis, a, i, v, 1), real("n 3"), integers(-3, 3, "n k"), real("k")),
    sample(lambda a, i, v: after(np.put_along_axis, a.copy(), i, v, None), real("n 3"), integers(-3, 3, "k"), real("")),
    sample(
        lambda a, m, v: (after(np.place, a, m, v), after(np.putmask, a, m, v)), real("n m"), booleans("n m"), real("k")
    ),
    sample(
        lambda a, m, v: (after(np.copyto, a, v), after(np.copyto, a, v, where=m)),
        real("n m"),
        booleans("n m"),
        real("m"),
    ),
    sample(
        lambda i, w: (np.bincount(i, w), np.bincount(i > 1, weights=w, minlength=4)), integers(0, 4, "6"), real("6")
    ),
    sample(
        lambda a, w: (np.histogram(a, 3, weights=w), np.histogram(a, 3, density=True)),
        real("n 3"),
        number("n 3"),
        single=False,
    ),
    sample(
        lambda a, w, r: np.histogram(a, 2, (-r, r), True, w),
        real("9").map(lambda a: a / 3),
        positive("9"),
        positive(""),
    ),
    sample(lambda a, w, e: np.histogram(a, np.cumsum(e) - 2.0, weights=w), real("6"), real("6"), positive("4")),
    sample(lambda a: np.histogram_bin_edges(a, "sturges"), real("6")),
    sample(lambda a, w: np.histogram2d(a[0], a[1], (2, 3), None, True, w), real("2 6"), positive("6"), single=False),
    sample(lambda a, w: np.histogram2d(a[0], a[1], [-1.0, 0.0, 1.5], weights=w), real("2 6"), real("6")),
    sample(
        lambda a, w: np.histogramdd(a, [2, [-1, 0, 3], 1], [(-1, 1), None, None], weights=w), real("6 3"), real("6")
    ),
    sample(lambda a, i, v: after(add_at_flat, a, i, v), number("N 2"), integers(-4, 4, "5"), real("5")),
]
