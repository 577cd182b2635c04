"""What differs for Numba and CuPy. Each target rewrites a finished program."""
