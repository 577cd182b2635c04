import numpy as np
from domains import number, real, sample


def in_place(a):
    a = a * a
    a.sort(0)
    b = a * a[::-1, ::-1] + a
    b.partition(1)
    return a, b


def doubled(a):
    return np.concatenate([a, a[:1]])


def unique_parts(a):
    return (
        np.unique_counts(a).values,
        np.unique_inverse(a).values,
        np.unique_all(a).values,
        np.sort(np.unique_values(a)),
    )


SAMPLES = [
    sample(lambda a: (np.sort(a), np.sort(a, 0), np.sort(a, None), np.sort(a[0], kind="stable")), number("n m")),
    sample(lambda a: np.sort_complex(a), number("n")),
    sample(lambda a: (np.partition(a, 2), np.partition(a.T, [1, -1], 0), np.partition(a, 3, None)), real("n 6")),
    sample(in_place, real("n M"), single=False),
    sample(lambda a: (np.unique(doubled(a)), np.unique(doubled(a), axis=0, return_counts=True)), number("n m")),
    sample(lambda a: np.unique(doubled(a), True, True, True), real("n")),
    sample(lambda a: unique_parts(doubled(a)), number("n m")),
    sample(
        lambda a, b: (np.union1d(a, b), np.setdiff1d(a, a[:1]), np.setxor1d(doubled(a), np.concatenate([b, a[:1]]))),
        real("n"),
        real("m"),
    ),
    sample(lambda a: (np.intersect1d(a, a[1:]), np.intersect1d(a[:2], a, True, True)), real("N")),
]
