import numpy as np
from domains import number, real, sample


def written_through(a):
    a = a * a
    first, second = np.split(a, 2)
    first *= second
    return a


SAMPLES = [
    sample(lambda a: (np.split(a, 2), np.split(a, [1, 3], -1), np.split(a, np.array([3, 1, 9]))), number("4 m")),
    sample(lambda a: (np.array_split(a, 3), np.array_split(a, 3, 1), np.array_split(a, (-1,))), number("5 m")),
    sample(lambda a: (np.hsplit(a, 2), np.hsplit(a[0, 0], [1]), np.vsplit(a, [1]), np.dsplit(a, 3)), real("n 2 3")),
    sample(written_through, real("4 m")),
    sample(lambda a: (np.delete(a, 0), np.delete(a, [0, -1, 0], 1), np.delete(a, np.s_[::2], -2)), number("n m")),
    sample(lambda a: np.delete(a, a > 0), real("n")),
    sample(lambda a: [np.trim_zeros(a * [0, 0, 1, 0, 1, 0], trim) for trim in ("fb", "f", "b")], real("6")),
    sample(lambda a: (np.trim_zeros([0.0, a, 0.0]), np.trim_zeros(a * np.zeros(2))), number("")),
]
if hasattr(np, "unstack"):
    SAMPLES.append(sample(lambda a: (np.unstack(a), np.unstack(a, axis=-1), np.unstack(a[0])), number("n m")))
if np.lib.NumpyVersion(np.__version__) >= "2.2.0":
    SAMPLES.append(
        sample(lambda a: [np.trim_zeros(np.pad(a, ((1, 0), (2, 1))), axis=axis) for axis in (None, 1)], real("n m"))
    )
