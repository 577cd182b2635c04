"""Differentiated values in and beside pandas' tables, against finite differences."""

import numpy as np
import pandas as pd
import pytest
from checker import inner, slope

import tangentish
from tangentish import TangentishError

DATA = pd.DataFrame(
    {
        "site": list("abacbbca"),
        "time": [0.5, 1.0, 2.0, 0.5, 1.5, 3.0, 1.0, 2.5],
        "level": [1.4, 1.1, np.nan, 1.7, 0.8, 0.3, 0.9, 0.5],
        "visits": [3, 1, 4, 1, 5, 9, 2, 6],
    },
    index=[7, 3, 5, 1, 8, 2, 6, 4],
)
HOURS = pd.date_range("2024-01-01", periods=8, freq="7h")
X = np.array([0.7, 1.3, 0.4])


def named(x):
    return pd.Series(x, index=list("abc"))


def modelled(x):
    return DATA.assign(model=x[0] * np.exp(-x[1] * DATA["time"]) + x[2] * DATA["visits"])


def numbers(x):
    return modelled(x)[["time", "level", "model"]]


def written_by_label(x):
    table = DATA.copy()
    table["model"] = 0.0
    for label in table.index[:3]:
        table.loc[label, "model"] = x[0] * table.at[label, "time"] + x[1]
    table.loc[table.site == "b", "level"] *= x[2]
    table.iloc[0, 4] = 2.0
    return table[["model", "level"]]


def written_through_a_shared_array(x):
    values = 2.0 * x
    column = pd.Series(values, copy=False)
    column.iloc[0] = 5.0
    column[1] = x[2] ** 2
    return values


def updated_in_place(x):
    total, column = np.ones(8), x[0] * DATA["level"]
    column += x[1]
    column.fillna(x[2], inplace=True)
    total *= column
    return total


CASES = {
    "missing values are skipped": lambda x: ((x[0] * DATA["time"] - DATA["level"]) ** 2).sum(),
    "NumPy calls the methods": lambda x: np.mean(x[0] * DATA.level) + np.std(DATA.level ** x[1]),
    "NumPy converts otherwise": lambda x: np.trapezoid(x[0] * DATA.time**2, x=DATA.visits) + np.dot(DATA.time[:3], x),
    "labels are aligned": lambda x: x[0] * DATA["time"] / (DATA["level"].iloc[::-1].iloc[:6] + x[1]),
    "a fill value": lambda x: (x[0] * DATA["level"]).add(x[1] * DATA["time"].iloc[:4], fill_value=x[2]),
    "a frame and a row": lambda x: DATA[["time", "level"]] * pd.Series({"level": x[0], "time": x[1]}) - x[:2],
    "a frame and a column": lambda x: numbers(x).div(x[0] + DATA["time"], axis=0),
    "products": lambda x: x[:2] @ DATA[["time", "visits"]].T + DATA[["time", "visits"]] @ x[1:],
    "ufuncs": lambda x: np.maximum(abs(-np.sin(x[0] * DATA.time)), x[2]).clip(upper=x[0]),
    "parameters by name": lambda x: named(x).a * named(x)["b"] + named(x).iloc[2] + named(x).to_dict()["c"],
    "map by a series": lambda x: DATA["site"].map(named(x)) * DATA["time"],
    "map by a function": lambda x: (x[0] * DATA["time"]).map(lambda t: np.sin(t) * x[1]),
    "apply to rows": lambda x: modelled(x).apply(lambda row: row.model * row["time"] + x[0], axis=1),
    "rows in a loop": lambda x: sum(row.model * row.time for row in modelled(x).itertuples()),
    "mixed rows in a loop": lambda x: sum(row["model"] ** 2 for _, row in modelled(x).iterrows()),
    "records": lambda x: pd.DataFrame([{"k": k, "y": x[k] ** 2} for k in range(3)]).y,
    "masks and sorting": lambda x: modelled(x).dropna().sort_values("model").pipe(lambda t: t[t.model > 1]).model,
    "where": lambda x: modelled(x).model.where(DATA.visits > 2, x[0]).shift(1).bfill(),
    "joining": lambda x: modelled(x).merge(named(x).rename("k").to_frame(), left_on="site", right_index=True).k,
    "a float key beside it": lambda x: modelled(x).copy().pivot_table("model", "time", "site"),
    "stacking": lambda x: pd.concat([numbers(x), numbers(2 * x)], axis=1).T.to_numpy(),
    "reductions of a frame": lambda x: numbers(x).var() + numbers(x).max(axis=1).median() + numbers(x).quantile(0.3),
    "running totals": lambda x: numbers(x).cumsum().diff() + numbers(x).cumprod(axis=1),
    "correlation": lambda x: modelled(x).model.corr(DATA.level),
    "group means": lambda x: modelled(x).groupby("site")["model"].mean(),
    "groups as columns": lambda x: modelled(x).groupby(["site", "time"], as_index=False, sort=False).sum().model,
    "group transforms": lambda x: (g := modelled(x).groupby("site").model).transform("std") + g.cumsum() + g.shift(),
    "named aggregation": lambda x: (
        modelled(x).groupby("site").agg(a=("model", "max"), b=("time", lambda t: t @ t * x[0]))
    ),
    "group apply": lambda x: (
        modelled(x).groupby("site")[["time", "model"]].apply(lambda g: g.time @ g.model * len(g.name))
    ),
    "groups in a loop": lambda x: sum(rows.model.prod() for _, rows in modelled(x).groupby("site")),
    "rolling": lambda x: numbers(x).rolling(3, min_periods=2, center=True).mean(),
    "resampling": lambda x: modelled(x).model.set_axis(HOURS).resample("D").sum(),
    "written by label": written_by_label,
    "written through a shared array": written_through_a_shared_array,
    "updated in place": updated_in_place,
}


