"""`jit=True` gives the answers, errors and effects of the default form. Longer programs are in integration/."""

import concurrent.futures
import inspect
import linecache
import math
import sys
from unittest import mock

import numpy as np
import pytest
from jit_checks import assert_alike, check_compiled, compare, giving_up

import tangentish
from tangentish import explain, grad, source, value_and_grad
from tangentish.backends.native.llvm.values import CompileError
from tangentish.backends.native.runtime import kernel

VECTOR = np.array([0.3, -1.2, 0.7, 2.0, -0.4])
MATRIX = np.sin(np.arange(20.0)).reshape(4, 5)


def line_of(function, text):
    lines, first = inspect.getsourcelines(function)
    return f"test_jit.py:{first + next(k for k, line in enumerate(lines) if text in line)}"


def recurrence(x, start, stop):
    state = 1.0
    for i in range(start, stop):
        state = 0.5 * state + np.tanh(state * x[i])
    return state


def test_one_function_serves_every_length_and_layout():
    check_compiled(recurrence, VECTOR, 0, 5)
    check_compiled(recurrence, MATRIX.ravel()[::-2], -3, 9)
    check_compiled(recurrence, VECTOR, 2, 2)


@pytest.mark.parametrize("bounds", [(0, 6), (-6, 2), (10**9, 10**9 + 1), (2**70, 2**70 + 1)])
def test_an_index_out_of_range_raises(bounds):
    with pytest.raises(IndexError):
        grad(recurrence, jit=True)(VECTOR, *bounds)


def test_source_keeps_names_and_quotes_lines():
    text = source(grad(recurrence, jit=True), VECTOR, 0, 5)
    compiled = text[text.index("@native_kernel") :]
    assert "# state = 0.5 * state + np.tanh(state * x[i])" in compiled
    assert "for i in range(start, stop):" in compiled
    assert "dx[index" in compiled


def test_calls_from_several_threads_share_nothing():
    derivative, inputs = grad(recurrence, jit=True), [np.cos(k * np.arange(5000.0)) for k in range(8)]
    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        together = list(pool.map(lambda x: derivative(x, 0, 5000), inputs))
    assert_alike(together, [derivative(x, 0, 5000) for x in inputs])


def springs(position, left, right, rest):
    length = np.sqrt(np.sum((position[left] - position[right]) ** 2, axis=1))
    return np.sum((length - rest) ** 2)


def test_gathers_and_scatters_fuse_into_one_loop_nest():
    args = MATRIX, np.array([0, 1, 1, -1]), np.array([2, 0, 3, 0]), np.arange(4.0)
    check_compiled(springs, *args)
    text = source(value_and_grad(springs, jit=True), *args)
    assert text.count("in range(start, stop)") == 1  # as threads share it
    assert "in range(left_length)" not in text
    with pytest.raises(IndexError):
        value_and_grad(springs, jit=True)(MATRIX, np.array([0, 1, 1, 4]), *args[2:])
    with pytest.raises(ValueError, match="broadcast"):
        value_and_grad(springs, jit=True)(*args[:3], np.arange(3.0))
    compare(springs, MATRIX, args[1], np.array([2]), args[3])


def test_overlapping_updates_read_as_if_from_a_copy():
    def f(a):
        a = a.copy()
        a += a.T
        a -= a[0]
        a[1:] += a[:-1]
        a[:, 1:] = a[:, :-1]
        return np.sum(a * a)

    check_compiled(f, MATRIX[:, :4].copy())


def test_float32_stays_float32_and_long_sums_keep_their_digits():
    def f(x):
        return np.sum(2.0 * x * x + np.exp(-x) / 3)

    check_compiled(f, np.full(2_000_000, 0.1, np.float32))


