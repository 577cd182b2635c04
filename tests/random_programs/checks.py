"""Each compiled form of a program's derivative, and the choice of forms for a seed."""

import copy
import functools
import itertools
import os

import numpy as np

import tangentish
from tangentish.api.derivative import Derivative
from tangentish.driver.request import Request
from tangentish.runtime.structures import map_leaves

from .differences import Untame
from .generate import array_program, has_scalar_result
from .loading import LoadedProgram
from .trial import Trial, on_tape


def gradient(trial, jit=False):
    def differentiate(f):
        return trial.noting_form(tangentish.value_and_grad(f, trial.argnums, jit=jit))

    for call, (value, got) in trial.run(differentiate):
        scaled = (each * float(trial.cotangent) for each in got)
        trial.check_gradient(call, value, dict(zip(trial.argnums, scaled, strict=True)))


def pullback(trial, optimize=True):
    trial.pull_back(lambda f, *args: trial.noting_form(Derivative(f, Request(None, optimize=optimize)))(*args))


def unoptimised_pullback(trial):
    pullback(trial, optimize=False)


def tangent(trial, **options):
    trial.push_forward(trial.noting_form, **options)


def unoptimised_tangent(trial):
    tangent(trial, optimize=False)


def segmented_pullback(trial, jit=False):
    """With a budget that holds a few snapshots, and is exceeded where it must be."""
    request = Request(None, jit=jit, memory=6000, is_too_large=True)
    trial.pull_back(lambda f, *args: Derivative(f, request)(*args))


def jacobian(trial, jit=False):
    """Dense by columns and by rows, and sparse."""
    for options in ({"mode": "forward"}, {"mode": "reverse"}, {"sparse": True}):
        for call, blocks in trial.run(
            functools.partial(tangentish.jacobian, argnums=trial.argnums, jit=jit, **options)
        ):
            is_tuple = isinstance(call.value, tuple)
            for row, want in zip(blocks, call.slope, strict=True) if is_tuple else [(blocks, call.slope)]:
                parts = zip(row, trial.chosen(trial.direction), strict=True)
                slope = sum(block.reshape((np.size(want), np.size(part))) @ np.ravel(part) for block, part in parts)
                trial.assert_near(np.reshape(slope, np.shape(want)), want, trial.noise)


def mapped(trial, jit=False):
    """`vmap` over three examples in the chosen arguments, against three calls."""
    steps, args = (0.0, 0.3, -0.2), trial.program.arguments()
    axes = tuple(0 if k in trial.argnums else None for k in range(len(args)))

    def results(run):
        given = trial.program.arguments()
        for k in trial.argnums:
            given = (
                *given[:k],
                np.array([given[k] + step for step in steps], np.result_type(args[k])),
                *given[k + 1 :],
            )
        loaded = LoadedProgram(trial.program)
        return loaded.call(run(loaded.function), *given), given, loaded.effects()

    def in_turn(f):
        def call(*given):
            each = [
                copy.deepcopy(f(*[v if k is None else v[i] for v, k in zip(given, axes, strict=True)]))
                for i in range(3)
            ]
            return map_leaves(lambda *parts: np.stack(parts), *each)

        return call

    with trial.allowing_refusals():
        got, want = results(lambda f: tangentish.vmap(f, axes, jit=jit)), results(in_turn)
        assert (got[0] is None) == (want[0] is None)
        if got[0] is not None:
            trial.assert_near(got[:2], want[:2], trial.tolerance)
        trial.assert_effects(got[2], want[2])


def _second_order(trial, differentiate, direction):
    taped = trial.run(lambda f: on_tape(tangentish.hvp(f, trial.argnums)), trial.chosen(trial.direction))
    for call, product in taped + trial.run(differentiate, direction):
        trial.check_product(call, product)


def forward_over_reverse(trial, jit=False):
    _second_order(trial, lambda f: tangentish.hvp(f, trial.argnums, jit=jit), trial.chosen(trial.direction))


def reverse_over_reverse(trial):
    def differentiate(f):
        first = tangentish.grad(f, trial.argnums)

        def along(x, m, s, c, n, flag, direction):
            return sum(np.sum(a * b) for a, b in zip(first(x, m, s, c, n, flag), direction, strict=True))

        return tangentish.grad(along, trial.argnums)

    _second_order(trial, differentiate, trial.chosen(trial.direction))


def reverse_over_forward(trial):
    def differentiate(f):
        def along(x, m, s, c, n, flag, direction):
            return tangentish.jvp(f, (x, m, s, c, n, flag), direction)[1]

        return tangentish.grad(along, trial.argnums)

    _second_order(trial, differentiate, trial.direction)


SECOND_ORDER = [forward_over_reverse, reverse_over_reverse, reverse_over_forward]


def checks_for(seed, rotates=False):
    """The four compiled forms, or one in rotation. Some seeds add a higher order, a batch, a budget or `jit`."""
    is_scalar = has_scalar_result(seed)
    compiled = [gradient if is_scalar else pullback, tangent, unoptimised_pullback, unoptimised_tangent]
    checks = [compiled[seed % 4]] if rotates else compiled
    if seed % 25 == 0:
        checks.append(SECOND_ORDER[seed % 3] if is_scalar else jacobian)
    if seed % 5 == 2:
        checks.append([segmented_pullback, mapped, segmented_pullback, jacobian][seed % 4])
    if seed % 100 == 1:
        checks.append(functools.partial(gradient if is_scalar else tangent, jit=True))
    return checks


def check_program(program, checks=()):
    """The finished trial, or None if differences say nothing about the program."""
    try:
        with np.errstate(all="ignore"):  # in entries thrown away
            trial = Trial(program)
            for check in checks:
                check(trial)
    except Untame:
        return None
    except Exception as error:
        error.add_note(repr(program))
        raise
    return trial


def check_programs(check, count, including=(), **options):
    """Check this many array programs for each hundred in TANGENTISH_PROGRAMS."""
    is_scalar = check in (gradient, *SECOND_ORDER)
    count = -(-count * int(os.environ.get("TANGENTISH_PROGRAMS", 100)) // 100)
    batch = f"{check.__name__} {including} {options} {os.environ.get('TANGENTISH_SEED', 0)}"
    programs = (array_program(f"{batch} {k}", is_scalar, including) for k in itertools.count())
    trials = (check_program(each, [functools.partial(check, **options)]) for each in programs)
    for _ in itertools.islice(filter(None, trials), count):
        pass
