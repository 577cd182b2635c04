"""The addresses that machine code refers to by name, so that a later process can load it from the cache."""

import ctypes
from typing import Any

ADDRESSES: dict[str, int] = {}
_alive: list[Any] = []


def of_object(name: str, value: Any) -> str:
    _alive.append(value)
    return at_address(name, id(value))


def of_c_function(name: str, function: Any) -> str:
    return at_address(name, ctypes.cast(function, ctypes.c_void_p).value or 0)


def at_address(name: str, address: int) -> str:
    ADDRESSES[symbol := f"tangentish_{name}"] = address
    return symbol
