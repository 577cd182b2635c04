import numpy as np
from domains import between, number, real, sample
from scipy import interpolate
from tangentish_rules.scipy.interpolate.spline_kernels import spread_values

KNOTS = np.array([-1.0, -0.3, 0.1, 0.8, 1.5])
TABLE = interpolate.CubicSpline(KNOTS, np.exp(KNOTS))
CURVES = interpolate.CubicSpline(KNOTS, np.sin(np.outer([1, 2, 3], KNOTS)) + 1j * KNOTS, axis=1)
FALLING = interpolate.PPoly(np.cos(np.arange(12.0)).reshape(3, 4), KNOTS[::-1])
BASIS = interpolate.make_interp_spline(KNOTS, np.sin(np.outer([1, 2], KNOTS)), axis=1)
PLANE = interpolate.RegularGridInterpolator(
    (KNOTS, KNOTS[::-1]), np.cos(np.arange(25.0)).reshape(5, 5), "linear", False, 2
)
WITHIN = np.linspace(-0.8, 1.3, 12)
TCK = interpolate.splrep(KNOTS, np.exp(KNOTS))
spreads = between(0.01, 0.1, "9").map(np.cumsum)
nudges = between(-0.1, 0.1, "5")

SAMPLES = [
    sample(lambda x: (TABLE(x), TABLE(x, 1), TABLE(x, extrapolate="periodic")), real(), single=False),
    sample(lambda x: (CURVES(x), FALLING(x)), real(), single=False),
    sample(lambda y, x: interpolate.CubicSpline(KNOTS, y)(x), real("5 m"), real("n"), single=False),
    sample(lambda k, y: interpolate.CubicSpline(KNOTS + k, y, 0, "natural")(0.5), nudges, real("5"), single=False),
    sample(lambda y, x: interpolate.PchipInterpolator(KNOTS, y)(x), real("5"), real("n"), single=False),
    sample(lambda y, s: interpolate.CubicHermiteSpline(KNOTS, y, s)([0.0, 1.0]), real("5"), real("5"), single=False),
    sample(lambda x: (BASIS(x), BASIS(x, 3), BASIS(x, 1, "periodic")), real(), single=False),
    sample(lambda p, x: (PLANE(p), PLANE(p[0, 0]), PLANE((x, p[..., 0]))), real("n m 2"), real("m"), single=False),
    sample(lambda c, x: interpolate.BSpline(BASIS.t, c, 3)(x), real("5"), real("n"), single=False),
    sample(lambda x, y: PLANE((x, y)), real(""), real(""), single=False),
    sample(
        lambda t, x: interpolate.RegularGridInterpolator([KNOTS], t, "linear", False, None)((x[:, None],)),
        *(real("5 k"), real("n")),
        single=False,
    ),
    sample(lambda x: (interpolate.splev(x, TCK), interpolate.splev(x, TCK, 1, 1)), real(), single=False),
    sample(lambda k, y: interpolate.make_interp_spline(KNOTS + k, y)(WITHIN), nudges, number("5"), single=False),
    sample(lambda y, x: interpolate.interpn([KNOTS], y, x), real("5"), between(-0.9, 1.4, "n"), single=False),
    sample(lambda k, y, x: spread_values(BASIS.t + k, 3, y, x, 1, 5), spreads, real("n m"), real("n"), single=False),
]
