"""Hold a varied call, in one form, against the plain call."""

import warnings

import numpy as np
from checker import inner, random_like, slope
from forms import FORMS, FORWARD_FORMS

from tangentish import TangentishError
from tangentish.runtime.overwriting import SCRATCH_IS_READ
from tangentish.runtime.structures import is_inexact, leaves, map_leaves

from .calls import Program


class NotComparable(Exception):
    """The library itself rejects the call, or it is degenerate in float64 too."""


def _plainly(function, args):
    return function(*args)


def _run_plainly(program):
    try:
        value, constants = program.run(_plainly, program.args)
    except Exception as error:
        raise NotComparable from error
    if not all(isinstance(each, np.ndarray | np.generic | int | float | complex | None) for each in leaves(value)):
        raise NotComparable
    if not all(np.all(np.isfinite(each)) for each in leaves(value[0]) if each is not None):
        raise NotComparable
    return value, constants


def _derivative(form, cotangent, direction):
    """A form's value, and the product of its Jacobian with a cotangent on the left and a direction on the right."""

    def in_reverse(function, args):
        value, pullback = FORMS[form](function, *args)
        return value, inner(direction, pullback(_like(value, cotangent)))

    def forwards(function, args):
        value, tangent = FORWARD_FORMS[form.removesuffix(" forward")](function, tuple(args), tuple(direction))
        return value, inner(cotangent, tangent)

    return forwards if form.endswith(" forward") else in_reverse


def _like(value, cotangent):
    def fit(leaf, part):
        if not is_inexact(leaf):
            return None
        part = np.zeros(np.shape(leaf)) if part is None else part
        return np.asarray(part if np.iscomplexobj(leaf) else np.real(part), np.result_type(leaf))[()]

    return map_leaves(fit, value, cotangent)


def _distance(got, want):
    """The largest difference between finite entries, relative to the largest of them."""
    worst = 0.0
    for one, other in zip(leaves(got), leaves(want), strict=True):
        if np.shape(one) != np.shape(other):
            return np.inf
        if other is not None:
            one, other = np.asarray(one, complex), np.asarray(other, complex)
            finite = np.isfinite(other)
            differences = np.nan_to_num(np.abs(one[finite] - other[finite]), nan=np.inf)
            worst = max(worst, np.max(differences, initial=0.0) / np.max(np.abs(other[finite]), initial=1e-3))
    return worst


def _rounding(value):
    floats = (np.result_type(each) for each in leaves(value) if is_inexact(each))
    return max([1e-9, *(200 * np.finfo(each).eps for each in floats)])


def _layout(array):
    """What decides the order of `ravel("K")`, and whether `ravel` gives a view."""
    long = [axis for axis, length in enumerate(array.shape) if length > 1]
    order = sorted(long, key=lambda axis: -abs(array.strides[axis]))
    return array.size and (order, array.flags.c_contiguous, array.flags.f_contiguous)


def _arrays(*trees):
    return [each if np.ndim(each) else np.zeros(()) for each in leaves(trees)]


def _overlaps(results, operands):
    return [np.shares_memory(result, operand) for result in _arrays(results) for operand in _arrays(operands)]


def _check_kinds(got, want, reads_layout):
    """The results have the plain call's dtypes, share memory as its do and, if the program can tell, their layouts."""
    (value, operands), constants = got
    (plain_value, plain_operands), plain_constants = want
    dtypes = [[each is None or np.result_type(each) for each in leaves(tree)] for tree in (value, plain_value)]
    assert dtypes[0] == dtypes[1], f"dtypes: {dtypes[0]}, not {dtypes[1]}"
    overlaps = _overlaps(value, (operands, constants)), _overlaps(plain_value, (plain_operands, plain_constants))
    assert overlaps[0] == overlaps[1], f"aliasing: {overlaps[0]}, not {overlaps[1]}"
    layouts = [list(map(_layout, _arrays(tree))) for tree in (value, plain_value)]
    assert not reads_layout or layouts[0] == layouts[1], f"layout: {layouts[0]}, not {layouts[1]}"


