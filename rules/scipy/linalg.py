"""Rules for scipy.linalg."""

from . import linalg_banded, linalg_decompositions, linalg_functions, linalg_solvers, linalg_special

__all__ = ["linalg_banded", "linalg_decompositions", "linalg_functions", "linalg_solvers", "linalg_special"]
