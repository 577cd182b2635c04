import numpy as np
from domains import booleans, integers, number, positive, real, sample
from tangentish_rules.numpy.cumulative import product_of_others, slopes_through_zeros


def with_nan(a):
    return np.where(np.arange(a.size).reshape(a.shape) % 5 == 1, np.nan, a)


def with_zeros(a):
    """Zeros that finite differences move, so that the slopes at them are checked."""
    return np.where(np.arange(a.size).reshape(a.shape) % 3 == 1, 0.0, a)


def about_own_mean(spread, a, mean):
    return spread(a, 1, mean=mean), spread(a, 0, keepdims=True, correction=1)


def running(a):
    if not hasattr(np, "cumulative_sum"):
        return a
    sums = np.cumulative_sum(a, axis=1, include_initial=True), np.cumulative_sum(a[0])
    return sums, np.cumulative_prod(a, axis=0), np.cumulative_prod(a[0], include_initial=True)


MASK = np.array([True, False, True, True])

SAMPLES = [
    sample(lambda s, a: (product_of_others(a, 0), slopes_through_zeros(s, a)), number("n 3"), number("n 3")),
    sample(lambda a: (np.cumsum(a), np.cumprod(a / 1.3), np.prod(a / 1.3)), number(), single=False),
    sample(lambda a: (a.cumsum(0), a.cumsum(1), np.cumsum(a, -1), np.cumsum(a, -3)), number("n m k")),
    sample(lambda a: (a.cumprod(0), a.cumprod(1), np.cumprod(a, -1)), number("n m k")),
    sample(lambda a: (a.cumprod(0), a.cumprod(-1), np.cumprod(a)), number("n 5").map(with_zeros)),
    sample(lambda a: (a.prod(0), a.prod((0, -1)), np.prod(a, 1, keepdims=True), a[:0].prod(0)), number("2 m k")),
    sample(lambda a: (a.prod(0), a.prod((2, 0)), a.prod(1), a[0, 0].prod(), a.prod()), number("2 m k").map(with_zeros)),
    sample(lambda a, m, s: np.prod(a, 0, where=m, initial=s), number("n m"), booleans("n m"), real("")),
    sample(lambda a, s: np.prod(a, 1, where=MASK, initial=s), real("n 4").map(with_zeros), real("")),
    sample(running, number("n m")),
    sample(lambda a: (np.var(a), np.std(a)), number()),
    sample(lambda a: (a.var(0), a.var((0, -1), ddof=1), np.var(a, 1, keepdims=True)), number("N m k")),
    sample(lambda a: (a.std(0), a.std((0, -1), ddof=1), np.std(a, 1, keepdims=True)), number("5 m k")),
    sample(lambda a: (np.var(a, 1, where=MASK), a.std(1, ddof=1, where=MASK)), number("n 4")),
    sample(lambda a, m: (about_own_mean(np.var, a, m), about_own_mean(np.std, a, m)), real("5 4"), real("5 1")),
    sample(lambda a: (np.nanvar(with_nan(a), 1), np.nanstd(with_nan(a), 1, ddof=1)), number("n 5")),
    sample(lambda a, m: (about_own_mean(np.nanvar, a, m), about_own_mean(np.nanstd, a, m)), real("5 4"), real("5 1")),
    sample(lambda a: (np.nansum(with_nan(a)), np.nanprod(with_nan(a), 0), np.nanmean(with_nan(a), 1)), number("n 3")),
    sample(lambda a, s: (np.nansum(a, 1, initial=s, where=MASK), np.nanprod(a, 0, initial=s)), real("n 4"), real("")),
    sample(lambda a: (np.nancumsum(with_nan(a), 1), np.nancumprod(with_nan(a), 0)), number("n m")),
    sample(lambda a: (np.ptp(a), np.ptp(a, 1, keepdims=True)), real("n m")),
    sample(lambda a: (np.average(a), np.average(a, 1, returned=True), np.average(a, returned=True)), number("n m")),
    sample(lambda a, w: (np.average(a, weights=w), np.average(a, 0, w, True)), number("n m"), positive("n m")),
    sample(lambda a, w: np.average(a, (2, 0), w, True, keepdims=True), real("n m k"), positive("k n")),
    sample(lambda w: np.average([1, 2, 4], weights=w), positive("3")),
    sample(lambda a: (np.cov(a), np.cov(a[0]), np.cov(a.T, rowvar=False, bias=True)), number("n M")),
    sample(lambda a, b: (np.cov(a, b, ddof=0), np.cov(a.T, b, False)), number("N M"), real("M")),
    sample(lambda a, w: np.cov(a, aweights=w), number("n 4"), positive("4")),
    sample(
        lambda a, f, w: (np.cov(a, fweights=f), np.cov(a, None, True, False, 2, f, w)),
        real("n 5"),
        integers(1, 4, "5"),
        positive("5"),
    ),
    sample(
        lambda a, b: (np.corrcoef(a), np.corrcoef(a[0], b), np.corrcoef(a.T, rowvar=False)), number("n 5"), real("5")
    ),
]
