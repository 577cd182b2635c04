"""Rules for scipy.special, one module for each family of functions."""

from . import special_error, special_gamma, special_logistic

__all__ = ["special_error", "special_gamma", "special_logistic"]
