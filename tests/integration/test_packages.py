"""Gradients through published packages, which have no rules of their own."""

import re
import runpy
from pathlib import Path

import numpy as np
import pvlib
import pytest
import statsmodels.api as sm
from sklearn import decomposition, linear_model, metrics

import tangentish

rng = np.random.default_rng(0)
FEATURES, COUNTS = rng.normal(size=(12, 3)), rng.poisson(3.0, 12)

CALLS = {
    "a diode": lambda p: pvlib.pvsystem.i_from_v(np.arange(4.0), 7.0 * p[0], 6e-10, p[1], 300.0, p[2]).sum(),
    "a likelihood": lambda p: sm.Poisson(COUNTS, FEATURES).loglike(p),
    "a cached result": lambda p: sm.OLS(np.sin(FEATURES @ p), FEATURES).fit().rsquared,
    "a validated metric": lambda p: metrics.mean_absolute_error(COUNTS, FEATURES @ p),
    "an estimator": lambda p: linear_model.Ridge(0.5).fit(FEATURES, np.sin(FEATURES @ p)).intercept_,
    "a decomposition": lambda p: decomposition.PCA(2).fit(FEATURES * p).explained_variance_[0],
}


@pytest.mark.parametrize("name", CALLS)
def test_the_gradient_matches_finite_differences(name):
    point = np.array([0.9, 0.4, 1.3])
    tangentish.check_grad(CALLS[name], point)
    _, slope = tangentish.jvp(CALLS[name], (point,), (point,))
    assert slope == pytest.approx(tangentish.grad(CALLS[name])(point) @ point)


def test_a_model_that_was_built_earlier_is_static_and_may_change():
    model, point = sm.Poisson(COUNTS, FEATURES.copy()), np.array([0.1, 0.4, -0.3])
    derivative = tangentish.grad(lambda p: model.loglike(p))
    for change in (
        lambda: None,
        lambda: model.exog.fill(0.5),
        lambda: setattr(model, "exog", np.cos(FEATURES)),
        lambda: setattr(model, "offset", np.sin(COUNTS)),
    ):
        change()
        assert derivative(point) == pytest.approx(model.score(point))
        assert tangentish.explain(derivative) == []


def test_the_example_in_the_readme(tmp_path):
    (block,) = re.findall(r"```py\n(.*?)```", (Path(__file__).parents[2] / "README.md").read_text("utf-8"), re.DOTALL)
    (tmp_path / "panel.py").write_text(block, "utf-8")
    names = runpy.run_path(str(tmp_path / "panel.py"), {"tangentish": tangentish})
    rate = 25.0 * 600.0 / 11e3
    warming = 720.0 / 25.0**2 * (rate * np.exp(-rate) - 1.0 + np.exp(-rate))
    assert names["watts_gained"] == pytest.approx(-0.004 * 240.0 * warming, rel=1e-2)
