"""Where a value may be: on the host or on the GPU, as a scalar or as an array."""

import enum
import functools
from typing import Any

from ...frontend.signatures import TypeSignature, leaves_of, type_of
from ...ir.types import PYTHON_SCALARS, ContainerType, Numeric, Opaque, Progress, TupleOf, Type, is_foreign
from ...runtime.cupy_mapping import is_cupys


class Place(enum.Flag):
    """Where a value may be; for a container, what it may hold."""

    HOST_SCALAR = enum.auto()
    HOST_ARRAY = enum.auto()
    DEVICE_SCALAR = enum.auto()
    DEVICE_ARRAY = enum.auto()
    HOST = HOST_SCALAR | HOST_ARRAY
    DEVICE = DEVICE_SCALAR | DEVICE_ARRAY


NOWHERE, ANYWHERE = Place(0), Place.HOST | Place.DEVICE


@functools.lru_cache(maxsize=256)
def possible(of: Type) -> Place:
    if isinstance(of, Numeric):
        arrays, scalars = Place.HOST_ARRAY | Place.DEVICE_ARRAY, Place.HOST_SCALAR | Place.DEVICE_SCALAR
        if of.dtypes <= PYTHON_SCALARS:
            return Place.HOST_SCALAR
        return arrays if of.is_array or of.rank else scalars if of.is_array is False else ANYWHERE
    return (
        ANYWHERE if isinstance(of, ContainerType | TupleOf) or (isinstance(of, Opaque) and not of.is_inert) else NOWHERE
    )


def of_input(description: TypeSignature) -> Place:
    place = NOWHERE
    for leaf in leaves_of(description):
        if isinstance(leaf, tuple):
            place |= Place.DEVICE_ARRAY if len(leaf) == 4 else Place.HOST_ARRAY
        else:
            place |= ANYWHERE if is_foreign(type_of(leaf, Progress())) and not is_sparse(leaf) else Place.HOST_SCALAR
    return place


def is_sparse(cls: Any) -> bool:
    return hasattr(cls, "tocsr") and not is_cupys(cls)


def either_kind(place: Place) -> Place:
    """A scalar and an array, wherever there is either."""
    return (Place.HOST if place & Place.HOST else NOWHERE) | (Place.DEVICE if place & Place.DEVICE else NOWHERE)
