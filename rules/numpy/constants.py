"""Functions that make arrays from nothing, or that inspect types and settings."""

from typing import Any

import numpy as np

from .. import adjoint

adjoint(np.bartlett, np.blackman, np.hamming, np.hanning, constant=True, dtype=np.float64, rank=1)


def _register_integer(kind: type) -> None:
    @adjoint(kind, constant=True, view="sometimes", dtype=kind, shape="value")
    def truncated(value: Any = 0, /) -> None: ...


for _code in "?" + np.typecodes["AllInteger"]:
    _register_integer(np.dtype(_code).type)

adjoint(np.dtype, np.promote_types, np.min_scalar_type, np.common_type, constant=True)
adjoint(np.finfo, constant=True, dtype=np.finfo)
adjoint(np.iinfo, constant=True, dtype=np.iinfo)
adjoint(np.errstate, constant=True, effects=True, dtype=np.errstate)
adjoint(np.can_cast, np.issubdtype, np.isdtype, np.iterable, constant=True, dtype=bool)
adjoint(np.ndarray.__array_namespace__, constant=True)
adjoint(
    *(np.array2string, np.array_repr, np.array_str, np.format_float_positional, np.format_float_scientific),
    *(np.binary_repr, np.base_repr, np.typename, np.mintypecode, np.get_include),
    constant=True,
    dtype=str,
)
adjoint(
    *(np.datetime64, np.timedelta64, np.datetime_as_string, np.datetime_data),
    *(np.busday_count, np.busday_offset, np.busdaycalendar, np.is_busday),
    constant=True,
)
adjoint(
    *(np.seterr, np.geterr, np.seterrcall, np.geterrcall, np.setbufsize, np.getbufsize),
    *(np.printoptions, np.set_printoptions, np.get_printoptions, np.info, np.show_config, np.show_runtime),
    constant=True,
    effects=True,
)
adjoint(np.load, np.loadtxt, np.genfromtxt, np.fromfile, np.fromregex, constant=True, effects=True)

# The abstract scalar types have no instances of their own: they serve only in type tests.
adjoint(
    *(np.generic, np.number, np.integer, np.signedinteger, np.unsignedinteger),
    *(np.inexact, np.floating, np.complexfloating, np.flexible, np.character),
    constant=True,
)

# The tape keeps copies of what it reads, so an array's flags are nothing to it.
adjoint(np.ndarray.setflags, constant=True, effects=True, dynamic=True)
