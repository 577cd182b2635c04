"""The lattice of the placement analysis: on the host or on the GPU, as a scalar or as an array."""

import enum
import functools
from typing import Any

from ...frontend.signatures import TypeSignature, leaves_of, type_of
from ...ir.types import PYTHON_SCALARS, ContainerType, Numeric, Opaque, Progress, TupleOf, Type, is_foreign
from ...objects.devices import defining_library


class Residency(enum.Flag):
    """Where a value may be. For a container, where its items may be."""

    HOST_SCALAR = enum.auto()
    HOST_ARRAY = enum.auto()
    DEVICE_SCALAR = enum.auto()
    DEVICE_ARRAY = enum.auto()
    HOST = HOST_SCALAR | HOST_ARRAY
    DEVICE = DEVICE_SCALAR | DEVICE_ARRAY


NOWHERE, ANYWHERE = Residency(0), Residency.HOST | Residency.DEVICE


@functools.lru_cache(maxsize=256)
def possible(of: Type) -> Residency:
    if isinstance(of, Numeric):
        arrays, scalars = Residency.HOST_ARRAY | Residency.DEVICE_ARRAY, Residency.HOST_SCALAR | Residency.DEVICE_SCALAR
        if of.dtypes <= PYTHON_SCALARS:
            return Residency.HOST_SCALAR
        return arrays if of.is_array or of.rank else scalars if of.is_array is False else ANYWHERE
    may_hold_arrays = isinstance(of, ContainerType | TupleOf) or (isinstance(of, Opaque) and not of.is_inert)
    return ANYWHERE if may_hold_arrays else NOWHERE


def of_input(description: TypeSignature) -> Residency:
    place = NOWHERE
    for leaf in leaves_of(description):
        if isinstance(leaf, tuple):
            place |= Residency.DEVICE_ARRAY if len(leaf) == 4 else Residency.HOST_ARRAY
        else:
            is_unknown = is_foreign(type_of(leaf, Progress())) and not is_sparse(leaf)
            place |= ANYWHERE if is_unknown else Residency.HOST_SCALAR
    return place


def is_sparse(cls: Any) -> bool:
    return hasattr(cls, "tocsr") and not defining_library(cls)


def either_kind(place: Residency) -> Residency:
    """Widen a residency to allow both a scalar and an array on each side that it includes."""
    host, device = Residency.HOST, Residency.DEVICE
    return (host if place & host else NOWHERE) | (device if place & device else NOWHERE)
