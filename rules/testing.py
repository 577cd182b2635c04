"""The assertions of `np.testing`, which only look at their arguments."""

import numpy as np

from . import adjoint

adjoint(
    *(np.testing.assert_, np.testing.assert_equal, np.testing.assert_allclose, np.testing.assert_almost_equal),
    *(np.testing.assert_approx_equal, np.testing.assert_array_equal, np.testing.assert_array_less),
    *(np.testing.assert_array_almost_equal, np.testing.assert_array_almost_equal_nulp, np.testing.assert_array_max_ulp),
    constant=True,
    effects=True,
)
