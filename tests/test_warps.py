"""The warps of scipy.ndimage give SciPy's own values in every mode, and have derivatives in every argument."""

import numpy as np
import pytest
from forms import FORMS
from orders import check_refusal, check_two_orders
from scipy import ndimage
from tangentish_rules.scipy.ndimage import warps as ndimage_warps

import tangentish

MODES = "constant", "grid-constant", "nearest", "reflect", "grid-mirror", "mirror", "wrap", "grid-wrap"
IMAGE = np.random.default_rng(0).normal(size=(5, 7))
PLACES = np.random.default_rng(1).uniform(-20.0, 20.0, (2, 40))

CALLS = [
    ("map_coordinates", (np.hstack([PLACES, np.round(2 * PLACES) / 2]),), {}),
    ("shift", ((1.3, -2),), {}),
    ("zoom", (1.7,), {"prefilter": False}),
    ("zoom", ((2.4, 0.5),), {"grid_mode": True}),
    ("affine_transform", ([[0.7, 0.1, 0.2], [0.3, 0.9, -0.1]],), {"output_shape": (3, 9)}),
    ("rotate", (90,), {}),
    ("rotate", (25,), {"reshape": False}),
]


@pytest.mark.filterwarnings("ignore:It is recommended")
@pytest.mark.parametrize("mode", MODES)
def test_values_inside_on_the_edge_and_far_outside(mode):
    for order in range(6):
        for name, args, options in CALLS:
            options = {"order": order, "mode": mode, "cval": 0.7, **options}
            got, want = (getattr(each, name)(IMAGE, *args, **options) for each in (ndimage_warps, ndimage))
            np.testing.assert_allclose(got, want, atol=1e-11, err_msg=f"{name} of order {order}")


@pytest.mark.parametrize(("mode", "order"), [("constant", 3), ("grid-constant", 2), ("wrap", 5), ("reflect", 1)])
def test_slopes_in_the_image_the_coordinates_and_the_fill(mode, order):
    def warped(a):
        return ndimage.map_coordinates(a, 3.0 * a[:2] + 2.0, None, order, mode, a[4, 4])

    check_two_orders(warped, IMAGE)


def test_a_stack_of_images_turns_by_an_angle():
    check_two_orders(lambda a: ndimage.rotate(np.stack([a, a * a], 1), 20.0 + a[0, 0], (0, 2), mode="mirror"), IMAGE)


@pytest.mark.parametrize("mode", ["mirror", "nearest", "grid-wrap"])
def test_the_filter_is_transposed_along_a_long_axis(mode):
    line = np.sin(np.arange(70.0) ** 2)
    _, pullback = FORMS["taped"](lambda a: ndimage.spline_filter1d(a, 5, mode=mode), line)
    np.testing.assert_allclose(pullback(line)[0], line @ ndimage.spline_filter1d(np.eye(70), 5, 0, mode=mode))


def test_a_linear_warp_has_the_slope_from_inside_at_the_last_pixel():
    slopes = tangentish.grad(lambda x: np.sum(ndimage.map_coordinates([0.0, 1.0, 4.0], x[None], order=1)))
    assert slopes(np.arange(3.0)).tolist() == [1.0, 3.0, 3.0]
    assert tangentish.explain(slopes) == []


def test_an_image_of_integers_is_refused():
    check_refusal(lambda by: np.sum(ndimage.shift(np.arange(5), by)), 0.3, "output=float")
