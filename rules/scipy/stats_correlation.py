"""`pearsonr` of two vectors in the static form. On the tape, SciPy's own source is followed."""

from typing import Any, NamedTuple

import numpy as np
from scipy import special, stats

from tangentish.extend import StandIn

from ..annotations import Array
from .attaching import plainly
from .static_form import leave_to_tape


class Correlation(NamedTuple):
    statistic: Array
    pvalue: Array


@StandIn.replacing(stats.pearsonr)
def pearsonr(function: Any, x: Array, y: Array) -> Correlation:
    plainly(function, x, y)  # which raises or warns for bad data
    one, other = np.asarray(x), np.asarray(y)
    if one.ndim != 1 or other.ndim != 1 or one.dtype != np.float64 or other.dtype != np.float64:
        leave_to_tape()
    one, other = one - np.mean(one), other - np.mean(other)
    r = np.clip((one / np.linalg.norm(one)) @ (other / np.linalg.norm(other)), -1.0, 1.0)
    shape = 0.5 * len(one) - 1.0
    return Correlation(r, 2.0 * special.betainc(shape, shape, 0.5 * (1.0 - np.abs(r))) if shape else np.float64(1.0))
