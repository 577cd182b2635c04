"""Rules for scipy.interpolate, one module for each kind of interpolant.

On the tape, SciPy's own source builds many of them, such as `CubicSpline`. The rules are for what it compiles.
"""

from . import curves, fitpack, grids, scattered, static  # noqa: F401
