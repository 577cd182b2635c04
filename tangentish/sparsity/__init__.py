"""Sparse Jacobians: find the pattern, colour it, and recover the matrix from a few products."""
