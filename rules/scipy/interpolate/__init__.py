"""Rules for scipy.interpolate, one module for each kind of interpolant.

SciPy's own source builds many of them, such as `CubicSpline` and `interp1d`. The rules are for what it compiles.
"""

from . import curves, fitpack, grids, scattered  # noqa: F401
