"""CuPy as a `DeviceLibrary`, and the helpers that generated GPU code calls. Nothing here needs the compiler."""

import importlib
from typing import Any

from ....objects.devices import DeviceLibrary, register_library
from .counterparts import from_cupy
from .helpers import with_positions
from .uploads import device_array, to_device


class CuPy(DeviceLibrary):
    packages, alias = ("cupy", "cupyx"), "cp"
    upload = staticmethod(to_device)
    subscript_operands = staticmethod(with_positions)
    as_numpy = staticmethod(from_cupy)

    def device_number(self, array: Any) -> int:
        return int(array.device.id)

    def data_pointer(self, array: Any) -> int:
        return int(array.data.ptr)

    def memory_block(self, array: Any) -> tuple[object, int, int]:
        memory = array.data.mem  # some of CuPy's views have no base
        return memory, memory.ptr, memory.size

    def strided_view(self, array: Any, offset: int, shape: Any, dtype: Any, strides: Any) -> Any:
        return type(array)(shape, dtype, array.data + offset, strides)

    def download(self, array: Any) -> Any:
        return array.get()

    def filled_like(self, array: Any, entries: Any) -> Any:
        with array.device:
            entries = device_array(entries)
            return self.module.full(array.shape, entries if array.dtype.kind == "c" else entries.real, array.dtype)

    def selected_module(self, function: Any, is_on_device: bool) -> Any:
        if getattr(function, "__name__", "") != "get_array_module":
            return None
        names = ("scipy", "cupyx.scipy") if function.__module__.startswith("cupyx") else ("numpy", "cupy")
        return importlib.import_module(names[is_on_device])


LIBRARY = register_library(CuPy())  # `export/bundle.py` copies this into a module that uses CuPy
