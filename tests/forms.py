"""Each way of computing a pullback or a tangent, so that tests can hold them against each other."""

import operator

import tangentish
from tangentish.api.derivative import Derivative
from tangentish.driver.request import Request


def on_tape(function):
    """The function, in a wrapper that the static form refuses."""

    def wrapped(*args):
        try:
            return function(*args)
        finally:
            pass

    return wrapped


def taped(function, *primals):
    return Derivative(function, Request(None)).call_within(operator.call, primals, {})


def unoptimised(function, *primals):
    return Derivative(function, Request(None, optimize=False))(*primals)


FORMS = {"taped": taped, "default": tangentish.vjp, "unoptimised": unoptimised}


def _forward(function, primals, **options):
    return Derivative(function, Request(tuple(range(len(primals))), with_value=True, is_forward=True, **options))


def taped_jvp(function, primals, tangents):
    return _forward(function, primals).call_within(operator.call, (*primals, tuple(tangents)), {})


def unoptimised_jvp(function, primals, tangents):
    return _forward(function, primals, optimize=False)(*primals, tuple(tangents))


FORWARD_FORMS = {"taped": taped_jvp, "default": tangentish.jvp, "unoptimised": unoptimised_jvp}
