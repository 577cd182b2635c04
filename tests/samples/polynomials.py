import numpy as np
from domains import number, positive, real, sample
from numpy.polynomial import chebyshev, hermite, hermite_e, laguerre, legendre, polynomial

BASES = {"poly": polynomial, "cheb": chebyshev, "leg": legendre, "herm": hermite, "herme": hermite_e, "lag": laguerre}


def in_each_basis(operation, *args, **options):
    return [getattr(module, basis + operation)(*args, **options) for basis, module in BASES.items()]


def spread(x):
    return 0.1 * x + np.linspace(-1.0, 1.0, len(x))


def well_separated(p):
    return 0.1 * p + np.array([2.0, -3.0, 1.0, 5.0])


def fitted(x, y, w):
    return np.polyfit(x, y, 2, w=w, cov=True), np.polyfit(x, y[:, 0], 1, cov="unscaled"), np.polyfit(x, y, 1, full=True)


SAMPLES = [
    sample(
        lambda p, x: (np.polyval(p, x), np.polyval([1, -2, 3], x), np.polyval([p[0], 2.0], 3)), number("n"), number()
    ),
    sample(lambda x: (np.vander(x), np.vander(x, 3, increasing=True), np.vander(x, 0)), number("n")),
    sample(
        lambda p, q: (np.polyadd(p, q), np.polysub(p, q), np.polymul(p, q), np.polymul([0, 2], p[0])),
        number("n"),
        number("m"),
    ),
    sample(lambda p, q: np.polydiv(p, q), number("n"), positive("m"), single=False),
    sample(
        lambda p, k: (np.polyder(p), np.polyder(p, 2), np.polyint(p), np.polyint(p, 2, k), np.polyint(p, 2, k[0])),
        number("n"),
        real("2"),
    ),
    sample(lambda z: np.poly(z), number("n")),
    sample(lambda a: np.poly(a), real("3 3").map(lambda a: a + np.diag([0.0, 9.0, 18.0]))),
    sample(lambda p: np.sort(np.roots(p) * (1 + 0.3j)), number("4").map(well_separated)),
    sample(lambda x, y: np.polyfit(x, y, 2), number("5").map(spread), number("5")),
    sample(fitted, real("5").map(spread), real("5 n"), positive("5"), single=False),
    sample(lambda x, c: in_each_basis("val", x, c), number(), number("n")),
    sample(lambda x, c: (in_each_basis("val", x, c), in_each_basis("val", x, c, False)), real("m"), real("n m")),
    sample(lambda x: in_each_basis("vander", x, 3), number()),
    sample(lambda c, s: (in_each_basis("der", c, 2), in_each_basis("der", c, 1, s, 1)), number("n M"), real("")),
    sample(
        lambda c, s: (in_each_basis("int", c), in_each_basis("int", c, 2, [s[0]], s[1], s[2], -1)),
        real("n m"),
        real("3"),
    ),
    sample(
        lambda x, y, w: (in_each_basis("fit", x, y, 2), in_each_basis("fit", x, y, [2, 0], None, True, w)),
        real("5").map(spread),
        real("5"),
        positive("5"),
        single=False,
    ),
    sample(lambda x, c: [in_each_basis(each, x[0], x[1], c) for each in ("val2d", "grid2d")], real("2 k"), real("2 m")),
    sample(lambda x, c: [in_each_basis(each, *x, c) for each in ("val3d", "grid3d")], real("3 k"), real("2 2 m")),
    sample(
        lambda x: (in_each_basis("vander2d", *x[:2], [1, 2]), in_each_basis("vander3d", *x, [1, 0, 1])), real("3 k")
    ),
    sample(lambda p, x: (np.poly1d(p)(x), np.poly1d(p, True).deriv()(x)), real("n"), real()),
    sample(lambda p, q: (polynomial.Polynomial(p) * polynomial.Polynomial(q))(0.7), real("n"), real("m")),
    sample(lambda p, q: (in_each_basis("add", p, q), in_each_basis("sub", p, q)), number("n"), real("m")),
    sample(lambda p, q: polynomial.polymul(p, q), number("n"), real("m")),
    sample(lambda x, r: polynomial.polyvalfromroots(x, r), number(), number("n m")),
]
