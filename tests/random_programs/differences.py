"""What a program's derivatives should be, by finite differences of a twin in which the compiler has no part.

The twin computes in double precision. Its inner derivatives are differences too, and its `stop_gradient` gives at every
nearby point what it gave at the first.
"""

import contextlib
import copy
import re

import numpy as np
from checker import inner, moved

from tangentish.runtime.structures import map_leaves

from .loading import LoadedProgram


class Untame(Exception):
    """The program blows up, jumps or works in integers at this point, so differences say nothing."""


def derivative(function, step, roughness):
    """At 0, to fourth order. The function gives numbers or arrays, in tuples or not."""

    def extrapolate(a, b, centre, c, d):
        near, far = (c - b) / (2 * step), (d - a) / (4 * step)
        kink = (a - 4 * b + 6 * centre - 4 * c + d) / step  # central differences alone would miss one at 0
        if not np.all((np.abs(near - far) <= roughness) & (np.abs(kink) <= roughness / 100)):
            raise Untame
        return (4 * near - far) / 3

    return map_leaves(extrapolate, *(function(k * step) for k in (-2, -1, 0, 1, 2)))


def jvp(function, primals, tangents):
    def at(distance):
        return function(*moved(primals, tangents, distance))

    if any(np.result_type(each).kind == "i" for each in primals):
        raise Untame  # an integer has no derivative
    return at(0.0), derivative(at, 1e-3, 1e-3)


def grad(function, argnums=0):
    def partial(args, position):
        units = np.eye(np.size(args[position])).reshape(-1, *np.shape(args[position]))
        tangents = (tuple(unit if k == position else None for k in range(len(args))) for unit in units)
        return np.reshape([jvp(function, args, each)[1] for each in tangents], np.shape(args[position]))[()]

    return lambda *args: partial(args, argnums) if argnums == 0 else tuple(partial(args, k) for k in argnums)


def vjp(function, *primals):
    kept, argnums = copy.deepcopy(primals), tuple(range(len(primals)))
    return function(*primals), lambda weights: grad(lambda *args: inner(weights, function(*args)), argnums)(*kept)


def hvp(function):
    return lambda at, along: jvp(grad(function), (at,), (along,))[1]


class Twin:
    """One call of the program. Each evaluation has a new loaded, in which the earlier calls are made as they were."""

    def __init__(self, program, earlier_calls):
        if re.search(r"(grad|jvp|hvp)\(lambda.*blend\((?!e )", program.text):
            raise Untame  # differences would repeat the inner function's write to an outer array
        self.program, self.earlier_calls = program, earlier_calls
        self.stopped, self.count = [], 0
        try:
            self.value = self.at()
        except TypeError as error:
            if "Cannot cast" not in str(error):
                raise
            raise Untame from error  # it made an array of integers, and added floats to it

    def stop_gradient(self, value):
        self.count += 1
        if self.count > len(self.stopped):
            self.stopped.append(copy.deepcopy(value))
        return copy.deepcopy(self.stopped[self.count - 1])

    def at(self, *moves):
        self.count, args = 0, self.program.arguments()
        loaded = LoadedProgram(
            self.program,
            **{each.__name__: each for each in (jvp, grad, vjp, hvp)},
            stop_gradient=self.stop_gradient,
            insert_grad_of=lambda value: contextlib.nullcontext(1.0 * value),
            checkpoint=lambda function: function,
            SINGLE=np.float64,
        )
        for _ in range(self.earlier_calls):
            loaded.call(loaded.function, *self.program.arguments())
            loaded.change()
        args = (args[0].astype(float), *args[1:])
        for direction, distance in moves:
            args = moved(args, direction, distance)
        if (value := loaded.call(loaded.function, *args)) is None and moves:
            raise Untame  # it raises beside the point
        return value

    def slope(self, direction, *moves):
        return derivative(lambda distance: self.at((direction, distance), *moves), 2e-4, 1e-4)

    def curvature(self, one, other):
        return derivative(lambda distance: self.slope(one, (other, distance)), 1e-3, 1e-2)
