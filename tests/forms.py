"""Each way of computing a pullback, so that tests can hold them against each other."""

import operator

import tangentish
from tangentish.api.derivative import Derivative
from tangentish.specialize.request import Request


def taped(function, *primals):
    return Derivative(function, Request(None)).call_within(operator.call, primals, {})


def unoptimised(function, *primals):
    return Derivative(function, Request(None, optimize=False))(*primals)


FORMS = {"taped": taped, "default": tangentish.vjp, "unoptimised": unoptimised}
