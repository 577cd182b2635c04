"""Move values to the GPU in the form that a CuPy function wants them."""

import importlib
import sys
from typing import Any

import numpy as np

from ....objects.arrays import DeviceArray
from ....runtime.checks import NUMBERS
from ....runtime.structures import finish_gradient, map_leaves
from ....runtime.transfers import NoDeviceForm, has_device_array, to_host


def cupy() -> Any:
    """The module, which the program has imported by the time that this is called."""
    return sys.modules["cupy"]


def no_device_form(what: str) -> NoDeviceForm:
    remedy = "Write this step with functions that CuPy has, or pass NumPy arrays."
    return NoDeviceForm(f"{what} has no GPU form for these arguments", remedy)


def to_device(value: Any) -> Any:
    """Upload an array, a sequence or a sparse matrix. A scalar stays on the host, since kernels take it by value."""
    if isinstance(value, np.ndarray):
        return cupy().asarray(value)
    if isinstance(value, list | tuple | range):
        return assemble(value)
    if hasattr(value, "tocsr") and type(value).__module__.startswith("scipy"):
        if value.format == "coo" and 1 in value.shape:  # its products drop that axis
            raise no_device_form("a COO matrix of one row or column")
        return importlib.import_module("cupyx.scipy.sparse").csr_matrix(value.tocsr() * 1.0)
    return value


def upload_once(value: Any, uploads: dict[Any, tuple[Any, Any]]) -> Any:
    """Upload an array that does not change, or a list of integer indices, reusing the upload in `uploads`."""
    key = tuple(value) if isinstance(value, list) else id(value)
    if key not in uploads:
        uploads[key] = value, _index_array(value)
    return uploads[key][1]


def device_array(value: Any) -> Any:
    """As `to_device`, and a scalar becomes an array of rank 0."""
    return cupy().full((), value) if isinstance(value, NUMBERS) else to_device(value)


def device_arrays(values: Any) -> list[Any]:
    return [device_array(value) for value in values]


def device_index(index: Any) -> Any:
    parts = index if isinstance(index, tuple) else (index,)
    moved = [to_host(part) if isinstance(part, slice) else _index_array(part) for part in parts]
    return type(index)(moved) if isinstance(index, tuple) else moved[0]


def _index_array(part: Any) -> Any:
    return cupy().empty(0, np.intp) if isinstance(part, list | tuple | range) and not part else to_device(part)


def assemble(items: Any, dtype: Any = None, **options: Any) -> Any:
    """`np.array` on the GPU. CuPy's own takes no list that mixes device values with host numbers."""
    cp = cupy()
    if isinstance(items, NUMBERS):
        items = cp.full((), items)
    elif isinstance(items, list | tuple) and has_device_array(items):
        items, options["copy"] = cp.stack(device_arrays(items)), None
    return cp.array(items, dtype, **options)


def on_host(function: Any, /, *args: Any, **kwargs: Any) -> Any:
    return function(*map(to_host, args), **{name: to_host(each) for name, each in kwargs.items()})


def by_way_of_host(function: Any, /, *args: Any, **kwargs: Any) -> Any:
    """Make a call on the host, and upload the arrays that it gives."""
    result = on_host(function, *args, **kwargs)
    return tuple(map(to_device, result)) if isinstance(result, tuple) else to_device(result)


def delivered(derivative: Any, value: Any) -> Any:
    """The derivative, with each leaf moved to where the value's leaf is."""

    def deliver(leaf: Any, like: Any) -> Any:
        if isinstance(like, DeviceArray):
            return device_array(leaf)
        return finish_gradient(like, leaf) if isinstance(leaf, DeviceArray) else leaf

    return map_leaves(deliver, derivative, value)
