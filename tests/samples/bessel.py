import numpy as np
from domains import positive, real, sample
from tangentish_rules.numpy.bessel import bessel_i

SAMPLES = [
    sample(lambda a: (np.i0(a), np.i0(5 * a), bessel_i(2, a)), real()),
    sample(lambda beta: np.kaiser(5, beta), positive("")),
]
