import math

import numpy as np
from domains import between, number, positive, real, sample
from tangentish_rules.numpy.exponential import softmax_share

SAMPLES = [
    sample(lambda a: (np.sqrt(a), np.log(a), np.log2(a), np.log10(a), np.log1p(a)), positive()),
    sample(lambda a: [f(a + 3) for f in (np.sqrt, np.log, np.log2, np.log10, np.log1p)], number()),
    sample(lambda a: (np.exp(a), np.exp2(a), np.expm1(a), np.square(a), np.reciprocal(a)), number()),
    sample(lambda a, b: (np.logaddexp(a, b), np.logaddexp2(a, b), np.logaddexp(0, a)), real(), real()),
    sample(lambda a, b: (np.hypot(a, b), np.cbrt(a), softmax_share(a, b)), real(), real()),
    sample(lambda a: (math.sqrt(a), math.cbrt(a), math.exp(a), math.exp2(a), math.expm1(a)), positive("")),
    sample(lambda a: (math.log(a), math.log2(a), math.log10(a), math.log1p(a)), positive("")),
    sample(lambda a, b: (math.log(a, b), math.log(a, 3), math.log(5, b)), positive(""), between(1.5, 3, "")),
]
