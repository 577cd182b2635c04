"""The stand-in's array: a NumPy array that is out of NumPy's reach."""

import dataclasses
import operator
import sys
import types

import numpy as np
from numpy.lib.array_utils import byte_bounds


@dataclasses.dataclass
class Counts:
    uploads: int = 0
    waits: int = 0  # every transfer to the host, and every other synchronisation
    launches: int = 0

    def reset(self):
        self.uploads = self.waits = self.launches = 0


counts = Counts()


class Device:
    __module__ = "cupy.cuda"
    current = 0

    def __init__(self, device=None):
        self.id = Device.current if device is None else device

    def synchronize(self):
        counts.waits += 1

    def __enter__(self):
        self.previous, Device.current = Device.current, self.id
        return self

    def __exit__(self, *exception):
        Device.current = self.previous


class Memory:
    def __init__(self, root):
        low, high = byte_bounds(root)
        self.root, self.ptr, self.size, self.device_id = root, low, high - low, Device.current


@dataclasses.dataclass(frozen=True)
class Pointer:
    mem: Memory
    ptr: int

    def __add__(self, offset):
        return Pointer(self.mem, self.ptr + offset)


def _root(array):
    while getattr(array, "base", None) is not None:
        array = array.base
    return array


def wrap(result, sources=(), keeps_order=False):
    """What NumPy computed, as CuPy gives it: a scalar is an array, and fresh memory is in C order."""
    if isinstance(result, tuple | list):
        return (tuple if isinstance(result, tuple) else list)(wrap(each, sources, keeps_order) for each in result)
    if not isinstance(result, np.ndarray | np.generic):
        return result
    result, array = np.asarray(result), object.__new__(ndarray)
    assert result.dtype.kind in "fciub" and result.dtype.char not in "gG", f"CuPy has no {result.dtype}"
    if same := [each for each in sources if each._values is result]:
        return same[0]
    memory = next((each._memory for each in sources if each._memory.root is _root(result)), None)
    if not memory:
        counts.launches += 1
        result = np.array(result, order="K" if keeps_order else "C")
    elif not result.flags.writeable:  # nothing stops a write to a broadcast view
        result = _at(memory, result.ctypes.data, result.shape, result.dtype, result.strides)
    array._values, array._memory = result, memory or Memory(result)
    return array


def _at(memory, ptr, shape, dtype, strides):
    return np.ndarray(shape, dtype, memory.root.ravel("K"), ptr - memory.ptr if 0 not in shape else 0, strides)


def unwrap(value, found):
    """NumPy's arrays for the stand-in's, which are added to `found`."""
    if isinstance(value, ndarray):
        if value._memory.device_id != Device.current:
            raise ValueError("the array is not on the current device")
        found.append(value)
        return value._values
    if isinstance(value, np.ndarray):
        raise TypeError("Unsupported type <class 'numpy.ndarray'>")
    if isinstance(value, list | tuple):
        return (list if isinstance(value, list) else tuple)(unwrap(each, found) for each in value)
    return value


def upload(value, dtype=None, **options):
    counts.uploads += 1
    counts.launches -= 1
    return wrap(np.array(value, dtype, **options), keeps_order=True)


def prepare_index(index, shape):
    """The index for NumPy, and whether it is advanced. Index arrays wrap around, and masks wait for the device."""
    parts = list(index) if isinstance(index, tuple) else [index]
    for k, part in enumerate(parts):
        if isinstance(part, list | tuple | np.ndarray | bool | np.bool_):
            part = upload(part, None if np.size(part) else np.intp)
        if isinstance(part, slice) and any(isinstance(each, ndarray) for each in (part.start, part.stop, part.step)):
            raise TypeError("slice indices must be integers")
        parts[k] = unwrap(part, [])
    is_mask = [isinstance(part, np.ndarray) and part.dtype == bool for part in parts]
    spans = [
        part.ndim if mask else int(part is not None and part is not ...)
        for part, mask in zip(parts, is_mask, strict=True)
    ]
    counts.waits += sum(is_mask)
    axis, is_advanced = 0, any(isinstance(part, np.ndarray) for part in parts)
    for k, part in enumerate(parts):
        if isinstance(part, np.ndarray) and not is_mask[k] and axis < len(shape) and shape[axis]:
            parts[k] = np.asarray(part % shape[axis])
        axis += len(shape) - sum(spans) if part is ... else spans[k]
    return (*parts, *[...] * (not is_advanced and not any(part is ... for part in parts))), is_advanced


