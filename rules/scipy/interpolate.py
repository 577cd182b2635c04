"""Rules for scipy.interpolate, one module for each kind of interpolant.

SciPy's own source builds many of them, such as `CubicSpline` and `interp1d`. The rules are for what it compiles.
"""

from . import interpolate_curves, interpolate_fitpack, interpolate_grids, interpolate_scattered  # noqa: F401
