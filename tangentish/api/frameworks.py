"""PyTorch's and JAX's arrays as NumPy or CuPy arrays, and back. Whoever holds one has imported its framework."""

import abc
import sys
from typing import Any

import numpy as np

from ..errors import Unsupported

CPU, CUDA, PINNED = 1, 2, 3  # DLPack's kinds of device


def _is_instance(value: object, module: str, name: str) -> bool:
    return isinstance(value, getattr(sys.modules.get(module), name, ()))


def through_dlpack(exporter: Any) -> Any:
    """A NumPy or CuPy array over the exporter's memory."""
    if exporter.__dlpack_device__()[0] in (CPU, PINNED):
        return np.from_dlpack(exporter)
    import cupy

    return cupy.from_dlpack(exporter)


class Framework(abc.ABC):
    noun: str

    @abc.abstractmethod
    def view(self, array: Any) -> Any:
        """The same values as a NumPy or CuPy array, in the same memory if that can be."""

    @abc.abstractmethod
    def adopt(self, array: Any, device: Any) -> Any:
        """A NumPy or CuPy array as one of this framework's, which may take over its memory."""

    def lend(self, array: Any) -> Any:
        """A view to compute with: read-only, and a scalar if it has no axes."""
        try:
            view = self.view(array)
        except (BufferError, RuntimeError, TypeError, ValueError) as error:
            raise Unsupported(
                f"a {self.noun} of {array.dtype} cannot be read as a NumPy or CuPy array: {error}",
                "Pass a dense array of a dtype that NumPy has, such as float32, on the CPU or one CUDA device.",
            ) from None
        if not isinstance(view, np.ndarray):
            return view
        view.flags.writeable = False
        return view if view.ndim else view[()]


class _Torch(Framework):
    noun = "PyTorch tensor"

    def view(self, array: Any) -> Any:
        if array.device.type not in ("cpu", "cuda"):
            raise BufferError(f"it is on the device {array.device}")
        # DLPack knows nothing of a conjugation or negation that is still to be done.
        return through_dlpack(array.detach().resolve_conj().resolve_neg())

    def adopt(self, array: Any, device: Any) -> Any:
        import torch

        # PyTorch would write to read-only memory, and a negative stride makes it abort the process.
        is_fit = getattr(array.flags, "writeable", True) and getattr(array.flags, "aligned", True)
        if not is_fit or not array.dtype.isnative or any(each < 0 or each % array.itemsize for each in array.strides):
            array = array.astype(array.dtype.newbyteorder("="), order="C")
        try:
            return torch.from_dlpack(array).to(device)
        except BufferError:
            raise Unsupported(f"PyTorch has no tensors of {array.dtype}", "Convert the array with astype.") from None


class _Jax(Framework):
    noun = "JAX array"

    def view(self, array: Any) -> Any:
        if is_traced(array):
            raise Unsupported(
                "a JAX array has no values yet inside jax.jit, jax.grad or jax.vmap",
                "Wrap the function in tangentish.interop.to_jax, and let JAX ask for the derivative.",
            )
        return through_dlpack(array)

    def adopt(self, array: Any, device: Any) -> Any:
        import jax

        array = self.narrow(array)  # a copy, since JAX takes it that its memory never changes
        return jax.device_put(array if isinstance(array, np.ndarray) else jax.dlpack.from_dlpack(array), device)

    def narrow(self, array: Any) -> Any:
        """A copy in the dtype that JAX would give it: one of 32 bits, unless `jax_enable_x64` is set."""
        import jax

        narrow = array.astype(jax.dtypes.canonicalize_dtype(array.dtype.newbyteorder("=")), order="C")
        if array.dtype.kind in "iu" and narrow.dtype != array.dtype and (narrow != array).any():
            raise Unsupported(f"a result does not fit in JAX's {narrow.dtype}", "Set jax_enable_x64.")
        return narrow


TORCH, JAX = _Torch(), _Jax()


def is_traced(value: object) -> bool:
    return _is_instance(value, "jax.core", "Tracer")


def framework_of(value: object) -> Framework | None:
    if _is_instance(value, "torch", "Tensor"):
        return TORCH
    return JAX if _is_instance(value, "jax", "Array") else None
