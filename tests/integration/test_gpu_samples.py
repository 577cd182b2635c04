"""Every rule's samples give NumPy's answer on CuPy arrays, or are refused for want of a function that CuPy lacks."""

import re

import pytest
from devices import assert_pullback_agrees, cp, fused, kernels_compile, on_host, taped  # noqa: F401
from samples import ALL
from standin.functions import LINES

import tangentish

pytestmark = pytest.mark.usefixtures("cp")

IN_CUPY = {re.match(r"[\w.]+", line)[0].replace("cupyx.", "").replace("cupy", "numpy") for line in LINES}
# CuPy has these, without an option or the complex numbers that a sample uses.
IN_PART = """numpy.linalg.svd numpy.nanvar numpy.nanstd numpy.quantile numpy.trim_zeros scipy.fft.dct scipy.fft.idct
    scipy.fft.dst scipy.fft.idst numpy.roots"""
ELEMENTWISE = ("arithmetic", "exponential", "indexing", "piecewise", "rounding", "scipy_special", "trigonometric")
SLOW_TO_COMPILE = ("scipy_distance", "polynomials")


def check(vjp, sample, seed):
    args = sample.draw(seed)
    try:
        assert_pullback_agrees(vjp, sample.function, args, on_host(sample.function, args))
    except AttributeError as error:
        assert error.name in ("aligned", "to_device")  # as in a plain call
    except tangentish.TangentishError as error:
        location, lacking = re.match(r"(\S+\.py):\d+: (?:.*?here: )?(.*) has no GPU form", str(error)).groups()
        assert location.startswith(sample.function.__code__.co_filename.rpartition("/")[0])
        is_complex = seed and lacking.startswith("scipy.special")
        assert lacking not in IN_CUPY or lacking in IN_PART.split() or is_complex, lacking


@pytest.mark.parametrize("sample", ALL, ids=repr)
def test_sample(sample):
    if not repr(sample).startswith(SLOW_TO_COMPILE):
        check(fused if repr(sample).startswith(ELEMENTWISE) else tangentish.vjp, sample, 0)
    check(taped, sample, 1)
