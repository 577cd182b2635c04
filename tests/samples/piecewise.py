import numpy as np
from domains import number, real, sample


def cleaned_in_place(a):
    b = a + np.array([np.nan, 0.0, np.inf], np.float32)
    np.nan_to_num(b, copy=False, posinf=2.0)
    return b


SAMPLES = [
    sample(lambda a, b, c: (np.clip(a, b, c), np.clip(a, None, c), np.clip(a, b, None)), real(), real(), real()),
    sample(lambda a, b: (np.clip(a, -1, 1), a.clip(b), a.clip(max=b), a.clip(-1.0, b)), real("n m"), real("m")),
    sample(lambda a, b: (np.fmax(a, b), np.fmin(a, b)), real(), real()),
    sample(lambda a, b: [f(np.where(a > 0, a, np.nan), b) for f in (np.fmax, np.fmin)], real(), real()),
    sample(lambda a, b: np.nan_to_num(np.where(np.real(a) > 0, a, np.nan), nan=b), number(), real("")),
    sample(lambda a: np.nan_to_num(a), number()),
    sample(cleaned_in_place, number("3")),
    sample(lambda a, b, c: np.select([a > 1, a > 0, a > -1], [b, a * a, 1.0], c), real(), number(), real()),
    sample(lambda a: np.select([a > 1, a < 0], [a, 2.0]), real()),
    sample(lambda a, b: np.piecewise(a, [a < -1, a > 1], [np.sin, b, lambda v: b * v]), real(), real("")),
    sample(lambda a, b: np.piecewise(a, a < 0, [lambda v, k: v * k], b), real("n"), real("")),
    sample(lambda a: (np.real_if_close(a), np.real_if_close(a + 0j)), number()),
]
