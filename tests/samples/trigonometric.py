import math

import numpy as np
from domains import between, number, real, sample

SAMPLES = [
    sample(lambda a: (np.sin(a), np.cos(a), np.tan(a / 2), np.sinh(a), np.cosh(a), np.tanh(a)), number()),
    sample(lambda a: (np.arcsin(a / 2.2), np.arccos(a / 2.2), np.arctanh(a / 2.2)), number()),
    sample(lambda a: (np.arctan(a), np.arcsinh(a), np.arccosh(a + 3.2)), number()),
    sample(lambda a: [f(a + 0.5j) for f in (np.arcsin, np.arccos, np.arccosh, np.arctanh)], real()),
    sample(lambda a, b: np.arctan2(a, b), real(), real()),
    sample(lambda a: (np.angle(a), np.angle(a, deg=True)), number()),
    sample(lambda a: (np.radians(a), np.deg2rad(a), np.degrees(a), np.rad2deg(a)), real()),
    sample(lambda a: (np.sinc(a), np.sinc(a / 30)), number()),
    sample(lambda a, p: (np.unwrap(3 * a), np.unwrap(a, axis=0, period=p)), real("n m"), between(1, 2, "")),
    sample(
        lambda a: [f(a) for f in (math.sin, math.cos, math.tan, math.sinh, math.cosh, math.tanh, math.radians)],
        between(-1, 1, ""),
    ),
    sample(
        lambda a: [f(a) for f in (math.asin, math.acos, math.atan, math.asinh, math.atanh, math.degrees)],
        between(-0.9, 0.9, ""),
    ),
    sample(lambda a, b: (math.atan2(a, b), math.acosh(a + 4)), real(""), real("")),
]
