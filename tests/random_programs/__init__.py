"""Whole programs from a Hypothesis strategy, and the checks that every form of their derivatives must pass."""
