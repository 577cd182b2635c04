"""Roots of equations, differentiated implicitly."""
