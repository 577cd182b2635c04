"""Rules for scipy.spatial.distance. Like a norm, a distance has slope 0 where it is 0."""

from typing import Any

import numpy as np
from scipy import special
from scipy.spatial import distance

from tangentish import d, stop_gradient
from tangentish.extend import derivative_order, drop_discarded

from .. import adjoint, kinks, tangent
from ..annotations import Array
from ..numpy.precision import in_double
from .dtypes import dtype_of_call

adjoint(distance.hamming, distance.num_obs_dm, distance.num_obs_y, constant=True)
adjoint(distance.is_valid_dm, distance.is_valid_y, constant=True)


@adjoint(distance.squareform, linear=True, discards=True, dtype="same")
def squareform(y: Array, X: Array, force: str = "no", checks: bool = True) -> None:
    del force, checks
    if X.ndim == 1:
        d[X] = distance.squareform(d[y] + d[y].T, checks=False)
    else:  # only the upper triangle is read
        d[X] = np.triu(distance.squareform(d[y]))


def euclidean_between(XA: Array, XB: Array, squared: bool) -> Array:
    return distance.cdist(XA, XB, "sqeuclidean" if squared else "euclidean")


def euclidean_within(X: Array, squared: bool) -> Array:
    return distance.pdist(X, "sqeuclidean" if squared else "euclidean")


def _pull(weights: Array, points: Array, others: Array, exactly: Any) -> Array:
    """The sums over j of weights[i, j] * (points[i] - others[j])."""
    if exactly:
        return np.sum(drop_discarded(weights[:, :, None] * (points[:, None] - others), weights[:, :, None]), 1)
    return np.sum(weights, 1)[:, None] * (points - others[:1]) - weights @ (others - others[:1])


def has_extremes(distances: Array, squared: bool = False) -> bool:
    """Whether some points are so close, so far or so undefined that a matrix product would lose their difference."""
    largest = distances.max(initial=0.0)
    return not largest < np.inf or (not squared and bool(np.any((distances < 1e-6 * largest) & (distances > 0))))


adjoint(has_extremes, constant=True, dtype=bool)


def _between_kink(y: Array, XA: Array, XB: Array, dXA: Array, dXB: Array, squared: bool) -> kinks.Kink:
    return (y == 0) & (not squared), 0.0 * y, 1.0, euclidean_between(XA, XB, True), euclidean_between(dXA, dXB, True)


def _within_kink(y: Array, X: Array, dX: Array, squared: bool) -> kinks.Kink:
    return (y == 0) & (not squared), 0.0 * y, 1.0, euclidean_within(X, True), euclidean_within(dX, True)


@adjoint(euclidean_between, dtype=np.float64, rank=2, kink=_between_kink)
def euclidean_between_rule(y: Array, XA: Array, XB: Array, squared: bool) -> None:
    weights = 2.0 * d[y] if squared else d[y] / np.where(y == 0, np.inf, y)
    exactly = y.size == 0 or has_extremes(y, squared)
    d[XA] = _pull(weights, XA, XB, exactly)
    d[XB] = _pull(weights.T, XB, XA, exactly)


@adjoint(euclidean_within, dtype=np.float64, rank=1, kink=_within_kink)
def euclidean_within_rule(y: Array, X: Array, squared: bool) -> None:
    weights = 2.0 * d[y] if squared else d[y] / np.where(y == 0, np.inf, y)
    d[X] = _pull(distance.squareform(weights), X, X, has_extremes(y, squared))


def _stretch(points: Array, others: Array, dpoints: Array, exactly: Any) -> Array:
    """The products (points[i] - others[j]) @ dpoints[i]."""
    if exactly:
        return np.sum((points[:, None] - others) * dpoints[:, None], -1)
    return np.sum((points - others[:1]) * dpoints, 1)[:, None] - dpoints @ (others - others[:1]).T


@tangent(euclidean_between)
def euclidean_between_tangent(y: Array, XA: Array, XB: Array, squared: bool) -> None:
    exactly = y.size == 0 or has_extremes(y, squared)
    stretch = _stretch(XA, XB, d[XA], exactly) + _stretch(XB, XA, d[XB], exactly).T
    d[y] = 2.0 * stretch if squared else stretch / np.where(y == 0, np.inf, y)


@tangent(euclidean_within)
def euclidean_within_tangent(y: Array, X: Array, squared: bool) -> None:
    one_way = _stretch(X, X, d[X], has_extremes(y, squared))
    stretch = distance.squareform(one_way + one_way.T, checks=False)
    d[y] = 2.0 * stretch if squared else stretch / np.where(y == 0, np.inf, y)


def root_of_form(x: Array, difference: Array) -> Array:
    """The square root of a quadratic form in the difference of two points."""
    return np.sqrt(x)