def _by_differences(program, cotangent, direction):
    """None at a kink or a jump, where the answer depends on the step, and where rounding would swamp it."""

    def along(*at):
        return inner(cotangent, program.run(_plainly, at)[0])

    try:
        size = abs(along(*program.args))
        coarse, fine = (slope(along, tuple(program.args), direction, step) for step in (1e-4, 1e-5))
    except (ValueError, np.linalg.LinAlgError):
        return None
    return fine if size < 1e4 and abs(coarse - fine) <= 1e-7 * max(abs(fine), 1.0) else None


def _by_wide_call(wide, form, cotangent, direction):
    """The value and the slope with the constants in float64."""
    try:
        (value, found), _ = wide.run(_derivative(form, cotangent, direction), wide.args)
    except (TangentishError, np.linalg.LinAlgError) as refusal:
        raise NotComparable from refusal
    if not abs(found) < 1e20:  # at a pole, or dividing by rounding errors
        raise NotComparable
    return value, found


def _has_shape_parameters(call):
    """SciPy's distributions compute in the dtype of these, each in a way of its own. The rules use float64."""
    return bool(getattr(getattr(call.function, "__self__", None), "numargs", 0))


def _is_due(refusal, call, value):
    """Whether it is one of the few refusals that a variation may bring about."""
    return (
        (SCRATCH_IS_READ in refusal and call.returns_operands)
        or ("rounded" in refusal and not is_inexact(value))
        or "wraps around" in refusal
        or "arbitrary phase" in refusal  # the cotangent is random
        or "option writeable" in refusal  # of windows that overlap
    )


def _check_value(got, plain, exact):
    """Where the library itself wraps around or rounds coarsely, a rule may do so too, or give what float64 gives."""
    error, rounding = _distance(plain[0], exact), _rounding(plain[0])
    if error <= 1e-5 or _distance(got[0], exact) > rounding:
        distance = _distance(got, plain)
        assert distance <= max(rounding, 30 * error + 1e-6 if 0 < error <= 1e-2 else 0.0), f"off by {distance:.1e}"


def check(variant, form):
    with warnings.catch_warnings(action="ignore"):
        program, rng = Program(variant.call), np.random.default_rng(0)
        plain, wide = _run_plainly(program), variant.wide and Program(variant.wide)
        exact = (_run_plainly(wide) if wide else plain)[0]
        error, rounding = _distance(plain[0], exact), _rounding(plain[0])
        if error == np.inf or (error > 1e-6 and _has_shape_parameters(variant.call)):
            raise NotComparable
        seeds = random_like(plain[0], rng), random_like(tuple(program.args), rng)
        wide_value, want = _by_wide_call(wide, "taped", *seeds) if wide else (exact, None)
        if variant.wide is not variant.call and _distance(wide_value, exact) > rounding:
            raise NotComparable  # so far out that the library and the rule lose different digits

        try:
            (value, got), constants = program.run(_derivative(form, *seeds), program.args)
        except TangentishError as refusal:
            if _is_due(str(refusal), variant.call, plain[0][0]):
                return
            raise
        _check_kinds((value, constants), plain, variant.call.reads_layout)
        _check_value((value, constants), plain, exact)

        tolerance = max(10 * rounding, 100 * error if error <= 1e-2 else 0.0)
        if wide and np.isnan(got):  # at a pole, one form may have NaN where another has a number
            want = _by_wide_call(wide, form, *seeds)[1]
        elif not wide or (error > 1e-2 and _distance(value, exact) > rounding):
            want, tolerance = _by_differences(program, *seeds) if rounding <= 1e-9 else None, 1e-5
        assert want is None or abs(got - want) <= tolerance * max(abs(want), 1.0), f"slope: {got}, not {want}"
