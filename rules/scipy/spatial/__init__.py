"""Rules for scipy.spatial, one module for each kind of object."""

from . import hulls, rotations, trees  # noqa: F401
