import numpy as np
from domains import number, positive, real, sample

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
]
