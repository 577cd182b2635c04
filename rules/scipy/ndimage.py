"""Rules for scipy.ndimage, one module for the linear filters and one for the warps."""

from . import ndimage_filters, ndimage_warps  # noqa: F401
