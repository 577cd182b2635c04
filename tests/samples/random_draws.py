import numpy as np
from domains import number, positive, real, sample


def on_each_stream(draw):
    """The draw, and the next one to show that the stream has moved as far, for each kind of generator."""
    np.random.seed(3)
    return [(draw(rng), rng.random()) for rng in (np.random.default_rng(1), np.random.RandomState(2), np.random)]


def located(rng, a, b):
    return [f(a, b) for f in (rng.normal, rng.lognormal, rng.laplace, rng.gumbel, rng.logistic)]


def scaled(rng, b):
    return [f(b) for f in (rng.exponential, rng.rayleigh, rng.weibull, rng.pareto, rng.power)], rng.gamma(2.0, b)


def by_rejection(rng, a):
    return a * (rng.beta(1, 2) + rng.chisquare(3) + rng.standard_gamma(2))


def covariance(b):
    return b @ b.T / 4 + np.diag([1.0, 5.0])


def shuffled(rng, a):
    rows, entries = a.copy(), list(a[0])
    rng.shuffle(rows)
    rng.shuffle(entries)
    return rows, entries, rng.permutation(a), rng.permutation(a[0])


def along_axes(a):
    rng = np.random.default_rng(0)
    return rng.permuted(a, axis=1), rng.permuted(a), rng.permutation(a, 1), rng.choice(a, 2, axis=1, shuffle=False)


SAMPLES = [
    sample(lambda a, b: on_each_stream(lambda rng: located(rng, a, b)), real(), positive()),
    sample(lambda b: on_each_stream(lambda rng: scaled(rng, b + 1)), positive()),
    sample(lambda a: on_each_stream(lambda rng: (rng.normal(a, size=(2, 3)), rng.uniform(a, 3, (2, 3)))), real("3")),
    sample(
        lambda a, b: on_each_stream(lambda rng: (rng.uniform(a, 3), rng.triangular(-3, a, b + 2))), real(), positive()
    ),
    sample(lambda a: on_each_stream(lambda rng: by_rejection(rng, a)), real()),
    sample(
        lambda a: on_each_stream(lambda rng: a * rng.poisson(a) + rng.choice(3, p=a / np.sum(a))),
        positive("3"),
        single=False,
    ),
    sample(
        lambda a, b: on_each_stream(lambda rng: rng.multivariate_normal(a, covariance(b), 3)),
        real("2"),
        positive("2 2"),
        single=False,
    ),
    sample(
        lambda a, b: [
            np.random.default_rng(0).multivariate_normal(a, covariance(b), method=m) for m in ("eigh", "cholesky")
        ],
        real("2"),
        positive("2 2"),
    ),
    sample(lambda a: on_each_stream(lambda rng: (rng.choice(a), rng.choice(a, 2, False))), number("N")),
    sample(lambda a: on_each_stream(lambda rng: shuffled(rng, a)), number("n m")),
    sample(along_axes, number("n m")),
]
