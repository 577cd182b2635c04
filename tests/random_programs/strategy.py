"""Array programs as a Hypothesis strategy."""

from hypothesis import strategies as st

from .generate import array_program


def programs():
    return st.integers(0, 2**32).map(array_program)
