import numpy as np
from domains import between, integers, positive, real, sample
from scipy import stats

unit = between(0.1, 0.9)
DENSITIES = ("logpdf", "pdf")
TAILS = (*DENSITIES, "cdf", "sf", "logcdf", "logsf")
QUANTILES = (*TAILS, "ppf", "isf")
MOMENTS = (*QUANTILES, "mean", "var", "std")
EVERYTHING = (*MOMENTS, "entropy")
COUNTS = ("logpmf", "pmf", "cdf", "sf", "logcdf", "logsf")
shape = between(1.5, 3.0)

# Each distribution, its methods that have a rule, and its shape parameters.
CONTINUOUS = [
    *((each, EVERYTHING) for each in (stats.norm, stats.laplace, stats.logistic, stats.uniform, stats.expon)),
    *((each, EVERYTHING, shape) for each in (stats.gamma, stats.lognorm)),
    *((each, MOMENTS, shape) for each in (stats.chi2, stats.weibull_min)),
    *((each, QUANTILES) for each in (stats.gumbel_r, stats.gumbel_l, stats.rayleigh, stats.halfnorm)),
    *((each, QUANTILES, shape) for each in (stats.t, stats.invgamma, stats.fisk, stats.pareto)),
    *((each, QUANTILES, between(-0.3, 0.3)) for each in (stats.genextreme, stats.genpareto)),
    *((each, TAILS, shape) for each in (stats.chi, stats.lomax, stats.gompertz)),
    *((each, DENSITIES, shape) for each in (stats.skewnorm, stats.gennorm, stats.vonmises, stats.invgauss)),
    (stats.cauchy, (*QUANTILES, "entropy")),
    (stats.halfcauchy, TAILS),
    (stats.beta, MOMENTS, shape, shape),
    (stats.f, TAILS, shape, shape),
    (stats.truncnorm, TAILS, between(-1.0, 0.05), shape),
]
DISCRETE = [
    (stats.poisson, COUNTS, positive()),
    (stats.geom, COUNTS, unit),
    (stats.binom, COUNTS, integers(4, 7), unit),
    (stats.nbinom, COUNTS, positive(), unit),
    (stats.betabinom, COUNTS[:2], integers(4, 7), positive(), positive()),
]
NORMAL, GAMMA = stats.norm(1.0, 2.0), stats.gamma(2.0, scale=0.5)
NORMAL_2D = stats.multivariate_normal([1.0, 0.0], [[2.0, 0.5], [0.5, 1.0]])


def continuous(distribution, names, *shapes):
    at_point = [getattr(distribution, name) for name in names if name in TAILS]
    at_level = [getattr(distribution, name) for name in names if name in ("ppf", "isf")]
    of_parameters = [getattr(distribution, name) for name in names if name not in QUANTILES]
    start = 1.0 if distribution is stats.pareto else 0.0

    def methods(q, *parameters):
        x = parameters[-2] + parameters[-1] * (start + q)
        return (
            [method(x, *parameters) for method in at_point],
            [method(q, *parameters) for method in at_level],
            [method(*parameters) for method in of_parameters],
            distribution(*parameters).logpdf(x),
        )

    # SciPy returns float64, but for float32 input computes to single precision.
    return sample(methods, unit, *shapes, real(), positive(), single=False)


def discrete(distribution, names, *shapes, low=1, high=4):
    at_count = [getattr(distribution, name) for name in names]

    def methods(k, *parameters):
        return [method(k, *parameters) for method in at_count], distribution(*parameters).logpmf(k)

    return sample(methods, integers(low, high), *shapes, single=False)


def draws(loc, scale):
    return [
        distribution.rvs(*[0.5 + place for place in range(len(shapes))], loc, scale, size=3, random_state=0)
        for distribution, _, *shapes in CONTINUOUS
        if distribution is not stats.vonmises
    ]


def covariance(a):
    return a @ a.T + np.eye(len(a))


def multivariate(x, mean, cov):
    normal, frozen = stats.multivariate_normal, stats.multivariate_normal(mean, cov)
    return (
        (normal.logpdf(x, mean, cov), normal.pdf(x[0], mean, cov=cov[0, 0]), normal.logpdf(x, mean, np.diag(cov))),
        (normal.entropy(mean, cov), frozen.logpdf(x), frozen.pdf(x), frozen.entropy()),
        (stats.multivariate_t.logpdf(x, mean, cov, cov[0, 0]), stats.multivariate_t.pdf(x, mean, cov, df=3)),
    )


def frozen(x, q):
    return (
        (
            NORMAL.logpdf(x),
            NORMAL.pdf(x),
            NORMAL.ppf(q),
            NORMAL.isf(q),
            NORMAL_2D.logpdf([x, q]),
            NORMAL_2D.pdf([x, q]),
        ),
        (GAMMA.cdf(x), GAMMA.logcdf(x), GAMMA.sf(x), GAMMA.logsf(x), stats.norm(loc=x, scale=q).interval(0.9)),
    )


SAMPLES = [
    *(continuous(*row) for row in CONTINUOUS),
    *(discrete(*row) for row in DISCRETE),
    discrete(stats.bernoulli, COUNTS[:5], unit, low=0, high=2),
    sample(lambda p: stats.bernoulli.logsf(0, p), unit, single=False),
    sample(
        lambda x, s: (stats.norm.logpdf(x), stats.norm.cdf(1.0, scale=s), stats.t.logpdf(x, df=3)), real(), positive()
    ),
    sample(draws, real(""), positive("")),
    sample(frozen, positive(""), between(0.1, 0.9, "")),
    sample(multivariate, real("k n"), real("n"), real("n n").map(covariance), single=False),
    sample(
        lambda x, a: (stats.dirichlet.logpdf(x, a), stats.dirichlet.pdf(x, a)), between(0.1, 0.4, "2 n"), positive("3")
    ),
    sample(
        lambda a: (stats.zscore(a), stats.zscore(a, None, 1), stats.zmap(a[0], a), stats.gzscore(a**2)), real("5 m")
    ),
    sample(lambda a: (stats.skew(a), stats.skew(a, None, False), stats.kurtosis(a, keepdims=True)), real("5 m")),
    sample(lambda a: (stats.kurtosis(a, 0, False, False), stats.sem(a), stats.variation(a + 3, ddof=1)), real("5 m")),
    sample(lambda a: (stats.moment(a, 3), stats.moment(a, [1, 2], center=0.5), stats.trim_mean(a, 0.2)), real("5 m")),
    sample(
        lambda a, w: (stats.gmean(a, 1, weights=w), stats.hmean(a), stats.pmean(a, 3)), positive("n m"), positive("m")
    ),
    sample(lambda p, q: (stats.entropy(p), stats.entropy(p, q, 2, axis=1)), positive("n m"), positive("m")),
]
