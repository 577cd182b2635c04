import math

import numpy as np
from domains import integers, real, sample

SAMPLES = [
    sample(lambda a: a * (np.floor(a) + np.ceil(a) + np.trunc(a) + np.rint(a) + np.round(a) + np.fix(a)), real()),
    sample(lambda a, b: (np.fmod(a, b), np.divmod(a, b)), real(), real()),
    sample(lambda a: (np.modf(a), np.frexp(a), np.fabs(a)), real()),
    sample(lambda a, n: np.ldexp(a, n), real(), integers(-3, 4)),
    sample(lambda a, b: (np.copysign(a, b), np.nextafter(a, b), np.heaviside(np.trunc(a), b)), real(), real()),
    sample(lambda a, b: [f(a, b) for f in (math.fmod, math.remainder, math.copysign)], real(""), real("")),
    sample(lambda a: (math.modf(a), math.frexp(a), math.ldexp(a, 3), math.fabs(a), a - math.floor(a)), real("")),
]
