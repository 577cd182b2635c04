import numpy as np
from domains import number, real, sample

SAMPLES = [
    sample(lambda a: (np.array(a), np.asarray(a), np.copy(a), np.array(a, ndmin=3)), number()),
    sample(lambda a, b: (np.array([a, 2 * b]), np.asarray([[a[0], 1], (b[0], a[-1])])), number("n"), number("n")),
    sample(lambda a: (a.copy(), a.astype(complex), np.array(a, complex, order="F")), number("n m")),
    sample(lambda a: a * a.astype(int), real("n m")),
    sample(lambda a: (float(a), np.float64(a), np.complex128(a)), real("")),
]
