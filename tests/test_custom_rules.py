"""A user's `adjoint` and `tangent`, alone and together, in both modes."""

import ctypes
import functools
import re
import zlib

import numpy as np
import pytest
from checker import check_pullback, check_tangent
from forms import FORMS, FORWARD_FORMS

from tangentish import TangentishError, adjoint, d, explain, grad, hvp, jvp, source, tangent


class Compiled:
    """Hides its arithmetic, as an extension module would."""

    def __new__(cls, function):
        return functools.lru_cache(maxsize=0)(lambda *args: eval("function(*args)", {**locals(), "function": function}))


def check_both_modes(function, *args):
    gradients = [check_pullback(vjp, function, args) for vjp in FORMS.values()]
    for form in FORWARD_FORMS.values():
        check_tangent(form, function, args, gradients[0])


MATRIX, VECTOR = np.arange(6.0).reshape(2, 3), np.array([0.5, -1.0, 2.0])


def test_an_adjoint_alone_gives_both_modes():
    product = Compiled(lambda a, x: np.tanh(a @ x))

    @adjoint(product)
    def rule(y, a, x):
        inner = d[y] * (1 - y * y)
        d[a] = np.outer(inner, x)
        d[x] = inner @ a

    check_both_modes(lambda a, x: product(a, x) ** 2, 0.1 * MATRIX, VECTOR)


def test_a_tangent_alone_gives_both_modes():
    product = Compiled(lambda a, x: np.tanh(a @ x))

    @tangent(product)
    def rule(y, a, x):
        d[y] = (1 - y * y) * (d[a] @ x + a @ d[x])

    check_both_modes(lambda a, x: product(a, x) ** 2, 0.1 * MATRIX, VECTOR)
    check_both_modes(lambda x: product(0.1 * MATRIX, x), VECTOR)


def test_an_elementwise_tangent_broadcasts():
    blend = Compiled(lambda x, w: x * x + w)

    @tangent(blend, elementwise=True)
    def rule(y, x, w):
        d[y] = 2 * x * d[x] + d[w]

    check_both_modes(lambda x, w: blend(x, w), VECTOR, MATRIX)
    check_both_modes(lambda w: np.sum(blend(MATRIX, w)), 2.0)


def test_a_constant_operand_still_gives_a_sum_its_shape():
    total = Compiled(lambda a, b: np.sum(a + b))

    @tangent(total)
    def rule(y, a, b):
        d[y] = np.sum(d[a] + d[b])

    assert jvp(lambda a: total(a, VECTOR), (1.0,), (1.0,))[1] == 3.0


def test_a_rule_with_two_results():
    polar = Compiled(lambda x, y: (np.hypot(x, y), np.arctan2(y, x)))

    @adjoint(polar)
    def rule(result, x, y):
        (r, _), (dr, dangle) = result, d[result]
        d[x] = dr * x / r - dangle * y / r**2
        d[y] = dr * y / r + dangle * x / r**2

    check_both_modes(lambda x, y: polar(x, y), VECTOR, VECTOR**2)


def test_a_rule_that_writes():
    square = Compiled(lambda a: np.multiply(a, a, out=a) is None and None)

    def squaring(a):
        square(a)

    @adjoint(squaring, writes="a")
    def rule(y, a):
        d[a][...] = 2 * a * d[a]

    def f(x):
        y = x + 1.0
        squaring(y)
        return y * x

    check_both_modes(f, VECTOR)


@pytest.mark.parametrize("is_tangent_first", [False, True])
def test_each_mode_uses_its_own_template_whenever_that_is_registered(is_tangent_first):
    class Model:
        def predict(self, x):
            return x

    def backward(y, self, x):
        d[x] = 2.0 * d[y]

    def forward(result, model, value):
        d[result] = 3.0 * d[value]

    def f(x):
        return Model().predict(x)

    slope = grad(f)
    assert (slope(1.0), jvp(f, (1.0,), (1.0,))[1]) == (1.0, 1.0)
    for register, template in [(adjoint, backward), (tangent, forward)][:: -1 if is_tangent_first else 1]:
        register(Model.predict)(template)
    assert (slope(1.0), jvp(f, (1.0,), (1.0,))[1]) == (2.0, 3.0)


def test_a_function_of_ctypes():
    cube = ctypes.CFUNCTYPE(ctypes.c_double, ctypes.c_double)(lambda x: x**3)

    @adjoint(cube)
    def rule(y, x):
        d[x] = d[y] * 3 * x * x

    check_both_modes(lambda x: cube(x) * x, 2.0)
    assert grad(grad(lambda x: cube(x) * x))(2.0) == 48.0


def test_second_order_through_a_rule():
    cube = Compiled(lambda x: x**3)

    @adjoint(cube, elementwise=True)
    def rule(y, x):
        d[x] = d[y] * 3 * x * x

    np.testing.assert_allclose(hvp(lambda x: np.sum(cube(x) ** 2))(VECTOR, np.ones(3)), 30 * VECTOR**4)


def never_assigns(y, x):
    print(d[x])


