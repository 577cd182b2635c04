"""Writes, views and aliases."""

import numpy as np

from . import case

X = np.array([0.3, -0.8, 1.1, 0.6])
M = np.sin(np.arange(1.0, 13.0)).reshape(3, 4)
SCRATCH = np.zeros(4)


@case(X)
def buffers_trade_places(x):
    old, new = x.copy(), np.zeros(4)
    for _ in range(3):
        new[1:-1] = old[:-2] * old[2:]
        new[0] += old[-1]
        old, new = new, old
    return old @ new


@case(X)
def iterates_over_what_it_writes(x):
    for i, value in enumerate(x):
        x[(i + 1) % 4] *= value
    return x.sum()


@case(M)
def rows_are_views(m):
    previous = np.ones(4)
    for row in m:
        row *= previous
        previous += row
        previous = row
    return np.sum(m**2)


@case(X)
def list_repeats_one_array(x):
    rows = [np.ones(4)] * 3
    for i in range(3):
        rows[i] *= x
    return rows[0] @ x


@case(X)
def history_holds_the_same_array(x):
    state, history = x.copy(), []
    for i in range(4):
        state *= x
        history.append(state)
        if i == 1:
            state = state + 1
    return np.sum(np.array(history) ** 2)


@case(X)
def nested_lists_share_a_row(x):
    table = [[0.0] * 2] * 2
    table[0][1] = x[0]
    table[1][0] += x[1] * table[1][1]
    return table[0][0]


@case(X)
def index_array_changes(x):
    index, total = np.array([0, 1]), 0.0
    for _ in range(3):
        total += np.prod(x[index])
        index += 1
    return total


@case(X)
def index_list_changes(x):
    chosen, total = [], 0.0
    for i in (2, 0, 3):
        chosen.append(i)
        total += np.sum(x[chosen] ** 2)
    return total


@case(X)
def shape_list_changes(x):
    shape, axes = [2, 2], [1, 0]
    y = np.transpose(x.reshape(shape), axes)
    shape[0], shape[1] = 4, 1
    axes.reverse()
    return y[0, 1] * y[1, 1]


@case(X)
def mask_changes(x):
    mask = x > 0
    y = np.where(mask, x**2, x)
    x[mask] *= 3
    mask[:2] = ~mask[:2]
    return y @ x + x[mask].sum()


@case(X)
def index_is_a_zero_rank_array(x):
    i, total = np.array(0), 1.0
    for _ in range(3):
        total = total * x[i] + 1
        i += 1
    return total


@case(X)
def zero_rank_array_is_shared(x):
    total = np.array(1.0)
    alias = total
    for value in x:
        total *= value
    return alias * x[0]


@case(X)
def integer_array_truncates(x):
    counts = np.zeros(4, dtype=int)
    counts[:] = 7 * x
    counts[0] = 9 * x[1]
    return counts @ x


@case(X)
def result_is_overwritten_after_use(x):
    y = np.exp(x)
    z = np.tanh(y)
    total = z.sum()
    y[:], z[:] = 0.0, 1.0
    return total + y @ z


@case(X)
def equal_expressions_are_distinct_arrays(x):
    a, b = x * 2, x * 2
    before = a.sum()
    a[0] = x[1] ** 2
    return before * a.sum() * b.sum()


@case(X)
def identities_make_copies(x):
    a, b, c, d = x * 1, x + 0, +x, x**1
    a[0] = b[1] = c[2] = d[3] = 2.0
    return np.sum(a * b * c * d * x)


@case(X)
def conversions_may_not_copy(x):
    a = np.asarray(x, dtype=float)
    b = np.ascontiguousarray(x[::2])
    c = x.astype(float, copy=False)
    d = np.atleast_2d(x)
    a[0] *= x[1]
    b[1] *= x[1]
    c[3] *= x[0]
    d[0, 1] *= x[3]
    return x @ x + b @ b


@case(np.asfortranarray(M))
def ravel_copies_a_fortran_array(m):
    flat, transposed = m.ravel(), m.T.ravel()
    flat[1] *= m[2, 2]
    transposed[2] *= m[1, 1]
    return np.sum(m**2) + flat @ transposed


