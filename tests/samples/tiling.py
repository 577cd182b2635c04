import numpy as np
from domains import integers, number, sample

SAMPLES = [
    sample(lambda a: (np.roll(a, 1), np.roll(a, -1, 0), np.roll(a, (1, 2), (0, -1))), number("n m")),
    sample(lambda a, i: (np.roll(a, i, 1), np.roll(a, i[0])), number("n 3"), integers(0, 5, "2", np.uint8)),
    sample(lambda a: (np.tile(a, 2), np.tile(a, (2, 1, 3)), np.tile(a, [1, 1]), np.tile(a, 0)), number()),
    sample(lambda a: (np.repeat(a, 2), np.repeat(a, [3]), np.repeat(a, 0)), number()),
    sample(lambda a: (a.repeat(2, 0), a.repeat(3, axis=-1), np.repeat(a, np.int64(2), 1)), number("n m k")),
    sample(lambda a, i: (np.repeat(a, i, 1), a.T.repeat(i, 0), np.repeat(a[0], i)), number("n m"), integers(0, 4, "m")),
    sample(lambda a: (np.resize(a, 2), np.resize(a, (3, 7)), np.resize(a, 0)), number()),
]
