import numpy as np
from domains import integers, number, real, sample

SAMPLES = [
    sample(lambda a, b: (np.concatenate([a, b, a]), np.concat((a.T, b.T), axis=-1)), number("n m"), number("k m")),
    sample(lambda a, b: (np.concatenate([a, b], 1), np.concatenate([b, a], -2)), number("n m k"), real("n j k")),
    sample(lambda a, b: np.concatenate([a, b, [1, 2]], axis=None), number(), number("n m")),
    sample(lambda a, b: np.concatenate(([0], a, [b, 2 * b], a[:0], range(2))), number("n"), number("")),
    sample(lambda a, i: np.concatenate([i, a], dtype=complex), real("n"), integers(0, 3, "m")),
    sample(lambda a: (np.concatenate(a), np.concatenate(a, 1), np.hstack(a), np.vstack(a[0])), number("n m k")),
    sample(lambda a: np.concatenate([a, a], out=np.zeros(4)), real("2"), single=False),
    sample(lambda a: (np.stack([a, 2 * a]), np.stack((a, a * a), axis=-1)), number()),
    sample(lambda a, b: [np.stack([a, b, a], axis) for axis in (1, 2, -2, -3)], number("n m"), real("n m")),
    sample(lambda a: (np.stack(a, 1), np.stack([[a[0, 0], 1.0], [2, a[0, 0]]], 1)), number("n m")),
    sample(lambda a, b: (np.hstack([a, b, 1.0, [b, b]]), np.vstack([b, b]), np.hstack(a)), number("n"), number("")),
    sample(lambda a, b: (np.hstack([a, a]), np.vstack([a, b]), np.column_stack([b, a.T])), number("n m"), real("m")),
    sample(
        lambda a, b: (np.dstack([a, a[..., None]]), np.dstack([a[0], a[0]]), np.dstack([b, b])), real("n m"), real("")
    ),
    sample(lambda a: np.column_stack([a, 2.0]), number("")),
    sample(lambda a, b: (np.append(a, b), np.append([a, a], 1.0), np.append([], b)), number(), number()),
    sample(lambda a, b: (np.append(a, b, 0), np.append(a.T, b.T, axis=-1)), number("n m"), real("k m")),
    sample(
        lambda a, b: (np.insert(a, 0, b), np.insert(a, [1, 0, 1], b), np.insert(a, -1, [b, 2])), number("n"), real("")
    ),
    sample(
        lambda a, b: (np.insert(a, 1, b, 1), np.insert(a, [0, 1], b, 1), np.insert(a, 1, b)), real("2 m"), real("2")
    ),
    sample(lambda a, b: (np.block(a), np.block([b, a, 1.0]), np.block([[a], [a]])), number("n"), real("")),
    sample(lambda a, b: np.block([[a, b[:, None]], [b, 0.0]]), number("n n"), number("n")),
    sample(lambda a: (np.block([[[a, a]], [[a, 2 * a]]]), np.block([a, a])), number("n m")),
    sample(lambda a, b: (np.r_[a, 0.0, b, [b, b]], np.r_[a], np.r_[0:3, a, 0:1:3j]), number("n"), number("")),
    sample(lambda a, b: (np.c_[a, b], np.c_[b, 0 : len(b)], np.c_[b[0], 1.0], np.r_[a, a]), number("n m"), real("n")),
    sample(lambda a: (np.r_["0,2", a, a], np.r_["1,2,0", a, a], np.r_["-1", a, a], np.r_["0,3,1", a]), number("n")),
    sample(lambda a, b: np.r_[a:b:4j, a], real(""), real("")),
]
