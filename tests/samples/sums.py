import numpy as np
from domains import booleans, number, real, sample

SAMPLES = [
    sample(lambda a: (np.sum(a), np.mean(a)), number()),
    sample(lambda a: (a.sum(0), a.sum(axis=(0, -1)), np.sum(a, -1, keepdims=True), a.sum(())), number("n m k")),
    sample(lambda a: (a.mean(1), a.mean(axis=(0, -1)), np.mean(a, -1, keepdims=True)), number("n m k")),
    sample(lambda a, m, s: np.sum(a, 0, where=m, initial=s), real("n m"), booleans("m"), real("")),
    sample(lambda a: np.mean(a, 1, where=[True, False, True]), real("n 3")),
    sample(lambda a: (np.max(a), np.min(a)), real()),
    sample(lambda a: (a.max(1), a.min(axis=(0, -1)), np.amax(a, -1, keepdims=True), np.nanmin(a, 0)), real("n m k")),
    sample(lambda a, m, s: np.max(a, 0, where=m, initial=s), real("n m"), booleans("n m"), real("")),
]
