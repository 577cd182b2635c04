"""A refusal names the user's line, the cause and a way out. The user's own exceptions pass through."""

import contextlib
import inspect
import math
import re
import runpy
import struct
import traceback

import numpy as np
import pytest

from tangentish import TangentishError, adjoint, d, explain, grad, source, value_and_grad, vjp

X = np.array([1.0, 2.0])


@contextlib.contextmanager
def refused(*phrases):
    """Expect a refusal that points at the line of the calling test that is marked `# here`, and quotes it."""
    lines, first = inspect.getsourcelines(inspect.stack()[2].frame)
    ((number, line),) = ((number, line) for number, line in enumerate(lines, first) if line.endswith("# here\n"))
    with pytest.raises(TangentishError) as caught:
        yield
    heading, quoted, remedy = str(caught.value).split("\n\n", 2)
    assert heading.startswith(f"{__file__}:{number}: ")
    assert quoted.strip() == line.strip()
    assert remedy.strip()
    assert [phrase for phrase in phrases if phrase not in heading + remedy] == []


both_forms = pytest.mark.parametrize("taped", [False, True], ids=["static", "taped"])


def in_form(f, taped):
    def on_tape(*args):
        try:
            return f(*args)
        finally:
            pass

    return on_tape if taped else f


# Results


@pytest.mark.parametrize(
    ("result", "phrases"),
    [
        (lambda x: x * x, ("shape (2,)", "np.sum", "vjp")),
        (lambda x: x[:1], ("shape (1,)",)),
        (lambda x: x.sum() * 1j, ("complex", "real part")),
        (lambda x: (x.sum(), x), ("tuple", "has_aux")),
        (lambda x: None, ("None",)),
        (lambda x: "done", ("str",)),
    ],
    ids=["array", "one entry", "complex", "tuple", "None", "text"],
)
def test_a_result_that_is_not_a_real_scalar(result, phrases):
    def static(x):
        return result(x)  # here

    for differentiate in (grad, value_and_grad):
        with refused("real scalar", *phrases):
            differentiate(static)(X)


def test_a_result_that_is_not_a_scalar_in_the_taped_form():
    def f(x):
        try:
            return x * x  # here
        finally:
            pass

    with refused("real scalar", "shape (2,)"):
        grad(f)(X)


def test_a_result_that_is_a_scalar_only_for_some_arguments():
    def f(x):
        return np.squeeze(x * x)  # here

    assert grad(f)(X[1:]).tolist() == [4.0]
    with refused("shape (2,)"):
        grad(f)(X)


def test_has_aux_without_a_pair():
    def f(x):
        return x.sum()  # here

    with refused("has_aux", "pair"):
        grad(f, has_aux=True)(X)


# Arguments


@pytest.mark.parametrize(
    ("argument", "phrase"),
    [
        (3, "int"),
        (True, "bool"),
        (np.arange(2, dtype=np.int32), "int32"),
        ([1, 2], "int"),
        ("3.0", "str"),
        (None, "None"),
    ],
    ids=repr,
)
def test_an_argument_with_no_float(argument, phrase):
    def f(count):  # here
        return np.sum(count)

    with refused("count", "no float", phrase, "astype(float)"):
        grad(f)(argument)


def test_an_integer_is_refused_after_a_float_has_worked():
    def f(x):  # here
        return x * x

    df = grad(f)
    assert df(3.0) == 6.0
    with refused("no float"):
        df(3)


def test_a_masked_array():
    def f(x):  # here
        return x.sum()

    with refused("MaskedArray", "np.asarray"):
        grad(f)(np.ma.array(X, mask=[True, False]))


@pytest.mark.parametrize(
    ("options", "phrase"),
    [({"argnums": 2}, "argument 2"), ({"argnames": "z"}, "'z'"), ({"argnums": 0, "argnames": "x"}, "twice")],
    ids=str,
)
def test_choosing_arguments_wrongly(options, phrase):
    def f(x, y):  # here
        return x * y

    with refused(phrase, "argnums"):
        grad(f, **options)(1.0, 2.0)


