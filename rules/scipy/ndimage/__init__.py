"""Rules for scipy.ndimage, one module for the linear filters and one for the warps."""

from . import (
    filters,  # noqa: F401
    warps,  # noqa: F401
)
