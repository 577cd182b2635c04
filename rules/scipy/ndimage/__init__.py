"""Rules for scipy.ndimage, one module for the linear filters and one for the warps."""

from . import filters, warps  # noqa: F401
