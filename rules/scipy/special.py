"""Rules for scipy.special, one module for each family of functions."""

from . import (  # noqa: F401
    special_bessel,
    special_elementary,
    special_error,
    special_gamma,
    special_integrals,
    special_logistic,
    special_polynomials,
)
