"""Run-time support for higher derivatives at kinks. `templates/kinks.py` describes the method."""

from typing import Any

import numpy as np

from ..objects.arrays import ARRAY
from .markers import RareCase
from .structures import is_inexact, map_leaves
from .transfers import beside


class AtKink(RareCase):
    def __str__(self) -> str:
        return "the point is on a kink, and this code was generated without the correction to the curvature there"


def probe_for(value: Any, seed: int) -> Any:
    """A generic direction with the value's structure, which lies along no kink. It is the same on every call."""
    generator = np.random.default_rng(seed)

    def draw(leaf: Any) -> Any:
        if not is_inexact(leaf):
            return leaf
        real, imaginary = generator.uniform(0.5, 1.5, (2, *np.shape(leaf)))
        numbers = np.array(real + 1j * imaginary if np.iscomplexobj(leaf) else real, np.result_type(leaf))
        return beside(numbers, leaf) if isinstance(leaf, ARRAY) else type(leaf)(numbers)

    return map_leaves(draw, value)