def test_python_numbers_keep_their_errors_and_their_digits():
    def f(x, divisor, shift, factor):
        count = 1
        for _ in range(5):
            count *= factor
            x = x / divisor + math.log(x + shift)
        return x * (count % 7)

    check_compiled(f, 1.5, 2.0, 1.0, 3)
    compare(f, 1.5, 2.0, 1.0, 10**6 + 1)
    with pytest.raises(ZeroDivisionError):
        value_and_grad(f, jit=True)(1.5, 0.0, 1.0, 3)
    with pytest.raises(ValueError, match="domain|positive"):
        value_and_grad(f, jit=True)(1.5, 2.0, -9.0, 3)


def test_writes_happen_once_when_a_call_fails_halfway():
    def f(x, counts, order):
        total = 0.0
        for i in order:
            counts[i] += 1.0
            total += x[i] ** 2
        return total

    check_compiled(f, VECTOR, np.zeros(5), np.array([0, 1, 1]))
    counts = np.zeros(5)
    with pytest.raises(IndexError):
        value_and_grad(f, jit=True)(VECTOR, counts, np.array([0, 1, 1, 7, 2]))
    assert counts.tolist() == [1, 2, 0, 0, 0]
    counts.flags.writeable = False
    with pytest.raises(ValueError, match="read-only"):
        value_and_grad(f, jit=True)(VECTOR, counts, np.array([0]))


def test_a_print_stays_in_python_between_compiled_loops(capsys):
    def f(x):
        total = 0.0
        for epoch in range(3):
            for value in x:
                total = math.sin(total + value)
            print(epoch)
        return total

    assert compare(f, VECTOR)
    assert capsys.readouterr().out.split() == ["0", "1", "2"] * 2
    (note,) = explain(value_and_grad(f, jit=True), VECTOR)
    assert line_of(f, "print(") in note
    assert "print" in note.rpartition(": ")[2]
    assert source(value_and_grad(f, jit=True), VECTOR).count("@native_kernel") == 2


def test_a_call_that_gave_up_is_explained_until_one_does_not():
    def f(x, shift):
        for _ in range(3):
            x = np.sin(x + shift[1:])
        return np.sum(x)

    df = grad(f, jit=True)
    assert_alike(df(VECTOR, np.ones(2)), grad(f)(VECTOR, np.ones(2)))
    (note,) = explain(df)
    assert "test_jit.py" in note
    assert "gave up in its latest call" in note
    df(VECTOR, np.ones(6))
    assert explain(df) == []


def test_numpy_runs_what_cannot_be_compiled():
    def f(x):
        return recurrence(x, 0, 5)

    df = grad(f, jit=True)
    with mock.patch.object(kernel, "compile_function", side_effect=CompileError("a reason")) as compiler:
        for _ in range(2):
            assert_alike(df(VECTOR), grad(f)(VECTOR))
    assert compiler.call_count == 1
    (note,) = explain(df)
    assert note.endswith("because it could not be compiled (a reason)")


def test_numpy_is_called_for_what_has_no_compiled_form():
    def f(x):
        for _ in range(3):
            x = np.convolve(x, x, "same") / 4
        return np.sum(x)

    assert compare(f, VECTOR)
    (note,) = explain(value_and_grad(f, jit=True), VECTOR)
    assert line_of(f, "convolve") in note


def test_a_tape_is_unpacked_when_the_reverse_sweep_gives_up():
    def f(x, weights):
        for _ in range(3):
            x = np.sin(x)
        print(end="")
        return np.sum(x * weights[1:])

    assert compare(f, VECTOR, np.arange(6.0))
    assert not compare(f, VECTOR, np.arange(2.0))


def test_arrays_that_rotate_shrink_and_are_kept_in_lists():
    def f(x):
        older, old, seen = x, 2 * x, []
        while len(old) > 2:
            older, old = old[1:], np.sin(old[1:]) * older[:-1]
            seen.append(old[0] if old[0] > 0 else -older[1])
        return np.sum(np.array(seen) ** 2)

    check_compiled(f, VECTOR)


def test_small_systems_are_solved_in_place_and_a_singular_one_raises():
    def f(a, x):
        for _ in range(2):
            x = np.linalg.solve(a, x)
        return x @ x

    check_compiled(f, MATRIX[:3, :3] ** 3, VECTOR[:3])
    with pytest.raises(np.linalg.LinAlgError):
        value_and_grad(f, jit=True)(np.ones((3, 3)), VECTOR[:3])


