"""Passes over the loop IR. `kernels.py` runs them."""
