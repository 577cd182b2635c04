"""Operations in a compiled loop, against the default form: results, dtypes, derivatives and errors.

The samples take turns at the further dtypes. With TANGENTISH_DRAWS=3 each has all of them.
"""

import copy
import dataclasses
import os
import re

import numpy as np
import pytest
import scipy.linalg as sl
from domains import integers, number, real, sample
from jit_checks import assert_alike, giving_up
from matrices import regular, shuffled
from scipy.special import log_softmax, softmax

import tangentish
from tangentish.runtime.structures import is_inexact

pytestmark = pytest.mark.filterwarnings("ignore")

DRAWS = int(os.environ.get("TANGENTISH_DRAWS", 1))
UNEVEN = ((1, 0), (2, 1))


def written_through_views(a, v):
    a = a * a
    a[0, ::-1] = v
    a[-1::-1][[0, 1], 0] += v[0]
    a[-1, :0:-1] = a[-1, :-1]
    a[1:] += np.roll(a, 1, 0)[:-1]
    return a


def results_are_copies(v):
    v = v * v
    copies = np.tile(v, 1), np.repeat(v, 1), np.pad(v, 0), np.roll(v, 0), np.hstack([v]), np.append(v, []), v.cumsum()
    v[0] = 5.0
    return *copies, v


def one_matrix(a):
    return np.linalg.inv(a), np.linalg.det(a), *np.linalg.slogdet(a)