def test_discarded_entries_contribute_zero():
    def f(x):
        return np.sum(np.where(x > 0, np.sqrt(x) * np.log(x), 0.0) + np.maximum(x, 0.7))

    with np.errstate(all="ignore"):
        check_compiled(f, np.append(VECTOR, 0.0))


def test_a_write_through_a_reshaped_temporary_depends_on_its_layout():
    def f(a):
        b = 2 * np.sin(a) + 1
        b.reshape(-1)[3] = 0.0
        return np.sum(b * b)

    compare(f, np.asfortranarray(MATRIX))
    compare(f, MATRIX)


def test_second_derivatives():
    def f(x):
        state = 0.5
        for value in x:
            state = math.sin(state * value)
        return state

    check_compiled(f, VECTOR, VECTOR[::-1].copy(), transform=tangentish.hvp)


def test_without_llvmlite_the_error_gives_the_install_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "llvmlite", None)
    with pytest.raises(tangentish.TangentishError, match="pip install llvmlite"):
        grad(lambda x: x * x, jit=True)(2.0)


def test_lengths_of_one_broadcast_in_compiled_code():
    def f(layers, x):
        for weight, bias in layers:
            x = np.tanh(x * weight + bias)
        return np.sum(x)

    check_compiled(f, [(MATRIX[:, :1], MATRIX[:1]), (MATRIX[:, 1:2], MATRIX[1:2])], MATRIX)
    assert not compare(f, [(MATRIX[:, :1], MATRIX[:1]), (MATRIX, MATRIX)], MATRIX)


def test_random_draws_happen_once_even_if_numpy_takes_over():
    def f(x, rng, last):
        for i in range(last):
            x = x + 0.1 * x[i] * rng.standard_normal(len(x))
        return np.sum(x)

    assert compare(f, VECTOR, np.random.default_rng(0), 5)
    used, expected = np.random.default_rng(0), np.random.default_rng(0)
    for rng, derivative in ((used, value_and_grad(f, jit=True)), (expected, value_and_grad(f))):
        with pytest.raises(IndexError):
            derivative(VECTOR, rng, 6)
    assert used.random() == expected.random()


def test_a_sum_of_arrays_may_start_as_a_number():
    def f(rows, count):
        return np.sum((1 + sum(np.sin(rows[i]) for i in range(count))) ** 2)

    check_compiled(f, MATRIX, 3)
    assert not compare(f, MATRIX, 0)


