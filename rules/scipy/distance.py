"""Rules for scipy.distance."""
