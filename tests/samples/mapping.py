import numpy as np
from domains import number, real, sample


def kinked(x, slope=1.0):
    return x * x if x > 0 else slope * x


def closing_over(a, b):
    @np.vectorize(otypes=[float])
    def scaled(x):
        return x * b

    return scaled(a), scaled([1, 2]), np.vectorize(lambda x: x * b, cache=True)(a)


vectorized = np.vectorize(kinked)
two_results = np.vectorize(lambda x, y: (x * y, x - y))
polynomial = np.vectorize(lambda p, x: p[0] + p[1] * x, excluded={0, "p"})
by_rows = np.vectorize(lambda row, scale: (row * scale, row @ row), signature="(n),()->(n),()")

SAMPLES = [
    sample(lambda a: [np.apply_along_axis(lambda v: v @ v, axis, a) for axis in (0, -1)], number("n m")),
    sample(lambda a: np.apply_along_axis(lambda v: v[:, None] * v[:2], 1, a), real("2 m k")),
    sample(lambda a, b: np.apply_along_axis(lambda v, s, t: v * s + t, 0, a, b, t=b), real("n"), real("")),
    sample(lambda a: (np.apply_over_axes(np.sum, a, [0, -1]), np.apply_over_axes(np.flip, a, 1)), number("n m k")),
    sample(lambda a, b: (vectorized(a), vectorized(a, slope=b), two_results(a, b)), real(), real(), single=False),
    sample(lambda a: vectorized(a), real("n")),
    sample(lambda p, x: (polynomial(p, x), polynomial(p=p, x=x)), number("2"), number("n")),
    sample(lambda a, b: by_rows(a, b), number("n m"), real("k 1")),
    sample(closing_over, real("n"), real("")),
]
