import numpy as np
from domains import number, real, sample
from numpy.lib.stride_tricks import as_strided, sliding_window_view
from tangentish_rules.numpy.views import add_windows


def written_through(a, view):
    a = a * a
    view(a)[0] *= 3.0
    return a


SAMPLES = [
    sample(lambda a: (a.T, a.mT, np.swapaxes(a, 0, 1), a.swapaxes(-1, 0)), number("n m k")),
    sample(lambda a: (np.transpose(a), np.transpose(a, (1, -1, 0)), np.permute_dims(a, [2, 0, 1])), number("n m k")),
    sample(
        lambda a: (a.transpose(), a.transpose(1, 2, 0), a.transpose((-1, 0, 1)), a.transpose(None)), number("n m k")
    ),
    sample(lambda a: (np.moveaxis(a, 0, -1), np.moveaxis(a, (0, 1), (2, 0))), number("n m k")),
    sample(lambda a: [np.rollaxis(a, *how) for how in ((2,), (0, 3), (-3, -1), (1, 2))], number("n m k")),
    sample(lambda a: np.flip(a), number()),
    sample(lambda a: (np.flip(a, 1), np.flip(a, (0, -1)), np.flipud(a), np.fliplr(a)), number("n m k")),
    sample(lambda a: (np.rot90(a), np.rot90(a, 2), np.rot90(a, -1, (2, 0))), number("n m k")),
    sample(lambda a: np.broadcast_to(a, (2, 3, 4)), number("3 1")),
    sample(lambda a, b: np.broadcast_arrays(a, b, 2.0), number(), number()),
    sample(lambda a: (sliding_window_view(a, 2, -1), sliding_window_view(a, (2, 4))), number("N 5")),
    sample(lambda a: sliding_window_view(a, (2, 3), (0, 0)), number("5 n")),
    sample(
        lambda a: (add_windows(a, (2, 4), None), add_windows(a, 4, 1), add_windows(a, (2, 4), (0, 0))), real("n m 2 4")
    ),
    sample(lambda a: (as_strided(a), as_strided(a, (3, 4), (a.itemsize, 2 * a.itemsize))), number("3 4")),
    sample(lambda a: written_through(a, lambda b: as_strided(b, (3,), (sum(b.strides),))), real("3 3")),
    sample(lambda a: (a.view(), a.view(np.ndarray), a.view(a.dtype), a.to_device("cpu")), number("n m")),
    sample(lambda a: a.copy().view(np.result_type(a, 1j)), real("n 4")),
    sample(lambda a: (a * (1 + 2j)).view(a.real.dtype), number("n")),
    sample(lambda a: (np.real_if_close(a), np.real_if_close(a.real + 0j)), number()),
    sample(lambda a: [written_through(a, view) for view in (np.flip, np.rot90, np.transpose)], real("n m")),
]