def scalar(function):
    def total(x):
        values = np.ravel(np.asarray(function(x), float))
        return np.nansum(np.sin(values + np.arange(len(values))))

    return total


@pytest.mark.parametrize("name", CASES)
def test_both_modes(name):
    f, direction, before = scalar(CASES[name]), np.array([0.3, -0.8, 0.5]), DATA.copy()
    want = pytest.approx(slope(f, (X,), (direction,)), rel=1e-6)
    value, gradient = tangentish.value_and_grad(f)(X)
    assert value == pytest.approx(f(X), rel=1e-12)
    assert inner(gradient, direction) == want
    assert tangentish.jvp(f, (X,), (direction,))[1] == want
    assert DATA.equals(before)


@pytest.mark.parametrize("name", ["missing values are skipped", "group means", "apply to rows", "written by label"])
def test_second_order(name):
    f, direction = scalar(CASES[name]), np.array([0.3, -0.8, 0.5])
    want = slope(lambda x: tangentish.grad(f)(x) @ direction, (X,), (direction,))
    assert tangentish.hvp(f)(X, direction) @ direction == pytest.approx(want, rel=1e-5)


def test_a_value_of_the_outer_derivative_alone_keeps_its_slope():
    def slope_in_b(a):
        return tangentish.grad(lambda b: pd.DataFrame({"a": [a], "b": [b]}).copy().prod(axis=1).sum())(2.0)

    assert tangentish.grad(slope_in_b)(3.0) == 1.0


@pytest.mark.parametrize(
    "function",
    [
        lambda x: modelled(x).set_index(["site", "model"]).index.get_level_values(1).to_numpy().sum(),
        lambda x: modelled(x).groupby("model").time.sum().index.to_numpy().sum(),
        lambda x: modelled(x).model.astype("Float64").sum(),
        lambda x: float(modelled(x).model.astype(str).iloc[0]),
        lambda x: (x[0] * DATA.visits.astype("Int64")).sum(),
        lambda x: modelled(x).model.ewm(span=3).mean().sum(),
    ],
)
def test_what_would_lose_the_derivative_is_refused(function):
    with pytest.raises(TangentishError, match="test_pandas.py"):
        tangentish.grad(function)(X)


def test_constant_tables_stay_in_the_static_form():
    df = tangentish.grad(lambda x: np.sum(x[0] * DATA[DATA.site == "a"]["time"].to_numpy(float)))
    assert np.array_equal(df(X), [5.0, 0.0, 0.0])
