from domains import positive, real, sample
from scipy.spatial import distance as ds

WEIGHTED = ("euclidean", "sqeuclidean", "cityblock", "chebyshev", "cosine", "correlation", "braycurtis", "canberra")
METRICS = [*WEIGHTED, "seuclidean", "mahalanobis", "jensenshannon"]
PAIRWISE = tuple(getattr(ds, name) for name in WEIGHTED)


def with_options(u, v, w):
    spread = ds.seuclidean(u, v, w), ds.mahalanobis(u, v, w[:, None] * w)
    return spread, ds.minkowski(u, v, 3, w), ds.jensenshannon(u, v, 2.0), ds.correlation(u, v, centered=False)


SAMPLES = [
    sample(lambda a, b: (ds.cdist(a, b), ds.cdist(a, b, "sqeuclidean"), ds.pdist(a)), real("n k"), real("m k")),
    sample(lambda a, b: [ds.cdist(a, b, name) for name in METRICS], positive("5 3"), positive("m 3"), single=False),
    sample(lambda a: [ds.pdist(a, name) for name in METRICS], positive("6 3"), single=False),
    sample(lambda a, w: (ds.pdist(a, "minkowski", p=3, w=w), ds.cdist(a, a[:1] + 1, w=w)), real("N k"), positive("k")),
    sample(lambda a: (ds.pdist(a, lambda u, v: u @ v), ds.cdist(a, a, lambda u, v: u @ v)), real("N k")),
    sample(lambda v, a: (ds.squareform(v), ds.squareform(a, checks=False)), real("6"), real("n n")),
    sample(
        lambda u, v, w: [(metric(u, v), metric(u, v, w)) for metric in PAIRWISE], *[positive("4")] * 3, single=False
    ),
    sample(with_options, positive("4"), positive("4"), positive("4")),
]
