import numpy as np
from domains import number, positive, real, sample
from tangentish_rules.numpy.convolution import correlate_part
from tangentish_rules.numpy.interpolation import spread_to_knots

SAMPLES = [
    sample(
        lambda a: (np.diff(a), np.diff(a, 2, 0), np.diff(a, axis=1), np.diff(a, 0), np.diff(a[0, 0])), number("n m k")
    ),
    sample(
        lambda a, s, v: (np.diff(a, prepend=s, append=v), np.diff(a, 2, 0, 0.0, s)), real("n m"), real(""), real("n k")
    ),
    sample(lambda a, s, v: (np.ediff1d(a), np.ediff1d(a, s, v)), real("n m"), real(""), real("k")),
    sample(lambda a, h: (np.trapezoid(a), np.trapezoid(a, dx=h, axis=0)), number("n m"), real("")),
    sample(
        lambda a, x: (np.trapezoid(a, x), np.trapezoid(a.T, x[0], axis=0), np.trapezoid(a, x[0])),
        number("n m"),
        real("n m"),
    ),
    sample(lambda a, h: (np.gradient(a), np.gradient(a, h, axis=1), np.gradient(a[0], h)), number("N M"), positive("")),
    sample(
        lambda a, h, x: (np.gradient(a, h, np.cumsum(x)), np.gradient(a, h, np.cumsum(x), edge_order=2)),
        number("3 4"),
        positive(""),
        positive("4"),
    ),
    sample(lambda x: np.gradient([1, 4, 2], np.cumsum(x)), positive("3")),
    sample(lambda x, h, f: np.interp(x, np.cumsum(h) - 2.0, f), real(), positive("n"), number("n")),
    sample(lambda f: np.interp([-2.0, 0.0, 0.3, 1.0, 2.0, np.inf], [0, 0, 0.3, 0.3, 1, 1], f), real("6")),
    sample(lambda x, f: np.interp(x, [-1, 0, 1], (1 + 2j) * f), real(), real("3")),
    sample(lambda s, x: spread_to_knots(s, x, np.array([-1.0, 0.2, 1.0])), real("n"), real("n"), single=False),
    sample(lambda x, f, e: np.interp(x, [-1, 0, 1], f, e[0], e[1]), real("6"), number("3"), real("2")),
    sample(
        lambda x, k, f, p: np.interp(3 * x, k, f, period=p),
        real("5"),
        real("n").map(lambda k: 0.05 * k + 3.7 * np.arange(len(k))),
        number("n"),
        real("").map(lambda p: np.sign(p) * 3.0 + 0.01 * p),
        single=False,
    ),
    sample(lambda a, v: [np.convolve(a, v, mode) for mode in ("full", "same", "valid")], number("n"), number("m")),
    sample(lambda a, v: [np.correlate(a, v, mode) for mode in ("full", "same", "valid")], number("n"), number("m")),
    sample(
        lambda a, v: (
            np.convolve(a, v, "same"),
            np.correlate(a, v, "same"),
            np.correlate(v, a, "same"),
            np.convolve(a[0], v),
        ),
        number("5"),
        number("4"),
    ),
    sample(lambda p, k: [correlate_part(p, k, 1, length) for length in (3, 5)], number("4"), number("4")),
]
