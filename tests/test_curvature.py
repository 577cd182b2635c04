"""Second derivatives at points where the first derivative has a special case."""

import numpy as np
import pytest

from tangentish import grad


@pytest.mark.parametrize(
    ("function", "curvature"), [(lambda x: np.logaddexp(0, x), 0.25), (np.sinc, -(np.pi**2) / 3), (np.i0, 0.5)]
)
def test_curvature_at_zero(function, curvature):
    assert grad(grad(function))(0.0) == pytest.approx(curvature)
