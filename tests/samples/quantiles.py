import numpy as np
from domains import between, number, positive, real, sample

METHODS = [
    *("inverted_cdf", "averaged_inverted_cdf", "closest_observation", "interpolated_inverted_cdf", "hazen", "weibull"),
    *("median_unbiased", "normal_unbiased", "lower", "higher", "midpoint", "nearest"),
]


def with_nan(a):
    return np.where(np.arange(a.size).reshape(a.shape) % 7 == 1, np.nan, a)


def weighted(a, w):
    whole = np.quantile(a, [0.3, 0.8], method="inverted_cdf", weights=w)
    return whole, np.percentile(a, 45, 0, method="inverted_cdf", weights=w[:, 0])


SAMPLES = [
    sample(lambda a: np.median(a), number()),
    sample(lambda a: (np.median(a, 1), np.median(a, (2, 0), keepdims=True)), real("n m k")),
    sample(lambda a, q: (np.quantile(a, q), np.percentile(a, 100 * q, -1)), real("n m"), between(0.05, 0.95, "")),
    sample(
        lambda a, q: (np.quantile(a, q, (0, 2), keepdims=True), np.quantile(a, [0, 1], 1)),
        real("n m k"),
        between(0.05, 0.95, "2 j"),
    ),
    sample(lambda a, q: [np.quantile(a, q, 1, method=each) for each in METHODS], real("n m"), between(0.05, 0.95, "3")),
    sample(lambda a: (np.nanmedian(with_nan(a), 1), np.nanpercentile(with_nan(a), [20, 70], 1)), real("n 4")),
    sample(
        lambda a, q: [np.nanquantile(with_nan(a), q, 1, method=each) for each in METHODS],
        real("n 4"),
        between(0.05, 0.95, ""),
    ),
    sample(weighted, real("n m"), positive("n m")),
]
