"""Rules for scipy.spatial, one module for each kind of object."""

from . import (
    hulls,  # noqa: F401
    rotations,  # noqa: F401
    trees,  # noqa: F401
)
