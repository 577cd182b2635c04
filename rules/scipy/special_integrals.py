"""Exponential, trigonometric and elliptic integrals, and the Lambert function."""

from typing import Any

import numpy as np
from scipy import special

from tangentish import d
from tangentish.extend import drop_discarded

from .. import adjoint, poles, tangent
from ..annotations import Array
from ..numpy.precision import in_double


@adjoint(special.exp1, elementwise=True, poles=True)
def exp1(y: Array, z: Array) -> None:
    d[z] = -d[y] * np.exp(-z) / z


@adjoint(special.expi, elementwise=True, poles=True)
def expi(y: Array, z: Array) -> None:
    d[z] = d[y] * np.exp(z) / z


@adjoint(special.expn, elementwise=True, poles=True)
def expn(y: Array, n: Array, x: Array) -> None:
    lower = special.expn(np.maximum(n, 1) - 1, x)
    d[x] = -d[y] * np.where(np.equal(n, 0), y + y / np.where(np.equal(n, 0), x, 1.0), lower)


@adjoint(special.sici, results=2, pole=poles.at_zero)
def sici(y: Any, x: Array) -> None:
    cosine = np.cos(x) / np.where((x == 0) & (d[y][1] == 0), 1.0, x)  # the pole of Ci must not spoil Si
    d[x] = d[y][0] * np.conj(np.sinc(x / np.pi)) + d[y][1] * np.conj(cosine)


@tangent(special.sici)
def sici_tangent(y: Any, x: Array) -> None:
    d[y] = d[x] * np.sinc(x / np.pi), drop_discarded(d[x] * np.cos(x) / x, d[x])


@adjoint(special.shichi, results=2, pole=poles.at_zero)
def shichi(y: Any, x: Array) -> None:
    cosine = np.cosh(x) / np.where((x == 0) & (d[y][1] == 0), 1.0, x)
    d[x] = d[y][0] * np.conj((np.sinh(x) + (x == 0)) / (x + (x == 0))) + d[y][1] * np.conj(cosine)


@tangent(special.shichi)
def shichi_tangent(y: Any, x: Array) -> None:
    d[y] = d[x] * (np.sinh(x) + (x == 0)) / (x + (x == 0)), drop_discarded(d[x] * np.cosh(x) / x, d[x])


@adjoint(special.fresnel, results=2)
def fresnel(y: Any, z: Array) -> None:
    phase = np.conj(0.5 * np.pi * z * z)
    d[z] = d[y][0] * np.sin(phase) + d[y][1] * np.cos(phase)


@tangent(special.fresnel)
def fresnel_tangent(y: Any, z: Array) -> None:
    phase = 0.5 * np.pi * z * z
    d[y] = d[z] * np.sin(phase), d[z] * np.cos(phase)


@adjoint(special.spence, elementwise=True, poles=True)
def spence(y: Array, z: Array) -> None:
    d[z] = d[y] * np.where(z == 1, 0.5 * z - 1.5, np.log(z) / (1.0 - z + (z == 1)))


@adjoint(special.lambertw, elementwise=True, poles=True, holomorphic=False)  # complex even for real z
def lambertw(y: Array, z: Array, k: Array = 0, tol: float = 1e-8) -> None:
    del k, tol
    d[z] = d[y] * np.conj(np.exp(-y) / (1.0 + y))


@adjoint(special.wrightomega, elementwise=True, poles=True)
def wrightomega(y: Array, z: Array) -> None:
    d[z] = d[y] * y / (1.0 + y)


# Legendre's integrals, through Carlson's forms (DLMF 19.25), which unlike the usual formulas do not divide by m.


@adjoint(special.ellipk, elementwise=True, poles=True)
def ellipk(y: Array, m: Array) -> None:
    d[m] = d[y] * special.elliprd(0.0, 1.0, 1.0 - m) / 6.0


@adjoint(special.ellipkm1, elementwise=True, poles=True)
def ellipkm1(y: Array, p: Array) -> None:
    d[p] = -d[y] * special.elliprd(0.0, 1.0, p) / 6.0


@adjoint(special.ellipe, elementwise=True, poles=True)
def ellipe(y: Array, m: Array) -> None:
    d[m] = -d[y] * special.elliprd(0.0, 1.0 - m, 1.0) / 6.0


def _half_turns(phi: Array) -> tuple[Array, Array, Array]:
    """The number of half turns in an angle, and the sine and squared cosine of the rest."""
    turns = np.round(phi / np.pi)
    rest = phi - np.pi * turns
    return turns, np.sin(rest), np.cos(rest) ** 2


@adjoint(special.ellipkinc, elementwise=True, poles=True)
def ellipkinc(y: Array, phi: Array, m: Array) -> None:
    turns, sine, square = _half_turns(phi)
    delta = 1.0 - m * sine * sine
    whole = 2.0 * turns * special.elliprd(0.0, 1.0, np.where(turns == 0, 1.0, 1.0 - m))
    d[phi] = d[y] / np.sqrt(delta)
    d[m] = d[y] * (whole + sine**3 * special.elliprd(square, 1.0, delta)) / 6.0


@adjoint(special.ellipeinc, elementwise=True, poles=True)
def ellipeinc(y: Array, phi: Array, m: Array) -> None:
    turns, sine, square = _half_turns(phi)
    delta = 1.0 - m * sine * sine
    whole = 2.0 * turns * special.elliprd(0.0, np.where(turns == 0, 1.0, 1.0 - m), 1.0)
    d[phi] = d[y] * np.sqrt(delta)
    d[m] = -d[y] * (whole + sine**3 * special.elliprd(square, delta, 1.0)) / 6.0


@adjoint(special.elliprf, elementwise=True, poles=True)
def elliprf(r: Array, x: Array, y: Array, z: Array) -> None:
    d[x] = -d[r] * special.elliprd(y, z, x) / 6.0
    d[y] = -d[r] * special.elliprd(z, x, y) / 6.0
    d[z] = -d[r] * special.elliprd(x, y, z) / 6.0


@adjoint(special.elliprd, composite=True)
def elliprd(x: Array, y: Array, z: Array) -> Array:
    # Carlson's duplication (DLMF 19.26.20), because the closed-form slopes are 0/0 wherever two arguments are equal.
    dtype = special.elliprd(np.ones_like(x), np.ones_like(y), np.ones_like(z)).dtype
    x, y, z = in_double(x), in_double(y), in_double(z)
    total, weight = 0.0, 1.0
    for _ in range(24):
        root_x, root_y, root_z = np.sqrt(x), np.sqrt(y), np.sqrt(z)
        shift = root_x * (root_y + root_z) + root_y * root_z
        total = total + 3.0 * weight / (root_z * (z + shift))
        x, y, z, weight = 0.25 * (x + shift), 0.25 * (y + shift), 0.25 * (z + shift), 0.25 * weight
    return np.asarray(total + weight * (0.2 * (x + y + 3.0 * z)) ** -1.5, dtype)[()]


@adjoint(special.ellipj, results=4)
def ellipj(y: Any, u: Array, m: Array) -> None:
    sn, cn, dn, _ = y
    d[u] = (d[y][0] * cn - d[y][1] * sn + d[y][3]) * dn - d[y][2] * m * sn * cn