def test_narrow_integers_index_and_wrap_as_in_numpy():
    def f(x, starts, columns, shift):
        total = 0.0
        for row in range(len(starts) - 1):
            for k in range(starts[row], starts[row + 1]):
                total += x[columns[k] - 1] ** 2 * ((columns[k] + shift) // 2)
        return total

    args = VECTOR, np.array([0, 2, 3], np.int32), np.array([1, 5, 2], np.int8)
    with np.errstate(over="ignore"):
        check_compiled(f, *args, 125)
    with pytest.raises(OverflowError):
        value_and_grad(f, jit=True)(*args, 300)


def relax(x, grid, other):
    for _ in range(3):
        grid[1:-1] += 0.1 * np.sin(grid[:-2] * other[2:])
    return np.sum(x * grid[1])


@pytest.mark.parametrize("view", [np.asfortranarray, lambda a: a[::-1], lambda a: a[:, ::2]])
def test_an_argument_that_is_written_need_not_be_contiguous(view):
    (mine, theirs), other = (view(MATRIX.copy()) for _ in range(2)), view(MATRIX)
    with giving_up() as gave_up:
        got = grad(relax, jit=True)(mine[0].copy(), mine, other)
    assert_alike((got, mine), (grad(relax)(theirs[0].copy(), theirs, other), theirs))
    assert not gave_up.called


def test_a_strided_argument_is_written_once_when_numpy_takes_over():
    def f(x, grid, last):
        for i in range(last):
            grid[i] += x * grid[i - 1]
        return np.sum(x * grid[0])

    mine, theirs = (np.asfortranarray(MATRIX) for _ in range(2))
    for grid, derivative in ((mine, grad(f, jit=True)), (theirs, grad(f))):
        with pytest.raises(IndexError):
            derivative(MATRIX[0], grid, 9)
    assert_alike(mine, theirs)


def test_an_argument_whose_entries_overlap_is_left_to_numpy():
    def overlapping():
        return np.lib.stride_tricks.as_strided(np.arange(9.0), (4, 3), (16, 8))

    mine, theirs, other = overlapping(), overlapping(), np.ones((4, 3))
    assert_alike(
        (grad(relax, jit=True)(VECTOR[:3], mine, other), mine), (grad(relax)(VECTOR[:3], theirs, other), theirs)
    )


def test_a_reshaped_result_is_filled_in_place():
    def f(a):
        return np.concatenate([np.sin(a * a).ravel(), np.cos(a + 1).ravel()]) * 2

    for a in (MATRIX, MATRIX[:0], np.stack([MATRIX, -MATRIX])):
        assert_alike(tangentish.jvp(f, (a,), (a,), jit=True), tangentish.jvp(f, (a,), (a,)))


@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.complex128])
@pytest.mark.parametrize("size", [3, 30, 170])
def test_products_are_added_in_place(size, dtype):
    def f(a, b):
        total = a.copy()
        for _ in range(2):
            total += a @ b.T
            total -= b @ b
            total += total @ b  # this one reads what it would write
        return total

    a = (np.sin(np.arange(size * size)).reshape(size, size) * (1j if dtype is np.complex128 else 1) / size).astype(
        dtype
    )
    mapped = tangentish.vmap(lambda s: s * f(a, a + a), jit=True)
    assert_alike(mapped(np.ones(2, dtype))[1], f(a, a + a))
    assert source(mapped).count("add_product(memory") == 2


def test_large_arguments_in_any_order():
    def f(w, features, weights):
        return np.sum(np.tanh(features @ w) ** 2 * np.exp(weights).mean(axis=1))

    table = np.sin(np.arange(80_000.0)).reshape(-1, 40)
    w, by_columns, df = table[0], np.asfortranarray(table), grad(f, jit=True)
    for features, weights in [
        (table, table),
        (by_columns, table[:, ::2]),
        (by_columns, by_columns),
        (table, table),
    ] * 2:
        with giving_up() as gave_up:
            assert_alike(df(w, features, weights), grad(f)(w, features, weights))
        assert not gave_up.called
    assert_alike(df(w[1:], table[:, 1:], table), grad(f)(w[1:], table[:, 1:], table))
    assert explain(df)[0].endswith("a large factor of a matrix product is not contiguous")


def test_seeds_go_inside_the_loop_over_points():
    def f(points, picks):
        chosen = points.reshape(-1, 3)[picks]
        return np.cross(chosen, np.sin(chosen)) / (2 + chosen[:, :1] ** 2)

    args = MATRIX[:4, :3].ravel(), np.array([0, 3, 3, 1, -2])
    check_compiled(f, *args, transform=tangentish.jacobian, mode="forward")
    text = source(tangentish.jacobian(f, jit=True, mode="forward"), *args)
    assert "start = picks_length * share" in text
    assert 'empty(memory, "float64[:, :] @' not in text  # the points' own values need no array


def test_a_kernel_does_not_depend_on_the_cache_of_source_lines():
    def f(x):
        return recurrence(x, 1, 4) + 2.5

    df = grad(f, jit=True)
    text = source(df, VECTOR)
    linecache.clearcache()
    with giving_up() as gave_up:
        assert_alike(df(VECTOR), grad(f)(VECTOR))
    assert not gave_up.called
    exec(text, namespace := {})  # this copy has no source, and so runs in NumPy
    assert_alike(namespace["df_dx"](VECTOR), df(VECTOR))