class ndarray:
    """Its methods and operators are added by `functions`."""

    __module__ = "cupy"
    __array_priority__ = 100
    __hash__ = None

    def __init__(self, shape, dtype=float, memptr=None, strides=None, order="C"):
        if memptr is None:
            self._values = np.empty(shape, dtype, order)
            self._memory = Memory(self._values)
        else:
            self._values, self._memory = _at(memptr.mem, memptr.ptr, shape, dtype, strides), memptr.mem

    data = property(lambda self: Pointer(self._memory, self._values.ctypes.data))
    device = property(lambda self: Device(self._memory.device_id))

    @property
    def base(self):
        return None if self._values is self._memory.root else wrap(self._memory.root, [self])

    @property
    def flags(self):
        names = ("c_contiguous", "f_contiguous", "fnc", "forc", "owndata")
        return types.SimpleNamespace(**{name: getattr(self._values.flags, name) for name in names})

    @property
    def flat(self):
        return flatiter(self)

    def get(self, stream=None, order="C", out=None, blocking=True):
        counts.waits += 1
        return np.array(self._values, order=order)

    def __getitem__(self, index):
        index, is_advanced = prepare_index(index, self.shape)
        found = unwrap(self, [])[index]
        return wrap(np.array(found)) if is_advanced else wrap(found.view(), [self])

    def __setitem__(self, index, value):
        index, is_advanced = prepare_index(index, self.shape)
        if isinstance(value, np.ndarray | list | tuple):
            if not is_advanced:
                raise ValueError("non-scalar numpy.ndarray cannot be used for fill")
            value = upload(value)
        target, value = unwrap(self, []), unwrap(value, [])
        counts.launches += 1
        if not is_advanced:
            part = target[index]
            is_same = isinstance(value, np.ndarray) and part.__array_interface__ == value.__array_interface__
            counts.launches -= is_same
            is_raw = part.flags.c_contiguous and np.shape(value) == part.shape and not is_same
            part[...] = np.nan if is_raw and np.shares_memory(part, value) else value  # an unchecked copy
            return
        cells = np.arange(target.size).reshape(target.shape)[index]
        values = np.broadcast_to(np.nan if np.shares_memory(target, value) else value, np.shape(cells))
        target.flat[np.ravel(cells)[::-1]] = values.ravel()[::-1]  # of repeats, any one may stay: here the first

    def __len__(self):
        return len(self._values)

    def __iter__(self):
        return (self[k] for k in range(len(self)))

    def __array__(self, dtype=None, copy=None):
        raise TypeError("Implicit conversion to a NumPy array is not allowed. Please use `.get()`.")

    def __array_ufunc__(self, ufunc, method, *inputs, **options):
        modules = sys.modules["cupy"], sys.modules["cupyx.scipy.special"]
        twin = next((getattr(each, ufunc.__name__) for each in modules if hasattr(each, ufunc.__name__)), None)
        if twin is None:
            return NotImplemented
        if ufunc.__name__.startswith(("less", "greater", "equal", "not_equal")):  # NumPy's scalars come as arrays
            inputs = [each[()] if isinstance(each, np.ndarray) and not each.ndim else each for each in inputs]
        options |= {"out": options["out"][0]} if "out" in options else {}
        return getattr(twin, method)(*inputs, **options)

    def __array_function__(self, function, classes, args, kwargs):
        module = sys.modules.get(function.__module__.replace("numpy", "cupy"))
        twin = getattr(module, function.__name__, function)
        return NotImplemented if twin is function or np.ndarray in classes else twin(*args, **kwargs)

    def __copy__(self):
        return self.copy()

    def __deepcopy__(self, memo):
        return self.copy("K")


class flatiter:
    __module__ = "cupy"

    def __init__(self, a):
        self.base = a

    def __len__(self):
        return self.base.size

    def copy(self):
        return self.base.flatten()

    def __getitem__(self, index):
        assert isinstance(index, int | slice | types.EllipsisType), "unsupported iterator index"
        return self.base.ravel()[index].copy()

    def __setitem__(self, index, value):
        assert isinstance(index, int | slice | types.EllipsisType), "unsupported iterator index"
        self.base._values.flat[index] = unwrap(value, [])


def _reader(convert):
    return lambda self, *args: convert(self.get()[()], *args)


for _convert in (bool, int, float, complex, format, str, repr):
    setattr(ndarray, f"__{_convert.__name__}__", _reader(_convert))
for _name in ("shape", "ndim", "size", "dtype", "strides", "itemsize", "nbytes"):
    setattr(ndarray, _name, property(operator.attrgetter(f"_values.{_name}")))
for _name in ("T", "mT", "real", "imag"):
    setattr(ndarray, _name, property(lambda self, name=_name: wrap(getattr(self._values, name), [self])))