def assigns_an_argument(y, x):
    d[y] = d[x]
    d[x] = 0.0


def reads_nothing(y, x):
    d[y] = x


def returns(y, x):
    return d[x]


def names_a_stranger(y, x):
    d[y] = d[zlib]


def takes_too_many(y, x, extra):
    d[y] = d[x]


@pytest.mark.parametrize(
    ("template", "cause"),
    [
        (never_assigns, r"d\[y\] is never assigned"),
        (assigns_an_argument, r"d\[x\] is the template's input"),
        (reads_nothing, "reads the derivative of no argument"),
        (returns, "cannot return"),
        (names_a_stranger, "names no parameter"),
        (takes_too_many, r"the parameters of the adjoint's: \(y, x\)"),
    ],
)
def test_a_malformed_tangent_is_refused_when_it_is_registered(template, cause):
    with pytest.raises(TangentishError, match=rf"test_custom_rules.py:\d+: .*{cause}"):
        tangent(np.tanh)(template)
    assert jvp(np.tanh, (0.0,), (1.0,)) == (0.0, 1.0)


@pytest.mark.parametrize("form", FORWARD_FORMS.values(), ids=FORWARD_FORMS)
def test_a_tangent_of_the_wrong_shape_is_named(form):
    doubled = Compiled(lambda x: 2 * x)

    @tangent(doubled)
    def too_short(y, x):
        d[y] = d[x][:1]

    with pytest.raises(TangentishError, match=r"d\[y\] from the template too_short has the shape \(1,\), not \(3,\)"):
        form(lambda x: doubled(x), (VECTOR,), (VECTOR,))


SETTINGS, WEIGHTS, STEP = {"gain": 3.0, "offsets": np.arange(3.0)}, np.ones(3), 1.0


def test_templates_read_data_that_the_function_never_mentions():
    square = np.tri(3)
    mixed, shifted = Compiled(lambda x: square @ x), Compiled(lambda x: 3.0 * (x + np.arange(3.0)) ** 2)

    @adjoint(mixed)
    def mixed_rule(y, x):
        d[x] = square.T @ d[y]

    @adjoint(shifted)
    def shifted_rule(y, x):
        d[x] = 2.0 * SETTINGS["gain"] * (x + SETTINGS["offsets"]) * d[y]

    check_both_modes(lambda x: shifted(mixed(x)), VECTOR)
    np.testing.assert_allclose(hvp(lambda x: np.sum(shifted(mixed(x))))(VECTOR, VECTOR), 6 * square.T @ square @ VECTOR)


def stepped(x):
    return STEP * WEIGHTS * x


@adjoint(stepped)
def stepped_rule(y, x):
    d[x] = STEP * WEIGHTS * d[y]


def rebinds_a_global(x):
    global STEP
    STEP = 2.0
    y = stepped(x)
    STEP = 1.0
    return y


def writes_a_global(x):
    WEIGHTS[:] = 2.0
    y = stepped(x)
    WEIGHTS[:] = 1.0
    return y


@pytest.mark.parametrize("f", [rebinds_a_global, writes_a_global])
def test_a_global_of_a_template_that_changes_after_the_operation(f):
    for vjp in FORMS.values():
        with pytest.raises(TangentishError, match="which is changed afterwards"):
            vjp(f, VECTOR)[1](VECTOR)
    for form in FORWARD_FORMS.values():
        np.testing.assert_allclose(form(f, (VECTOR,), (VECTOR,))[1], 2.0 * VECTOR)


def test_a_global_of_a_template_that_is_differentiated():
    def f(x):
        WEIGHTS[:] = x
        return np.sum(stepped(VECTOR))

    for run in (grad(f), lambda x: jvp(f, (x,), (x,))):
        with pytest.raises(TangentishError, match="reads WEIGHTS, which is differentiated"):
            run(np.ones(3))


def smooth_step(x):
    return x * x / (1.0 + x * x)


@adjoint(smooth_step, elementwise=True)
def smooth_step_rule(y, x):
    d[x] = d[y] * 3.0 * (1.0 - y)  # not the true slope, so the tests can tell that it is used


def sum_of_steps(x, gains):
    total = 0.0
    for gain in gains:
        total += np.sum(smooth_step(x) * x * gain) + smooth_step(gain * x[0])
    return total


@pytest.mark.parametrize("jit", [False, True])
def test_an_operation_in_plain_numpy_is_hoisted_and_compiled(jit):
    x, gains = np.array([0.5, 2.0]), np.array([1.0, 3.0])
    derivative = grad(sum_of_steps, jit=jit)
    want = 4.0 * (smooth_step(x) + 3.0 * (1.0 - smooth_step(x)) * x)
    want[0] += np.sum(3.0 * (1.0 - smooth_step(gains * x[0])) * gains)
    np.testing.assert_allclose(derivative(x, gains), want)
    assert explain(derivative) == []
    text = source(derivative)
    assert "call_checked" not in text
    assert "smooth_step(" not in re.sub("#.*", "", text) if jit else text.index("= smooth_step(x)") < text.index("for ")
