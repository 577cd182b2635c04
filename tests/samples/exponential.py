import numpy as np
from domains import number, positive, real, sample

SAMPLES = [
    sample(lambda a: (np.sqrt(a), np.log(a)), positive()),
    sample(lambda a: np.exp(a), number()),
    sample(lambda a, b: np.logaddexp(a, b), real(), real()),
]
