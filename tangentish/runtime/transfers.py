"""Move values between the host and a device, through the interface in `objects/devices.py`."""

from typing import Any

from ..errors import Unsupported
from ..objects.devices import library_of_class


class NoDeviceForm(Unsupported, NotImplementedError):
    """An operation that cannot run on the device. Both forms catch these base classes and add the user's line."""


def library_in(value: Any) -> Any:
    """The `DeviceLibrary` of the first device array in a value, sequence or slice. None if there is no such array."""
    if isinstance(value, list | tuple):
        return next(filter(None, map(library_in, value)), None)
    if isinstance(value, slice):
        return library_in((value.start, value.stop, value.step))
    return library_of_class(type(value))


def has_device_array(value: Any) -> bool:
    return library_in(value) is not None


def to_host(value: Any) -> Any:
    """Download each device array in the value, which synchronises. One of rank 0 comes back as a scalar."""
    if not (library := library_in(value)):
        return value
    if isinstance(value, slice):
        return slice(*to_host((value.start, value.stop, value.step)))
    if isinstance(value, list | tuple):
        return (list if isinstance(value, list) else tuple)(map(to_host, value))
    return library.download(value)[()]


def beside(value: Any, other: Any) -> Any:
    """The value, moved to where `other` is."""
    if library := library_of_class(type(other)):
        return library.upload(value)
    return to_host(value) if library_of_class(type(value)) else value
