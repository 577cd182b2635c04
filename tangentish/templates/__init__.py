"""Derivative rules: how they are declared, found, and turned into functions."""
