"""The attributes of what a constant helper has returned, with the types that the static form needs."""

from typing import Any

import numpy as np

from .. import adjoint
from ..annotations import Array


def field(found: Any, name: str) -> Any:
    return getattr(found, name)


def message_of(found: Any) -> str:
    return str(found.message)


def count(found: Any, name: str) -> int:
    return int(getattr(found, name))


def number(found: Any, name: str) -> Array:
    return np.float64(getattr(found, name))


def vector(found: Any, name: str, dtype: Any) -> Array:
    return np.asarray(getattr(found, name), dtype)


def matrix(found: Any, name: str, dtype: Any) -> Array:
    return np.asarray(getattr(found, name), dtype)


def stack(found: Any, name: str, dtype: Any) -> Array:
    return np.asarray(getattr(found, name), dtype)


adjoint(field, constant=True, dtype=object)
adjoint(number, constant=True, dtype=np.float64, rank=0)
adjoint(message_of, constant=True, dtype=str)


@adjoint(count, constant=True, dtype=int)
def count_rule(found: Any, name: str) -> None: ...


@adjoint(vector, constant=True, rank=1)
def vector_rule(found: Any, name: str, dtype: Any) -> None: ...


@adjoint(matrix, constant=True, rank=2)
def matrix_rule(found: Any, name: str, dtype: Any) -> None: ...


@adjoint(stack, constant=True, rank=3)
def stack_rule(found: Any, name: str, dtype: Any) -> None: ...