def _root_kink(y: Array, x: Array, ddifference: Array) -> kinks.Kink:
    return kinks.at_zero(y, x, np.sum(kinks.squared(ddifference), -1))


@adjoint(root_of_form, dtype="float", shape="x", kink=_root_kink)
def root_of_form_rule(y: Array, x: Array, difference: Array) -> None:
    d[x] = 0.5 * d[y] / np.where(y == 0, np.inf, y)
    d[difference] = None


@tangent(root_of_form)
def root_of_form_tangent(y: Array, x: Array, difference: Array) -> None:
    d[y] = 0.5 * d[x] / np.where(y == 0, np.inf, y)


def _minkowski(difference: Array, p: Array, w: Array) -> Array:
    total = _total(np.abs(difference) ** p if np.iscomplexobj(difference) else _absolute_power(difference, p), w)
    at_zero: Array = 0.0
    if derivative_order() > 1:  # the same zero, with the kink of a norm
        scaled = difference if w is None else difference * np.asarray(w) ** (1.0 / p)
        at_zero = np.linalg.vector_norm(scaled, axis=-1, ord=stop_gradient(p))
    return np.where(total == 0, at_zero, np.where(total == 0, 1.0, total) ** (1.0 / p))[()]


def _total(terms: Array, w: Array) -> Array:
    return np.sum(terms if w is None else terms * np.asarray(w), -1)


def _along_last_axis(u: Array, v: Array, metric: str, p: Array = 2.0, w: Array = None, V: Array = None) -> Array:
    """The distance along the last axis. `V` is the variances or inverse covariance, if the metric needs one."""
    if metric == "sqeuclidean":
        return _total(_absolute_power(u - v, 2), w)
    if metric == "euclidean":
        return root_of_form(_total(kinks.squared(u - v), w), u - v)
    if metric == "cityblock":
        return _total(np.abs(u - v), w)
    if metric == "chebyshev" or (metric == "minkowski" and p == np.inf):
        return np.max(np.abs(u - v) if w is None else np.where(np.asarray(w) > 0, np.abs(u - v), 0.0), -1)
    if metric == "minkowski":
        if p <= 0:
            raise ValueError("p must be greater than 0")
        return _minkowski(u - v, p, w)
    if metric == "correlation":
        count = u.shape[-1] if w is None else np.sum(w)
        u, v = u - (_total(u, w) / count)[..., None], v - (_total(v, w) / count)[..., None]
    if metric in ("cosine", "correlation"):
        return clip_rounding(1.0 - _total(u * v, w) / np.sqrt(_total(u * u, w) * _total(v * v, w)))
    if metric == "seuclidean":
        return root_of_form(np.sum(in_double(u - v) ** 2 / np.asarray(V), -1), u - v)
    if metric == "mahalanobis":
        return root_of_form(np.sum(((u - v) @ np.atleast_2d(V)) * (u - v), -1), u - v)
    if metric == "braycurtis":
        return _total(np.abs(u - v), w) / _total(np.abs(u + v), w)
    if metric == "canberra":
        size = np.abs(u) + np.abs(v)
        return _total(np.abs(u - v) / (size + (size == 0)), w)
    if metric == "jensenshannon":
        u, v = u / np.sum(u, -1, keepdims=True), v / np.sum(v, -1, keepdims=True)
        entropies = special.rel_entr(u, 0.5 * (u + v)) + special.rel_entr(v, 0.5 * (u + v))
        return root_of_form(0.5 * np.sum(entropies, -1), u - v)
    raise NotImplementedError("this metric has no rule; aliases such as 'euclid' must be spelled out")


def _absolute_power(x: Array, p: Array) -> Array:
    x = in_double(x)
    if np.iscomplexobj(x) or p <= 1:
        return np.abs(x) ** p
    return x**2 if isinstance(p, int) and p == 2 else np.where(x < 0, -x, x) ** p  # abs would lose the curvature at 0


def clip_rounding(x: Array) -> Array:
    """Clip a cosine distance to its range. Only rounding takes one outside, so the slope stays 1."""
    return np.clip(x, 0.0, 2.0)


@adjoint(clip_rounding, elementwise=True, dtype="float")
def clip_rounding_rule(y: Array, x: Array) -> None:
    d[x] = d[y]


def _spread(points: Array, metric: str, V: Array, VI: Array) -> Array:
    if metric == "seuclidean":
        return np.var(points, 0, ddof=1) if V is None else V
    if metric == "mahalanobis":
        return np.linalg.inv(np.atleast_2d(np.cov(points.T))).T if VI is None else VI
    return None


