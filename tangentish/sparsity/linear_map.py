"""A matrix that is known only by its products with vectors."""

from collections.abc import Callable
from typing import Any, NamedTuple

# Given a source of seeds, their number and whether they hold NaNs: the product with each, as rows.
Multiply = Callable[[Callable[[int, int], Any], int, bool], Any]


class LinearMap(NamedTuple):
    shape: tuple[int, int]
    right: Multiply | None  # the matrix times vectors
    left: Multiply | None

    @property
    def T(self) -> "LinearMap":
        return LinearMap((self.shape[1], self.shape[0]), self.left, self.right)
