import numpy as np
from domains import number, sample

SAMPLES = [
    sample(lambda a: (np.sin(a), np.cos(a), np.tanh(a)), number()),
]
