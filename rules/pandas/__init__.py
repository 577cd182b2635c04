"""Rules for pandas. docs/pandas.md says what they cover.

A column is differentiated by its memory, like any array. Each rule lets pandas make the result, with its labels and
dtypes, then computes the same numbers with NumPy on the tape and writes them over pandas' own.
"""

from . import arithmetic, callbacks, constants, groups, moves, reductions

__all__ = ["arithmetic", "callbacks", "constants", "groups", "moves", "reductions"]
