"""NumPy functions inside PyTorch and JAX. Neither is imported until it is used."""

from .copying import copy_tensor
from .layers import to_jax, to_torch

__all__ = ["copy_tensor", "to_jax", "to_torch"]
