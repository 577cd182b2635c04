"""PyTorch's and JAX's arrays as NumPy or device arrays, and back. Neither is imported before the program does."""

import abc
import functools
import importlib
import sys
from collections.abc import Callable, Sequence
from typing import Any, ParamSpec, TypeVar

import numpy as np

from ..errors import Unsupported
from ..objects.devices import LIBRARIES

P = ParamSpec("P")
R = TypeVar("R")

CPU, PINNED = 1, 3  # DLPack's device types for host memory


def _is_instance(value: object, module: str, name: str) -> bool:
    return isinstance(value, getattr(sys.modules.get(module), name, ()))


def through_dlpack(exporter: Any) -> Any:
    """An array over the exporter's memory: NumPy's on the host, and the first device library's elsewhere."""
    if exporter.__dlpack_device__()[0] in (CPU, PINNED):
        return np.from_dlpack(exporter)
    return importlib.import_module(LIBRARIES[0].packages[0]).from_dlpack(exporter)


class Framework(abc.ABC):
    noun: str

    @abc.abstractmethod
    def view(self, array: Any) -> Any:
        """The same values as a NumPy or device array, sharing memory where possible."""

    @abc.abstractmethod
    def adopt(self, array: Any, device: Any) -> Any:
        """Convert a NumPy or device array to this framework's type. The result may take over its memory."""

    def lend(self, array: Any) -> Any:
        """A read-only view to compute with. On the host, an array of rank 0 becomes a scalar."""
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
        self.check_untraced([array])
        if sys.modules["torch"]._C._functorch.is_functorch_wrapped_tensor(array):
            raise Unsupported(
                "a tensor has no memory of its own inside a transform of torch.func",
                "Wrap the function in tangentish.interop.to_torch, and let PyTorch ask for the derivative.",
            )
        # DLPack cannot express a lazy conjugation or negation.
        return through_dlpack(array.detach().resolve_conj().resolve_neg())

    def check_untraced(self, tensors: Sequence[Any]) -> None:
        """Refuse a call under a tracer or legacy batching, since PyTorch cannot follow values through DLPack."""
        import torch

        if tracer := _torch_tracer(tensors):
            raise Unsupported(
                f"{tracer} cannot record NumPy code, and would take its result for a constant",
                "Call it outside the traced code, or use torch.compile or torch.func.jvp, which need no recording.",
            )
        if any(map(torch._C._functorch.is_legacy_batchedtensor, tensors)):
            raise Unsupported(
                "vectorize=True and is_grads_batched=True use a kind of batching that cannot pass through NumPy code",
                "Use torch.func.jacrev, jacfwd or hessian, or torch.func.vmap over a vjp, or leave out the option.",
            )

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


def _torch_tracer(tensors: Sequence[Any]) -> str | None:
    """What is recording PyTorch's operations, if anything is."""
    import torch

    if torch.jit.is_tracing():
        return "torch.jit.trace"
    proxies = sys.modules.get("torch.fx.experimental.proxy_tensor")
    if (proxies and proxies.get_proxy_mode()) or any(map(torch._subclasses.fake_tensor.is_fake, tensors)):
        return "the tracer of make_fx, torch.func.linearize and torch.export"
    if any(each.is_cuda for each in tensors) and torch.cuda.is_current_stream_capturing():
        return "a CUDA graph"
    return None


def outside_dynamo(function: Callable[P, R]) -> Callable[P, R]:
    """Make `torch.compile` break its graph around a function, and not trace into its NumPy code."""

    @functools.wraps(function)
    def call(*args: P.args, **kwargs: P.kwargs) -> R:
        torch = sys.modules.get("torch")
        chosen: Callable[P, R] = (
            torch.compiler.disable(function) if torch and torch.compiler.is_dynamo_compiling() else function
        )
        return chosen(*args, **kwargs)

    return call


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

        array = self.narrow(array)  # a copy, since JAX assumes that its memory never changes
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
