"""Rules for scipy.interpolate, one module for each kind of interpolant.

SciPy's own source builds many of them, such as `CubicSpline` and `interp1d`. The rules are for what it compiles.
"""

from . import (
    curves,  # noqa: F401
    fitpack,  # noqa: F401
    grids,  # noqa: F401
    scattered,  # noqa: F401
)
