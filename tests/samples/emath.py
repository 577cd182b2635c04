import numpy as np
from domains import between, number, real, sample

SAMPLES = [
    sample(lambda a: (np.emath.sqrt(a), np.emath.log(a), np.emath.log2(a), np.emath.log10(a)), number()),
    sample(lambda a: [(f(a), f(1 / a)) for f in (np.emath.arcsin, np.emath.arccos, np.emath.arctanh)], between(1.2, 3)),
    sample(lambda a, b: (np.emath.logn(b, a), np.emath.power(a, b)), real(), between(1.5, 3)),
]