@adjoint(distance.cdist, composite=True, rank=2)
def cdist(
    XA: Array,
    XB: Array,
    metric: Any = "euclidean",
    *,
    p: Array = None,
    w: Array = None,
    V: Array = None,
    VI: Array = None,
) -> Array:
    if callable(metric):
        _check_no_options(p, w, V, VI)
        return np.array([[metric(u, v) for v in np.asarray(XB)] for u in np.asarray(XA)], np.float64)
    a, b = np.asarray(XA, np.float64), np.asarray(XB, np.float64)
    if metric in ("euclidean", "sqeuclidean") and w is None:
        return euclidean_between(a, b, metric == "sqeuclidean")
    if a.ndim != 2 or a.shape[1:] != b.shape[1:]:
        raise ValueError("XA and XB must be matrices with the same number of columns.")
    if metric == "cosine" and w is None:
        a, b = a / np.sqrt(np.sum(a * a, 1, keepdims=True)), b / np.sqrt(np.sum(b * b, 1, keepdims=True))
        return clip_rounding(1.0 - a @ b.T)
    return _along_last_axis(
        a[:, None], b, metric, 2.0 if p is None else p, w, _spread(np.concatenate([a, b]), metric, V, VI)
    )


@adjoint(distance.pdist, composite=True, rank=1)
def pdist(
    X: Array, metric: Any = "euclidean", *, p: Array = None, w: Array = None, V: Array = None, VI: Array = None
) -> Array:
    if callable(metric):
        _check_no_options(p, w, V, VI)
        rows = np.asarray(X)
        return np.array([metric(rows[i], v) for i in range(len(rows)) for v in rows[i + 1 :]], np.float64)
    points = np.asarray(X, np.float64)
    if metric in ("euclidean", "sqeuclidean") and w is None:
        return euclidean_within(points, metric == "sqeuclidean")
    if points.ndim != 2:
        raise ValueError("A 2-dimensional array must be passed.")
    first, second = np.triu_indices(len(points), 1)
    return _along_last_axis(
        points[first], points[second], metric, 2.0 if p is None else p, w, _spread(points, metric, V, VI)
    )


def _check_no_options(p: Array, w: Array, V: Array, VI: Array) -> None:
    if p is not None or w is not None or V is not None or VI is not None:
        raise NotImplementedError("options cannot be passed on to a metric that is a function; use functools.partial")


def _pair(dtype: Any, u: Array, v: Array, metric: str, p: Array = 2.0, w: Array = None, V: Array = None) -> Array:
    if np.iscomplexobj(dtype.type(0)):
        raise NotImplementedError("this metric is complex for complex vectors")
    u, v = np.asarray(u), np.asarray(v)
    if metric in ("sqeuclidean", "cosine", "correlation", "braycurtis", "canberra"):  # the rest subtract as they are
        u, v = in_double(u), in_double(v)
    return np.asarray(_along_last_axis(u, v, metric, p, w, V), dtype)[()]


def _weighted(metric: str) -> None:
    function = getattr(distance, metric)

    @adjoint(function, composite=True)
    def between_vectors(u: Array, v: Array, w: Array = None) -> Array:
        return _pair(dtype_of_call(function, u, v, w), u, v, metric, 2.0, w)


for _metric in ("euclidean", "sqeuclidean", "cityblock", "chebyshev", "cosine", "braycurtis", "canberra"):
    _weighted(_metric)


@adjoint(distance.minkowski, composite=True)
def minkowski(u: Array, v: Array, p: Array = 2, w: Array = None) -> Array:
    return _pair(dtype_of_call(distance.minkowski, u, v, p, w), u, v, "minkowski", p, w)


@adjoint(distance.correlation, composite=True)
def correlation(u: Array, v: Array, w: Array = None, centered: bool = True) -> Array:
    return _pair(dtype_of_call(distance.correlation, u, v, w), u, v, "correlation" if centered else "cosine", 2.0, w)


@adjoint(distance.seuclidean, composite=True)
def seuclidean(u: Array, v: Array, V: Array) -> Array:
    return _pair(dtype_of_call(distance.seuclidean, u, v, V), u, v, "seuclidean", 2.0, None, V)


@adjoint(distance.mahalanobis, composite=True)
def mahalanobis(u: Array, v: Array, VI: Array) -> Array:
    return _pair(dtype_of_call(distance.mahalanobis, u, v, VI), u, v, "mahalanobis", 2.0, None, VI)


@adjoint(distance.jensenshannon, composite=True)
def jensenshannon(p: Array, q: Array, base: Array = None, *, axis: int = 0, keepdims: bool = False) -> Array:
    if np.ndim(p) != np.ndim(q):
        raise NotImplementedError("p and q have different numbers of axes")
    result = _along_last_axis(np.moveaxis(p, axis, -1), np.moveaxis(q, axis, -1), "jensenshannon")
    result = result if base is None else result / np.sqrt(np.log(base))
    return np.expand_dims(result, axis) if keepdims else result