@pytest.mark.parametrize("argnums", ["x", 0.5, ()], ids=repr)
def test_argnums_that_are_not_integers(argnums):
    with refused("argnums"):
        grad(np.sin, argnums)  # here


def test_a_value_in_place_of_a_function():
    with refused("not a function", "grad(f)(x)"):
        grad(np.sin(1.0))  # here


@pytest.mark.parametrize("look_at", [source, explain])
def test_a_plain_function_in_place_of_a_derivative(look_at):
    with refused("not a derivative"):
        look_at(np.sin)  # here


@pytest.mark.parametrize("cotangent", [(np.ones(3), 1.0), (np.ones(2),), 1.0], ids=["shape", "length", "structure"])
def test_a_cotangent_that_does_not_match(cotangent):
    _, pullback = vjp(lambda x: (x * x, x.sum()), X)
    with refused("cotangent"):
        pullback(cotangent)  # here


# Source


def test_a_function_without_source():
    with pytest.raises(TangentishError, match=r"(?s)^<string>:1: the source of <lambda> cannot be found.*in a file"):
        grad(eval("lambda x: x * x"))(1.0)


@both_forms
def test_a_helper_without_source(taped):
    helper = eval("lambda x: x * x")

    def f(x):
        return helper(x)  # here

    with refused("cannot be found", "adjoint"):
        grad(in_form(f, taped))(1.0)


@both_forms
def test_a_helper_without_source_may_be_called_on_constants(taped):
    helper = eval("lambda x: x * x")
    assert grad(in_form(lambda x: x * helper(3.0), taped))(1.0) == 9.0


@pytest.mark.parametrize(
    "edited",
    ["def f(x):\n    return 3.0 * x\n", "def f(x):\n    return 2.0 + x\n", "\n\ndef f(x):\n    return x\n", "def f(x"],
    ids=["constant", "operator", "moved", "half written"],
)
def test_a_file_edited_after_it_was_loaded(tmp_path, edited):
    path = tmp_path / "model.py"
    path.write_text("def f(x):\n    return 2.0 * x\n")
    f = runpy.run_path(str(path))["f"]
    path.write_text(edited)
    with pytest.raises(TangentishError, match=rf"(?s)^{re.escape(str(path))}:\d: .*has changed.*Reload"):
        grad(f)(1.0)


def test_a_file_edited_and_loaded_again(tmp_path):
    path = tmp_path / "model.py"
    for slope in (2.0, 30.0):
        path.write_text(f"def f(x):\n    return {slope} * x\n")
        assert grad(runpy.run_path(str(path))["f"])(1.0) == slope


# Operations


@both_forms
def test_a_call_with_no_rule(taped):
    def helper(x):
        return struct.pack("d", x)  # here

    def f(x):
        return struct.unpack("d", helper(2.0 * x))[0]

    with refused("struct.pack", "no derivative rule", "@tangentish.adjoint(struct.pack)", "constant=True"):
        grad(in_form(f, taped))(1.0)


@both_forms
def test_a_call_with_no_rule_may_be_given_constants(taped):
    assert grad(in_form(lambda x: x * len(struct.pack("d", 1.0)), taped))(1.0) == 8.0


@both_forms
def test_vjp_refuses_before_it_returns_a_pullback(taped):
    def f(x):
        return np.frombuffer(x)  # here

    with refused("numpy.frombuffer"):
        vjp(in_form(f, taped), X)


def test_the_program_cannot_swallow_a_refusal():
    def f(x):
        try:
            return np.frombuffer(x).sum()  # here
        except Exception:
            return 0.0

    with refused("numpy.frombuffer"):
        grad(f)(X)


@both_forms
def test_an_attribute_with_no_rule(taped):
    def f(x):
        return x[1:].base.sum()  # here

    with refused("ndarray.base"):
        grad(in_form(f, taped))(X)


def test_eval():
    def f(x):
        return eval("x * x")  # here

    with refused("eval"):
        grad(f)(1.0)


# Rules of one's own


