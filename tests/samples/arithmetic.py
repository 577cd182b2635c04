import numpy as np
from domains import booleans, integers, number, positive, real, sample

SAMPLES = [
    sample(lambda a, b: (a + b, np.add(a, b), a - b, np.subtract(a, b)), number(), number()),
    sample(lambda a: (-a, +a, np.negative(a), np.positive(a)), number()),
    sample(lambda a, b: (a * b, np.multiply(a, b), a / b, np.divide(a, b)), number(), number()),
    sample(lambda a: (2.0 - a, a - 2, 3 * a, a * 0.5, 2 / a, a / 4.0, 1.5 + a, a * a, 1j * a), number()),
    sample(lambda a, i: (a * i, i / a, a / i, i - a, a**i), number(), integers(1, 4)),
    sample(lambda a, i: (a * i, a - i, a**i), real(), integers(0, 4, dtype=np.uint8)),
    sample(lambda a, m: (a * m, m - a, a**m, a * (a > 0)), real(), booleans()),
    sample(lambda a, b: (a**b, np.power(a, b), 2.0**b), positive(), number()),
    sample(lambda a, b: np.float_power(a, b), positive(), real(), single=False),
    sample(lambda a: (a**2, a**3, a**-1, a**1, a**0, a**2.0), number()),
    sample(lambda a: (a**0.5, a**-1.5), positive()),
    sample(lambda a, b: (a % b, np.remainder(a, b), a * (a // b)), real(), real()),
    sample(lambda a, b: (np.maximum(a, b), np.minimum(a, b), np.maximum(a, 0.0), np.minimum(1, b)), real(), real()),
    sample(lambda a: (abs(a), np.abs(a), np.sign(a)), number()),
    sample(lambda a: (np.conj(a), np.real(a), np.imag(a), a.real, a.imag, a.conjugate()), number()),
    sample(lambda a, b: np.multiply(a, b, out=np.zeros(a.shape)), real("n m"), real("m"), single=False),
    sample(lambda a, b: np.divide(a, b, out=2 * a, where=b > 0), real("n m"), real("m")),
]