@case(M, ordinary=False)
def diagonals_and_flat(m):
    a = m @ m.T
    diagonal = a.diagonal()
    a.flat[::4] += m[0, 0]
    a[np.triu_indices(3, 1)] *= 2
    np.einsum("ii->i", a)[:] *= m[1, :3]
    return diagonal @ a @ diagonal


@case(X, ordinary=False)
def broadcast_view_sees_a_write(x):
    wide = np.broadcast_to(x, (3, 4))
    windows = np.lib.stride_tricks.sliding_window_view(x, 2)
    x[1] *= x[2]
    return np.sum(wide * M) * np.sum(windows**2)


@case(M)
def adds_its_own_transpose(m):
    a = m[:, :3]
    a += a.T
    a *= a[0]
    a /= a[0, 0]
    a @= a.copy()
    return np.sum(m**2)


@case(M)
def elimination_with_pivoting(m):
    for k in range(3):
        pivot = k + np.argmax(np.abs(m[k:, k] + [0.0, 0.3, 0.7][k:]))
        m[[k, pivot]] = m[[pivot, k]]
        m[k + 1 :] -= np.outer(m[k + 1 :, k] / (2 + m[k, k]), m[k])
    return np.sum(m**2)


@case(X)
def sorts_in_place(x):
    head = x[:2]
    before = head @ head
    x.sort()
    return before * head[0] + head[1]


@case(X)
def pieces_are_views(x):
    left, right = np.split(x, 2)
    left *= right
    right += left[::-1]
    return x @ x


@case(X)
def target_is_evaluated_last(x):
    i = 0
    i, x[i] = 2, x[1] * x[3]
    x[i] = x[0] = x[i] * x[0]
    return x @ M[0]


def doubled(a):
    a *= 2
    return a[0]


@case(X)
def operand_changes_before_it_is_used(x):
    y = x * doubled(x)
    x[0] += doubled(x)
    return x[1] * doubled(x) + y @ x


@case(X)
def list_and_tuple_augmented(x):
    items, pair = [x[0]], (x[1],)
    same_items, same_pair = items, pair
    items += [x[2]]
    pair += (x[3],)
    return np.prod(same_items) + np.prod(same_pair) * pair[1]


@case(X)
def global_scratch_space(x):
    SCRATCH[:] = x**2
    total = SCRATCH @ x
    SCRATCH.fill(0.0)
    return total


@case(X)
def masked_ufunc(x):
    out = x**2
    np.divide(1.0, x, out=out, where=x > 0)
    np.maximum(out, 1.0, out=out)
    np.cumsum(out, out=out)
    return out @ x


@case(X)
def stores_with_leading_axes(x):
    a = np.zeros((2, 4))
    a[0] = x[None, None, :]
    a[1, :2] = [x[0] * x[1], 2.0]
    a[:, 3] = x[2], x[3]
    return np.sum(a**3)


@case(X.astype(np.float32))
def single_precision_accumulator(x):
    total = np.zeros_like(x)
    for row in M:
        total += row * x
        total[0] = total[1] * 0.5
    return total @ total


@case(X)
def diagonal_of_a_power_in_place(x):
    inverse = (x[:, None] - x) ** 2
    inverse **= -1.5
    np.fill_diagonal(inverse, 0)
    return inverse.sum()


@case(X)
def quotient_in_place_is_patched(x):
    quotient = np.ones(4)
    quotient /= x - x[1]
    quotient[1] = 0
    return quotient.sum()


@case(X)
def entry_is_stored_then_cleared(x):
    roots = np.zeros(4)
    for i in range(4):
        roots[i] = np.sqrt(x[i])
    roots[1] = 0
    return roots.sum()


@case(X)
def scalar_type_returns_its_array(x):
    same = np.float64(x)
    same *= np.sin(same)
    return x @ x


@case(X)
def write_through_a_name_never_read(x):
    row = np.squeeze(x.reshape(2, 2)[:1])
    row *= x[3]
    return x @ x


@case(X, True)
def scalar_or_array_is_scaled(x, flag):
    either = x if flag else 1.0
    either *= 3.0
    return x @ x
