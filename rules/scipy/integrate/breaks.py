"""Find where a callback jumps or has a kink, and whether that place moves with what is differentiated.

The derivative of an integral has a term for each jump that moves, and its second derivative one for each kink. No
replay has those terms, since a comparison has slope 0.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ...annotations import Array

Curve = Callable[[float], Array]  # a vector of values of order 1

_NOISE = 1e-9
_ROUNDING_STEP = 1e-6  # a jump below this is taken for the rounding of single precision
_LEVELS = 6  # the halvings over which a rate of decay is measured


@dataclass(frozen=True)
class Break:
    points: tuple[float, ...]  # three, evenly spaced and very close, with the break among them
    bend: Array  # the second difference there
    is_jump: bool  # or a cusp or a pole; otherwise a kink

    def spoils(self, order: int, nearby: Curve) -> bool:
        """Whether derivatives of this order have a term for it: the nearby curve does not have it in the same place."""
        if not self.is_jump and order < 2:
            return False
        left, middle, right = map(nearby, self.points)
        is_broken = self.bend >= 0.01 * np.max(self.bend)
        return bool(np.any(is_broken & (np.abs(left - 2.0 * middle + right) < 0.5 * self.bend)))


def find_break(curve: Curve, low: float, high: float) -> Break | None:
    """Zoom in on the largest second difference.

    Halving the spacing leaves it as it is at a jump, halves it at a kink, and quarters it on a smooth curve.
    """
    points = [low, 0.5 * (low + high), high]
    values, sizes = list(map(curve, points)), list[float]()
    found = None
    while len(sizes) < 40 and abs(points[2] - points[0]) > 64.0 * np.spacing(abs(points[1])):
        for place in (2, 1):
            points.insert(place, 0.5 * (points[place - 1] + points[place]))
            values.insert(place, curve(points[place]))
        bends = np.abs(np.diff(values, 2, axis=0))
        best = int(np.argmax(np.max(bends, axis=1)))
        if not np.all(np.isfinite(bends)) or np.max(bends[best]) < _NOISE * (1.0 if sizes else 100.0):
            break
        points, values = points[best : best + 3], values[best : best + 3]
        sizes.append(np.max(bends[best]))
        if len(sizes) > _LEVELS:
            exponent = np.log2(sizes[-1 - _LEVELS] / sizes[-1]) / _LEVELS
            if exponent > 1.4:
                return None
            found = Break(tuple(points), bends[best], exponent < 0.7)
    return None if found and found.is_jump and max(sizes) < _ROUNDING_STEP else found
