"""The tape's fast path: compiled functions on plain values, with few checks.

All that depends only on the function and on the kinds of its arguments is decided once (`plans.py`). Anything unusual
is declined, and takes the general path, which gives the same derivative.
"""
