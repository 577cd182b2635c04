import numpy as np
from domains import number, sample

SAMPLES = [
    sample(lambda a: (a.T, a.mT, np.swapaxes(a, 0, 1), np.expand_dims(a, 1)), number("n m k")),
    sample(lambda a: np.broadcast_to(a, (2, 3, 4)), number("3 1")),
    sample(lambda a: (a.reshape(-1), np.reshape(a.T, (2, -1)), a.T.ravel()), number("2 m")),
]
