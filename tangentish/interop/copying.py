"""Copy values between the arrays of any two libraries."""

from typing import Any

import numpy as np

from ..api.foreign import Locating
from ..api.frameworks import JAX, TORCH, framework_of, is_traced, outside_dynamo, through_dlpack
from ..errors import Unsupported
from ..objects.arrays import ARRAY
from ..runtime.memory import overlaps_itself

_KINDS = {"b": 0, "u": 1, "i": 1, "f": 2, "c": 3}  # each can hold those before it


@outside_dynamo
def copy_tensor(destination: Any, source: Any) -> None:
    """`destination[...] = source` for arrays of one shape, whatever their libraries, devices and layouts."""
    with Locating():
        if framework_of(destination) is TORCH:
            _into_tensor(destination, source)
        else:
            _into_array(_writable(destination), source)


def _into_array(target: Any, source: Any) -> None:
    is_on_host = isinstance(target, np.ndarray)
    values = _values(source, is_on_host)
    _check(target, values, target.size > 0 and overlaps_itself(target))
    if is_on_host:
        target[...] = values
    else:
        import cupy

        with target.device:
            target[...] = cupy.array(values)  # a copy, since CuPy does not look for overlap


def _into_tensor(target: Any, source: Any) -> None:
    import torch

    is_tensor = framework_of(source) is TORCH
    values = source.detach() if is_tensor else _values(source, to_host=not target.is_cuda)
    is_expanded = any(stride == 0 and length > 1 for stride, length in zip(target.stride(), target.shape, strict=True))
    _check(target, values, target.numel() > 0 and is_expanded)
    values = values if is_tensor else TORCH.adopt(values, target.device)
    with torch.no_grad():  # PyTorch's own write lets it notice that a tensor saved for `backward` has changed
        target.copy_(values.clone() if _may_overlap(target, values) else values)


def _may_overlap(first: Any, second: Any) -> bool:
    a, b = first.untyped_storage(), second.untyped_storage()
    return bool(a.data_ptr() < b.data_ptr() + b.nbytes() and b.data_ptr() < a.data_ptr() + a.nbytes())


def _values(source: Any, to_host: bool) -> Any:
    """A view or copy of the source as a NumPy or CuPy array, which must not be written to."""
    framework = framework_of(source)
    if framework is TORCH:
        source = source.detach().cpu() if to_host or not source.is_cuda else source
        values = TORCH.lend(source.float() if source.is_floating_point() and source.itemsize < 4 else source)
    elif framework is JAX:
        if is_traced(source):
            raise Unsupported("the source is a JAX tracer, which has no values", "Copy outside jax.jit and jax.grad.")
        source = source.astype(np.float32) if "float" in source.dtype.name and source.itemsize < 4 else source
        values = np.asarray(source) if to_host else JAX.lend(source)
    else:
        values = _view(source)
    values = values if isinstance(values, ARRAY) else np.asarray(values)
    if values.dtype.kind not in _KINDS:
        raise Unsupported(f"the source, a {_name(source)}, is not an array of numbers", "Pass an array or a tensor.")
    return values.get() if to_host and not isinstance(values, np.ndarray) else values


def _view(array: Any) -> Any:
    if isinstance(array, ARRAY):
        return array
    if hasattr(array, "__dlpack__"):
        try:
            return through_dlpack(array)
        except (BufferError, TypeError):  # this array cannot be shared, but may have another way out
            pass
    if hasattr(array, "__cuda_array_interface__"):
        import cupy

        return cupy.asarray(array)
    return np.asarray(array)


def _writable(destination: Any) -> Any:
    if framework_of(destination) is JAX:
        raise Unsupported("the destination is a JAX array, which is immutable", "Make a new one: jnp.asarray(source).")
    for view in (_view, np.asarray):  # older versions of DLPack give only read-only memory
        target = view(destination)
        # If each conversion gives new memory, the array is a copy and not the destination itself.
        is_own = target is destination or not target.size or np.may_share_memory(target, view(destination))
        if is_own and target.dtype.kind in _KINDS and getattr(target.flags, "writeable", True):
            return target
    raise Unsupported(
        f"the destination is a {'read-only ' * is_own}{_name(destination)}, which offers no numbers to write over",
        "Pass a writeable array or tensor.",
    )


def _check(target: Any, values: Any, has_shared_entries: bool) -> None:
    if tuple(target.shape) != tuple(values.shape):
        raise Unsupported(
            f"the destination has the shape {tuple(target.shape)}, and the source {tuple(values.shape)}",
            "Reshape, transpose or broadcast the source first.",
        )
    if _kind(target) < _kind(values):
        raise Unsupported(
            f"a destination of {target.dtype} cannot hold a source of {values.dtype}",
            "Round the source or take its real part, and convert it first.",
        )
    if has_shared_entries:
        raise Unsupported(
            "entries of the destination share memory, as in a broadcast or an expanded view",
            "Copy into an array that has memory for each entry.",
        )


def _kind(array: Any) -> int:
    if isinstance(array, ARRAY):
        return _KINDS[array.dtype.kind]
    is_bool = str(array.dtype) == "torch.bool"
    return _KINDS["c" if array.is_complex() else "f" if array.is_floating_point() else "b" if is_bool else "i"]


def _name(value: object) -> str:
    cls = type(value)
    return cls.__name__ if cls.__module__ == "builtins" else f"{cls.__module__.partition('.')[0]}.{cls.__name__}"
