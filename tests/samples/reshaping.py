import numpy as np
from domains import number, real, sample


def layouts(a):
    a = a.copy()
    return a, a.T, a.T[::2], a.transpose(1, 2, 0), a[::-1].T, np.broadcast_to(a[:, :1], a.shape).swapaxes(0, 2)


def written_if_view(a):
    a = a.copy()
    for view in (a, a.T, a[:, ::2]):
        for order in "CFAK":
            view.ravel(order)[-1] *= 1.5
            view.flatten(order)[-1] *= 1.5
    return a


SAMPLES = [
    sample(lambda a: (a.reshape(-1), a.T.reshape(2, -1), np.reshape(a.T, (2, -1)), a.T.ravel()), number("2 m")),
    sample(lambda a: (a.reshape((-1, 2), order="F"), np.reshape([a, a], -1, "F")), number("2 m k")),
    sample(lambda a: [np.reshape(each, (-1, 2), "A") for each in layouts(a)], real("2 4 4")),
    sample(lambda a: (np.ravel(a), np.ravel([a, a], "F")), number()),
    sample(lambda a: [each.ravel(order) for each in layouts(a) for order in "FAK"], real("n m 3")),
    sample(lambda a: [each.flatten(order) for each in layouts(a) for order in "CAK"], real("n m 3")),
    sample(written_if_view, real("n m")),
    sample(lambda a: (np.expand_dims(a, -1), np.expand_dims(a, (0, 1)), np.squeeze(a)), number()),
    sample(lambda a: (a.squeeze(), a.squeeze(1), np.squeeze(a, (1, -1)), np.squeeze([a, a], 2)), number("n 1 m 1")),
    sample(lambda a: (np.atleast_1d(a), np.atleast_2d(a), np.atleast_3d(a)), number()),
    sample(lambda a, b: (np.atleast_1d(a, b), np.atleast_2d(a, [b, b]), np.atleast_3d(a, b)), number(), real("")),
    sample(lambda a: (np.ascontiguousarray(a), np.asfortranarray(a), np.ascontiguousarray(a, complex)), number()),
    sample(lambda a: (np.require(a), np.require(a, complex, ["F", "O"])), number("n m")),
    sample(lambda a: a * (a.nbytes / a.itemsize + len(a.strides) + a.flags.aligned), real("n")),
]
