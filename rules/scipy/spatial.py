"""Rules for scipy.spatial, one module for each kind of object."""

from . import spatial_hulls, spatial_rotations, spatial_trees  # noqa: F401