@both_forms
def test_an_option_that_the_rule_does_not_handle(taped):
    def scaled(x, factor=2.0):
        return factor * x

    @adjoint(scaled)
    def rule(y, x, factor=2.0):
        d[x] = 2.0 * d[y]

    def f(x):
        return scaled(x, factor=3.0)  # here

    with refused("option factor"):
        grad(in_form(f, taped))(1.0)


@both_forms
def test_a_rule_that_gives_the_wrong_shape(taped):
    def doubled(x):
        return np.concatenate([x, x])

    @adjoint(doubled)
    def careless(y, x):
        d[x] = d[y]

    def f(x):
        return doubled(x).sum()  # here

    with refused("d[x]", "careless", "(4,)", "(2,)"):
        grad(in_form(f, taped))(X)


def test_a_template_that_returns():
    def rule(y, x):
        d[x] = d[y]
        return d[x]  # here

    with refused("cannot return"):
        adjoint(lambda x: x)(rule)


def test_a_template_that_assigns_nothing():
    def rule(y, x):  # here
        pass

    with refused("no derivative for any argument"):
        adjoint(lambda x: x)(rule)


def test_a_template_called_directly():
    with pytest.raises(TangentishError, match="only inside a template"):
        d[1.0]


# The user's own exceptions


class Diverged(Exception):
    pass


@both_forms
def test_the_users_exception_passes_through(taped):
    def f(x):
        for step in range(5):
            x = x * x
            if x > 100.0:
                raise Diverged("too large", step)
        return x

    df = grad(in_form(f, taped))
    with pytest.raises(Diverged) as caught:
        df(2.0)
    assert caught.value.args == ("too large", 2)
    assert caught.value.__context__ is None
    assert 'raise Diverged("too large", step)' in "".join(traceback.format_tb(caught.tb)).replace("'", '"')
    assert df(1.0) == 32.0


def asserts(x):
    assert x.sum() < 0.0, "must be negative"
    return x.sum()


FAILURES = {
    "index": lambda x: x[5],
    "shapes": lambda x: np.sum(x + np.ones(3)),
    "matmul": lambda x: x @ np.ones(3),
    "singular": lambda x: np.linalg.inv(np.outer(x, x)).sum(),
    "key": lambda x: {"a": x}["b"].sum(),
    "attribute": lambda x: x.total(),
    "name": lambda x: undefined * x.sum(),  # noqa: F821
    "call": lambda x: asserts(x, 1),
    "operand": lambda x: float(x[0]) + "1",
    "division": lambda x: 1.0 / float(x[0] - 1.0),
    "domain": lambda x: math.log(-x[0]),
    "assertion": asserts,
}


@both_forms
@pytest.mark.parametrize("f", FAILURES.values(), ids=FAILURES)
def test_a_mistake_raises_what_a_plain_call_raises(f, taped):
    with pytest.raises(Exception) as plain:
        f(X)
    with pytest.raises(plain.type) as differentiated:
        value_and_grad(in_form(f, taped))(X)
    assert differentiated.type is plain.type
    assert str(differentiated.value).splitlines()[0] == str(plain.value).splitlines()[0]


@pytest.mark.parametrize(("args", "kwargs"), [((1.0,), {}), ((1.0, 2.0, 3.0), {}), ((1.0, 2.0), {"z": 3.0})], ids=str)
def test_a_call_that_does_not_fit_the_signature(args, kwargs):
    with pytest.raises(TypeError, match="argument"):
        grad(lambda x, y: x * y)(*args, **kwargs)


def test_an_exception_that_the_program_catches():
    def f(x):
        y = x * x
        try:
            y = y * math.log(-x)
        except ValueError:
            y = y + x
        return y

    assert grad(f)(3.0) == 7.0


def test_assigning_the_shape_of_a_differentiated_array():
    def f(x):
        y = x * x
        y.shape = (2, 2)
        return y[1, 0] * y[0, 1]

    with pytest.raises(TangentishError, match=r"test_errors.py:\d+: the shape .* changed in place"):
        grad(f)(np.ones(4))
