"""Programs that a derivative once got wrong, cut down to what it took."""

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