SAMPLES = [
    # Products
    sample(lambda a, b: (a @ b, b.T @ a.T, a.T @ a, b @ b.T), number("n m"), number("m k")),
    sample(lambda a, u, v: (a @ v, u @ a, a.T @ u, v @ a.T, u @ a[:, ::-1] @ v), number("n m"), real("n"), number("m")),
    sample(lambda a, b, c: (a @ b, a @ c, a @ c[:, 0], b.mT @ a.mT), number("s n m"), real("s m k"), real("m k")),
    sample(
        lambda a, b: (a[1:, 1:] @ b[1:, 1:], a[:, 1:] @ a[1:, 1:].T, a[:, 1:].T @ a[:, :-1]),
        number("9 8"),
        number("8 7"),
    ),
    sample(
        lambda a, v: (a[1:, 1:] @ v[1:], v[1:] @ a[:, 1:].T, a[:, 1:] @ a[1:12, 2:3]), number("14 12"), number("12")
    ),
    sample(lambda a: (a[:, 1, 1:] @ a[1, 1:, :-1], a[1:2, 0, 1:] @ a[0, 1:, 1:]), real("3 13 13")),
    sample(lambda a: a[1:, 1:] @ a[:-1, :-1] / 170, real("170 170")),
    sample(
        lambda a, v: (
            a[np.searchsorted(np.cumsum(a * a), v * 3) - 1] * (v * v).cumsum().searchsorted(v[0] * v[0], "right")
        ),
        real("n"),
        real("m"),
    ),
    sample(
        lambda a, v: np.histogram((a > 0) * 1.0, 3, weights=a * v)[0] * np.bincount((v > 0) * 2, minlength=3),
        real("n"),
        real("n"),
    ),
    sample(lambda a, b: (a[:, None] @ b, b[0, :, 0] @ b, a[0] @ b), real("s n m"), real("t m k")),
    sample(lambda v: np.array([[v[0], 1], [2, v[1]], [0, 3]]) @ np.array([[v[1], v[0]], [1, 0]]), number("n")),
    sample(lambda a, b: (np.einsum("ij,jk->ki", a, b), np.einsum("ij,jk", a, b)), number("n m"), number("m k")),
    sample(lambda a, v: (np.einsum("ij,ij->i", a, a), np.einsum("j,ij,k", v, a, v)), number("n m"), real("m")),
    sample(lambda a, v: (np.einsum("j,j", v, v), np.einsum("ij,k->kji", a, v)), real("n m"), number("k")),
    sample(lambda a, b: np.einsum("bij,kbj->ikb", a, b), number("s n m"), real("k s m")),
    sample(lambda a, b: np.einsum("aijb,jcdi->cabd", a, b), real("s n m t"), real("m k 2 n")),
    sample(lambda a, b: np.einsum("bij,bjk->bik", a[:1], b[:, :1]), real("s n m"), real("s m k")),
    sample(lambda a, b: (np.tensordot(a, b), np.tensordot(a, b, (-1, 1))), number("s n m"), real("n m k")),
    sample(lambda a, v: (np.tensordot(a, v, 1), np.tensordot(v, a, 0), np.vdot(a, a.T)), number("n m"), number("m")),
    sample(lambda a, v: (np.cross(a, v), np.cross(v, a[0]), np.outer(a, v), np.dot(a, v)), real("n 3"), real("3")),
    # Factorisations
    sample(one_matrix, shuffled()),
    sample(lambda a, b: (np.linalg.solve(a, b), np.linalg.solve(a.T, b[:, 0])), shuffled(), real("n k")),
    sample(lambda a, b: np.linalg.solve(a, b=b), shuffled(), integers(1, 9, "n")),
    sample(lambda v: np.linalg.solve([[v[0], 5.0], [7.0, v[1]]], [1.0, v[0]]), real("n")),
    sample(lambda a: (np.linalg.cholesky(a), np.linalg.cholesky(a, upper=True)), regular()),
    sample(lambda a, b: sl.solve_triangular(a, b, lower=True), regular(), real("n")),
    sample(lambda a, b: sl.solve_triangular(a, b, "T", unit_diagonal=True), regular().map(np.tanh), real("n k")),
    sample(lambda a, b: sl.cho_solve((a, True), b), regular(), real("n k")),
    sample(lambda a, b: sl.solve(a, b, assume_a="pos"), regular(), real("n")),
    # Diagonals
    sample(lambda a: (np.diag(a), np.diag(a, 1), a.diagonal(-1), np.trace(a), np.diag(a)[[1, 0]]), number("n m")),
    sample(lambda v: (np.diag(v), np.diag(v, 2), np.diag(v[::-1], k=-1)), number("n")),
    sample(lambda a: (np.tril(a), np.triu(a[0], 1), np.tril(a.mT, -1), np.triu(a > 0)), number("k n m")),
    sample(lambda v: (v * np.eye(len(v), k=1), v * np.tri(3, len(v), -1), np.eye(2, 3, dtype=int)), real("n")),
    # Joining, repeating and padding
    sample(lambda a, v: (np.hstack([a, a]), np.hstack([v[0], v, 1]), np.vstack([a, v])), number("n m"), real("m")),
    sample(lambda a, v: (np.column_stack([v, a]), np.append(a, v), np.append(a, a, -1)), number("n m"), real("n")),
    sample(lambda a, b: (np.concatenate([a, b], -1), np.stack([a, a], -1)), real("n m"), integers(0, 9, "n k")),
    sample(lambda a, k: (np.roll(a, (1, -1), (0, 1)), np.roll(a, k, -1)), number("n m"), integers(-9, 9, "")),
    sample(lambda a: (np.repeat(a, 2), np.repeat(a, 3, -2), a.T.repeat(2, 1), np.repeat(a, 0, 1)), number("n m")),
    sample(lambda a, k: (np.tile(a, k), np.tile(a[0], (k, 2)), np.repeat(a, k, 1)), real("n m"), integers(2, 4, "")),
    sample(lambda a: (np.tile(a, (2, 1, 3)), np.tile(a.T, (2, 1)), np.tile(a[0], 2)), number("n m")),
    sample(lambda a, c: (np.pad(a, UNEVEN), np.pad(a.T, 1, constant_values=c)), number("n m"), real("")),
    sample(lambda a: (np.pad(a, UNEVEN, "edge"), np.pad(a, UNEVEN, "wrap")), number("n m")),
    sample(lambda a: (np.pad(a, 1, "reflect"), np.pad(a, UNEVEN, "symmetric")), number("n m")),
    sample(lambda a, k: (np.pad(a, k, "reflect"), np.pad(a, [0, k], "wrap")), real("5 5"), integers(1, 4, "")),
    sample(results_are_copies, real("n")),
    # Reductions
    sample(lambda a: (a[0, a[0].argmax()], np.argmin(a), np.argmax(a.T), a.argmin(0), a.argmax(-1)), real("n m")),
    sample(lambda a: (np.cumsum(a, -1), np.cumsum(a.T, 0), np.cumsum(a > 0, 0), np.add.reduce(a)), number("n m")),
    sample(lambda a: (softmax(a), softmax(a, -1), log_softmax(a, axis=0), log_softmax(a[0])), real("n m")),
    sample(lambda a: (np.linalg.norm(a, "fro"), np.linalg.norm(a, 1, -1), np.linalg.norm(a[0], np.inf)), real("n m")),
    sample(lambda v, k: (np.bincount(k, v), np.bincount(k, v, 4)), real("n"), integers(0, 7, "n", np.int32)),
    # Subscripts and views
    sample(lambda v: (v[1::-1], v[-1:0:-1], v[::-2], v[:-2:-3], v[-2::-2]), number("n")),
    sample(lambda v, i, j: (v[i::-1], v[i:j:-2], v[:j:-1], v[j:i]), real("n"), *[integers(-6, 6, "")] * 2),
    sample(lambda a: (a[np.where(a > 0)], a[0][np.flatnonzero(a[0] > 0)], *np.nonzero(a.T < 1)), real("n m")),
    sample(lambda a, i: (np.flip(a), np.flip(a, -1)[:, i], a[:, :1].squeeze(1)), number("n m"), integers(-2, 2, "k")),
    sample(lambda v, k: (v[np.arange(len(v) - 1, -1, -2)], np.arange(k, 9, 3, float)), real("n"), integers(-9, 20, "")),
    sample(written_through_views, real("n m"), real("m")),
]


