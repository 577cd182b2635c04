"""NumPy functions inside PyTorch and JAX."""
