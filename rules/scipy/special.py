"""Rules for scipy.special, one module for each family of functions."""
