"""Rules for scipy.spatial, one module for each kind of object."""

from . import hulls, rotations, static, trees  # noqa: F401
