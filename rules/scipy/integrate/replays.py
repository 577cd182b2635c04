"""Join what a solver has computed on plain numbers to the derivative of a replay of its work."""

from typing import Any

import numpy as np

from tangentish import d
from tangentish.extend import Record, unsupported

from ... import adjoint, tangent
from ...annotations import Array
from ...variations import variation


def refused_where(x: Array, mask: Array, cause: str) -> Array:
    """A copy of `x` whose masked entries have no derivative. That is an error only if the result depends on them."""
    return x * 1.0


@adjoint(refused_where, dtype="same", shape="x")
def refused_where_rule(y: Array, x: Array, mask: Array, cause: str) -> None:
    if np.any(mask & (d[y] != 0)):
        raise NotImplementedError(cause)
    d[x] = d[y]


@tangent(refused_where)
def refused_where_tangent(y: Array, x: Array, mask: Array, cause: str) -> None:
    del cause
    d[y] = np.where(mask, np.nan, d[x])  # forward mode cannot wait to see whether it is used


def diagnostic(value: Array, solution: Array) -> Array:
    """A number that depends on the path that the solver took to the solution, such as an estimate of its error."""
    cause = "a solver's error estimates and step sizes have no derivative; use stop_gradient on them"
    return refused_where(value + np.real(np.sum(variation(solution))), True, cause)


def diagnostics(report: Any, solution: Array) -> Any:
    """A solver's report, with each float in it made a `diagnostic`."""
    if isinstance(report, tuple):
        return tuple([diagnostics(each, solution) for each in report])
    if isinstance(report, dict):
        return {name: diagnostics(each, solution) for name, each in report.items()}
    has_floats = isinstance(report, float) or (isinstance(report, np.ndarray) and report.dtype.kind == "f")
    return diagnostic(report, solution) if has_floats else report


class Result(Record):
    """Stands for SciPy's result objects, whose attributes can also be read as items."""

    def __getitem__(self, name: str) -> Any:
        return getattr(self, name)

    def get(self, name: str, default: Any = None) -> Any:
        return getattr(self, name, default)

    def keys(self) -> Any:
        return vars(self).keys()


def missing(name: str, owner: Any) -> Any:
    """What `__getattr__` does in a stand-in for one of SciPy's objects."""
    raise AttributeError(name)


@adjoint(missing, composite=True, dynamic=True)
def missing_rule(name: str, owner: Any) -> Any:
    if name.startswith("_"):
        raise AttributeError(name)
    unsupported(f"the attribute {name} of a solver's interpolant has no derivative; call the interpolant")
