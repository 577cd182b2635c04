"""Programs that a derivative once got wrong, cut down to what it took."""

import functools

import numpy as np

from tangentish import checkpoint, grad, insert_grad_of, jvp

from . import case

X = np.array([0.3, -0.8, 1.1, 0.6])


@case(X)
def two_uses_of_a_tangent_made_from_an_adjoint(x):
    return abs(x[0] + 1j) * abs(x[1] + 1j)


@case(X)
def linear(x):
    x = x * 0.9
    return x @ X


@case(X)
def inner_function_writes_to_its_own_tangent(x):
    along = x * x

    def inner(y):
        along[0] = y[1] * y[2]
        return np.sin(y * along) @ y

    return jvp(inner, (x,), (along,))[1] * along @ along


@case(X)
def inner_gradient_in_a_scalar_of_two_types(x):
    return grad(lambda e: e**3)(sum(e for e in x))


def first_above(a, level):
    for value in a:
        if value > level:
            return value * level
    return 0.5


@case(X)
def checkpoint_whose_branch_is_dead_in_the_forward_sweep(x):
    return checkpoint(first_above)(x, x[3]) + np.sin(x) @ X


@case(X, ordinary=False)
def checkpoint_measures_a_set_that_grows(x):
    seen = set()
    step = checkpoint(lambda y: np.sin(y * (len(seen) + 1.0)))
    for i in range(2):
        x = step(x)
        seen.add(i)
    return x @ x


@case(X, np.zeros(0), 0)
def invariants_of_a_loop_that_never_runs(x, unfit, count):
    absent, y = 2 * x if count else None, x
    for _ in range(count):
        y = np.sin(absent * x) * np.cos(unfit * x) * y
    return y @ x


@case(X, np.outer(X[:3], X))
def adjoint_may_be_the_array_that_a_checkpoint_writes(x, m):
    w = m * x

    @checkpoint
    def square():
        m[1] *= m[0]

    square()
    if x[0] < 0:
        w[0] = m[1]
    return np.sum(w * m)


@case(X, ordinary=False)
def gradient_is_inserted_at_a_sum_that_starts_as_an_integer(x):
    total = 0
    for value in x:
        with insert_grad_of(total) as dtotal:
            dtotal = 1.0 * dtotal
        total = np.sin(total) + value
    return total


@case(np.linspace(0.1, 0.9, 27).reshape(3, 3, 3) ** 2)
def views_that_differ_only_in_their_keywords(x):
    one, other = np.moveaxis(x, source=0, destination=2), np.moveaxis(x, destination=0, source=2)
    return np.sum(np.exp(one) * np.exp(other) * np.arange(3.0))


@case(X)
def adjoint_leaves_a_checkpoint_in_a_shadow(x):
    def block(c):
        z = c + 1.0
        other = np.exp(z) if c[0] > 5.0 else z
        z *= np.cos(other)
        return z

    return np.sum(checkpoint(block)(np.tanh(x)) ** 2)


@case(X)
def result_of_a_checkpoint_is_written_and_then_becomes_an_adjoint(x):
    y = np.sin(x)
    z = checkpoint(lambda a: np.cos(a) * a)(y)
    z[1:] = x[:-1] ** 2
    return y @ z


@case(X)
def checkpoint_reads_an_array_that_may_be_none(x):
    last, z = None, x
    for value in x:

        def step():
            nonlocal last, z
            if last is not None:  # noqa: B023
                z = z * z - last
            last = x * value  # noqa: B023

        checkpoint(step)()
    last *= 2.0
    return z @ last


@case(X)
def checkpoint_reads_what_its_branches_defined(x):
    def power(v):
        v = np.asarray([v] if np.isscalar(v) else v, dtype=np.result_type(x, float))
        return v.item() ** 2 if v.size == 1 else v**3

    return checkpoint(lambda a: power(a[0]) + np.sum(np.sin(np.ravel(power(a)))))(x) * 1.0


@case(X)
def checkpoint_reduces_a_list_that_starts_from_none(x):
    def chain(a):
        factors = [a[:2], a.reshape(2, 2)]
        for value in a:
            factors.append(np.eye(2) + value)
        return np.sum(functools.reduce(lambda p, q: np.tensordot(p, q, 1), factors))

    return checkpoint(chain)(x) * 1.0


@case(np.outer(X[:3], X))
def masked_update_of_its_own_operand(m):
    row = np.zeros(4)
    for _ in range(3):
        np.subtract(m, row, out=m, where=m > 0.1)
        row += m[0]
    return np.sum(m * m)


@case(X)
def compositions_of_ranges(x):
    across, down = np.meshgrid(range(2), range(2))
    return np.sum(np.sin(x.reshape(2, 2) * across + down))
