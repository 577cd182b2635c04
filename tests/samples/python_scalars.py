import math

from domains import between, number, positive, real, sample
from tangentish_rules.python.scalars import polygamma

SAMPLES = [
    sample(lambda a, b: (complex(a), complex(a, b), complex(imag=b)), number(""), number("")),
    sample(lambda a, b: (pow(a, b), pow(b, 2), divmod(b, a)), positive(), real()),
    sample(lambda a, b: (math.pow(a, b), math.pow(b, 2), math.pow(2, b)), positive(""), real("")),
    sample(lambda a, b: (math.hypot(*a), math.hypot(a[0], 2), math.dist(a, b)), real("n"), real("n")),
    sample(lambda a: (math.fsum(a), math.fsum(v * v for v in a), math.prod(a), math.prod(a, start=a[0])), real("n")),
    sample(lambda a: (math.erf(a), math.erfc(a)), real("")),
    sample(lambda a: (math.gamma(a), math.lgamma(a), polygamma(1, a)), between(0.3, 6, "")),
    sample(lambda a: (math.gamma(a), math.lgamma(a), polygamma(1, a)), between(-2.8, -2.2, "")),
]
if hasattr(math, "sumprod"):
    SAMPLES.append(sample(lambda a, b: math.sumprod(a, b), real("n"), real("n")))
if hasattr(math, "fma"):
    SAMPLES.append(sample(lambda a, b, c: math.fma(a, b, c), real(""), real(""), real("")))
