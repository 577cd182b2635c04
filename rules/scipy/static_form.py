"""What the stand-ins for SciPy's objects share. They cover the usual calls, and leave the others to the tape."""

from typing import Any

from tangentish import d
from tangentish.extend import is_differentiated

from .. import adjoint
from ..annotations import Array


def leave_to_tape() -> Any:
    """The static form gives up wherever it meets this, in whichever branch."""
    return is_differentiated(None)


def unchanging(values: Array) -> Array:
    """SciPy may keep the array itself. Declaring that the view overlaps leaves any later write to the tape."""
    return values[...]


@adjoint(unchanging, linear=True, view="overlapping", shape="values")
def unchanging_rule(y: Array, values: Array) -> None:
    d[values] = d[y]
