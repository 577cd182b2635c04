"""`cmath`, through the NumPy functions that have the same branch cuts."""

import cmath
import math

import numpy as np

from ..annotations import Array
from . import adjoint

adjoint(cmath.isnan, cmath.isinf, cmath.isfinite, cmath.isclose, constant=True, dtype=bool)


def _register(operation: object, function: np.ufunc) -> None:
    @adjoint(operation, composite=True, dtype=complex)
    def of_complex(z: Array, /) -> complex:
        return complex(function(complex(z)))


for _name in ("sqrt", "exp", "log10", "sin", "cos", "tan", "sinh", "cosh", "tanh"):
    _register(getattr(cmath, _name), getattr(np, _name))
for _name in ("sin", "cos", "tan", "sinh", "cosh", "tanh"):
    _register(getattr(cmath, f"a{_name}"), getattr(np, f"arc{_name}"))


@adjoint(cmath.log, composite=True, dtype=complex)
def log(z: Array, base: Array = None, /) -> complex:
    if z == 0 and base is None:
        raise ValueError("math domain error")
    return complex(np.log(complex(z)) if base is None else np.log(complex(z)) / np.log(complex(base)))


@adjoint(cmath.phase, composite=True, dtype=float)
def phase(z: Array, /) -> float:
    return float(np.angle(complex(z)))


@adjoint(cmath.polar, composite=True, results=2, dtype=(float, float))
def polar(z: Array, /) -> tuple[float, float]:
    return abs(complex(z)), cmath.phase(z)


@adjoint(cmath.rect, composite=True, dtype=complex)
def rect(r: Array, phi: Array, /) -> complex:
    return complex(float(r) * math.cos(phi), float(r) * math.sin(phi))