def in_a_loop(operation):
    def f(iterations, *args):
        loss, kept = 0.0, []
        for _ in range(iterations):
            results = operation(*args)
            for each in results if isinstance(results, tuple) else (results,):
                loss += np.sum(np.sin(np.abs(np.float64(0.3) + each)))
            kept.append(results)
        return loss, kept

    return f


def with_lengths(case, *lengths):
    """The letters in its shapes take these lengths in turn."""
    letters = dict.fromkeys(re.findall("[a-z]", " ".join(each.shape for each in case.domains)))
    chosen = {ord(letter): str(lengths[k % len(lengths)]) for k, letter in enumerate(letters)}
    domains = tuple(dataclasses.replace(each, shape=each.shape.translate(chosen)) for each in case.domains)
    return dataclasses.replace(case, domains=domains)


def awkward(args):
    """Each argument in turn is cut short, laid out otherwise, or given values at which errors are due."""
    for place, value in enumerate(args):
        if not np.ndim(value):
            changes = [type(value)(k) for k in (-(2**62), -7, -3, -1, 0, 1, 2, 4, 6, 23)]
        else:
            changes = [np.delete(value, 0, axis) for axis in range(value.ndim) if value.shape[axis] > 2]
            changes += [np.asfortranarray(value), np.repeat(value, 2, -1)[..., ::2], 0 * value, -value, value + 3]
            changes += [np.where(value == value.flat[1], bad, value) for bad in (np.nan, np.inf) if is_inexact(value)]
        yield from ((*args[:place], each, *args[place + 1 :]) for each in changes)


def outcome(derivative, args):
    try:
        return derivative(2, *args)
    except (ValueError, IndexError, TypeError, MemoryError, tangentish.TangentishError) as error:
        return type(error)


def agree(derivatives, args):
    """Returns whether no compiled function gave up."""
    before = copy.deepcopy(args)
    with giving_up() as undo:
        got, want = (outcome(each, args) for each in derivatives)
    if isinstance(got, type) or isinstance(want, type):
        assert got is want
    else:
        assert_alike(got, want, is_single=any(np.result_type(each) == np.float32 for each in args))
    np.testing.assert_equal(args, before)
    return not undo.called


def derivatives_of(case):
    f, active = in_a_loop(case.function), [k for k, each in enumerate(case.draw(0), 1) if is_inexact(each)]
    return [tangentish.value_and_grad(f, active, has_aux=True, jit=jit) for jit in (True, False)]


@pytest.mark.parametrize("case", SAMPLES, ids=repr)
def test_every_length_and_layout(case):
    derivatives, args = derivatives_of(case), with_lengths(case, 4, 3, 5).draw(0)
    assert not isinstance(outcome(derivatives[1], args), type)
    assert agree(derivatives, args)
    for lengths in ((2,), (7, 6, 8), (26, 9, 2)):
        assert agree(derivatives, with_lengths(case, *lengths).draw(0))
    for lengths in ((0,), (0, 3), (3, 0), (2, 3, 0)):
        agree(derivatives, with_lengths(case, *lengths).draw(0))
    for each in awkward(args):
        agree(derivatives, each)
    assert agree(derivatives, args)
    assert tangentish.explain(derivatives[0]) == []


@pytest.mark.parametrize("first", [0.0, 0.5])
def test_a_running_product_whose_adjoint_is_called_through_numpy(first):
    assert agree(derivatives_of(sample(lambda v: v.cumprod(), real("n"))), [np.array([first, 2.0, -1.5])])


def single(case):
    args = with_lengths(case, 7, 6, 8).draw(0)
    return [each.astype(np.float32) if np.ndim(each) and is_inexact(each) else each for each in args]


VARIANTS = {
    "single": single,
    "complex": lambda case: with_lengths(case, 7, 6, 8).draw(1),
    "unit": lambda case: with_lengths(case, *[(1, 3), (3, 1)][SAMPLES.index(case) % 2]).draw(0),
}


@pytest.mark.parametrize(
    ("case", "variant"),
    [(case, name) for k, case in enumerate(SAMPLES) for turn, name in enumerate(VARIANTS) if (k + turn) % 3 < DRAWS],
    ids=str,
)
def test_other_types(case, variant):
    agree(derivatives_of(case), VARIANTS[variant](case))
