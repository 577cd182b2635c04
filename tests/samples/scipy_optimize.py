import numpy as np
from domains import between, sample
from scipy import optimize as so


def cubic(x, a):
    return x**3 + x - a


def coupled(x, a):
    return np.array([x[0] ** 3 + x[0] - a, x[1] + np.sin(x[0]) * a])


def contraction(x, a):
    return 0.3 * a * np.cos(x)


LEVEL = between(0.5, 1.5, "")
CLOSELY = {"xtol": 1e-15}

SAMPLES = [
    sample(
        lambda a: (so.brentq(cubic, 0, 2, (a,), **CLOSELY), so.brenth(cubic, 0, 2, (a,), **CLOSELY)),
        LEVEL,
        single=False,
    ),
    sample(
        lambda a: (so.ridder(cubic, 0, 2, (a,), **CLOSELY), so.bisect(cubic, 0, 2, (a,), **CLOSELY)),
        LEVEL,
        single=False,
    ),
    sample(
        lambda a: (so.toms748(cubic, 0, 2, (a,), **CLOSELY), so.newton(cubic, 1.0, args=(a,), tol=1e-14)),
        LEVEL,
        single=False,
    ),
    sample(lambda a: so.root_scalar(cubic, (a,), bracket=(0, 2), **CLOSELY).root, LEVEL, single=False),
    sample(lambda a: so.fsolve(coupled, np.ones(2), (a,), xtol=1e-13), LEVEL, single=False),
    sample(lambda a: so.root(coupled, np.ones(2), (a,), tol=1e-13).x, LEVEL, single=False),
    sample(lambda a: so.fixed_point(contraction, np.ones(1), (a,), xtol=1e-13), LEVEL, single=False),
    sample(
        lambda a: so.nnls(np.array([[1.0, a], [a, -2.0], [0.5, 1.0]]), np.array([1.0, 2.0, -a])), LEVEL, single=False
    ),
]
