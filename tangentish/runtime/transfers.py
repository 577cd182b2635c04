"""Bring values to the GPU in the form that a CuPy function wants them, or back to the host."""

import importlib
from typing import Any

import numpy as np

from ..errors import Unsupported
from ..objects.arrays import ARRAY, DeviceArray, cupy

_SCALARS = (float, int, complex, np.number, np.bool_)


class NoDeviceForm(Unsupported, NotImplementedError):
    """Both forms know how to point at the user's line for this."""

    def __init__(self, what: str) -> None:
        remedy = "Write this step with functions that CuPy has, or pass NumPy arrays."
        super().__init__(f"{what} has no GPU form for these arguments", remedy)


def has_device_array(value: Any) -> bool:
    if isinstance(value, list | tuple):
        return any(map(has_device_array, value))
    if isinstance(value, slice):
        return has_device_array((value.start, value.stop, value.step))
    return isinstance(value, DeviceArray)


def to_device(value: Any) -> Any:
    """An array, or a sequence that stands for one, on the GPU. A scalar stays as it is: kernels take it by value."""
    if isinstance(value, np.ndarray):
        return cupy().asarray(value)
    if isinstance(value, list | tuple | range):
        return assemble(value)
    if hasattr(value, "tocsr") and type(value).__module__.startswith("scipy"):
        if value.format == "coo" and 1 in value.shape:  # its products drop that axis
            raise NoDeviceForm("a COO matrix of one row or column")
        return importlib.import_module("cupyx.scipy.sparse").csr_matrix(value.tocsr() * 1.0)
    return value


def upload_once(value: Any, uploads: dict[Any, tuple[Any, Any]]) -> Any:
    """An array that does not change, or a list of integers that indexes one."""
    key = tuple(value) if isinstance(value, list) else id(value)
    if key not in uploads:
        uploads[key] = value, _index_array(value)
    return uploads[key][1]


def device_array(value: Any) -> Any:
    """As `to_device`, and a scalar becomes an array of rank 0."""
    return cupy().full((), value) if isinstance(value, _SCALARS) else to_device(value)


def device_arrays(values: Any) -> list[Any]:
    return [device_array(value) for value in values]


def device_index(index: Any) -> Any:
    parts = index if isinstance(index, tuple) else (index,)
    moved = [to_host(part) if isinstance(part, slice) else _index_array(part) for part in parts]
    return type(index)(moved) if isinstance(index, tuple) else moved[0]


def _index_array(part: Any) -> Any:
    return cupy().empty(0, np.intp) if isinstance(part, list | tuple | range) and not part else to_device(part)


def assemble(items: Any, dtype: Any = None, **options: Any) -> Any:
    """`np.array` on the GPU. CuPy's own takes no list that mixes device values with numbers from the host."""
    cp = cupy()
    if isinstance(items, _SCALARS):
        items = cp.full((), items)
    elif isinstance(items, list | tuple) and has_device_array(items):
        items, options["copy"] = cp.stack(device_arrays(items)), None
    return cp.array(items, dtype, **options)


def to_host(value: Any) -> Any:
    """Waits for the GPU. An array of rank 0 comes back as the scalar that it stands for."""
    if isinstance(value, DeviceArray):
        array: Any = value
        return array.get()[()]
    if not has_device_array(value):
        return value
    if isinstance(value, slice):
        return slice(*to_host((value.start, value.stop, value.step)))
    return (list if isinstance(value, list) else tuple)(map(to_host, value))


def beside(value: Any, other: Any) -> Any:
    """The value where the other one is."""
    if isinstance(other, DeviceArray):
        return to_device(value)
    return to_host(value) if isinstance(value, ARRAY) else value
