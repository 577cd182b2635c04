"""A derivative as a module to check in, which runs where this package is not installed."""
