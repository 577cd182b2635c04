"""Loops, branches and jumps."""

import itertools

import numpy as np

from . import case

X = np.array([0.3, -0.8, 1.1, 0.6])
M = np.sin(np.arange(1.0, 13.0)).reshape(3, 4)


def first_above(values, level):
    for value in values:
        if value > level:
            return value * level
    return 0.5


@case(X, 0.4)
def helper_returns_from_a_loop(x, s):
    return s * first_above(x, s) + first_above(x, 5 * s)


@case(X)
def result_is_never_used(x):
    _unused = np.dot(x, x)
    return x[0]


@case(X)
def running_sum_meets_the_cotangent(x):
    return np.cumsum(x) @ x


@case(X)
def list_rebuilt_from_itself(x):
    terms = [x[0], 0.5]
    for value in x:
        terms = [term * value for term in terms]
    return terms[0] + terms[1]


@case(X, 0)
def loop_without_a_iteration(x, n):
    y, last = x, x[0]
    for i in range(n):
        y = np.sin(y)
        last = y[i]
    return last * y.sum()


@case(X)
def counter_outlives_its_loop(x):
    for i in range(len(x)):
        if x[i] > 1:
            break
    return x[i] * x[i - 1]


@case(X)
def counter_is_reassigned(x):
    total = 1.0
    for i in range(3):
        total *= x[i]
        i = 3 - i
        total += x[i] ** 2
    return total


@case(X)
def inner_loop_reuses_the_counter(x):
    total = 0.0
    for i in range(3):
        for i in range(i + 1):  # noqa: B020
            total = np.sin(total + x[i])
        total *= x[i + 1]
    return total


@case(X)
def bound_changes_in_the_loop(x):
    n, total = 4, 1.0
    for i in range(n):
        n -= 1
        total = total * x[i] + x[n]
    return total


@case(M)
def break_out_of_two_loops(m):
    total = 1.0
    for row in m:
        for value in row:
            if value < -0.9:
                break
            total = total * value + 1
        else:
            continue
        total *= row[1]
        break
    return total


@case(X)
def activity_takes_three_iterations(x):
    a, b, c = 1.0, 2.0, 3.0
    for value in x:
        a, b, c = b * c, c, value
    return a


@case(X)
def scalar_becomes_a_matrix(x):
    state = 0.5
    for _ in range(2):
        state = np.multiply.outer(np.sin(state), x)
    return np.sum(state**2)


@case(X)
def array_shrinks_to_one_entry(x):
    total = 0.0
    while len(x) > 1:
        x = x[1:] * x[:-1]
        total = total + np.sum(x[:, None] * X)
    return total + np.sum(x * X)


@case(X)
def array_grows(x):
    history = np.array([])
    for value in x:
        history = np.append(history, value * (1 + history.sum()))
    return history @ x


@case(X, True)
def branches_differ_in_rank(x, flag):
    scale = x[0] if flag else x
    other = x if flag else 2
    return np.sum(scale * other * M)


@case(X)
def defined_on_some_iterations(x):
    total = 0.0
    for value in x:
        if value > 0:
            kept = value**2
        total += kept * value
    return total


@case(X)
def best_so_far(x):
    best, best_score = None, -np.inf
    for shift in range(4):
        candidate = np.roll(x, shift) * x
        if (score := candidate[0] - candidate[1]) > best_score:
            best, best_score = candidate, score
    return best_score * best.sum()


@case(X)
def condition_has_an_effect(x):
    stack, total = [x[0], x[1], x[2], x[3]], 1.0
    while stack and (top := stack.pop()) > 0:
        total *= top
    return total * top


@case(0.7, 0.0)
def boolean_operators_pick_values(a, b):
    return (a and a * a) * (0.0 or a) + (b > 1 or a) + b


@case(0.9)
def step_halving(rate):
    t, y, h = 0.0, 1.0, 0.5
    while t < 1:
        h = min(h, 1 - t)
        whole, halves = y * (1 - rate * h), y * (1 - rate * h / 2) ** 2
        if abs(whole - halves) > 0.01:
            h /= 2
            continue
        t, y = t + h, halves
    return y


@case(X)
def strided_ranges(x):
    total = 1.0
    for i in range(3, -5, -3):
        for j in range(i % 2, 4, 2):
            total = np.sin(total) * x[i] + x[j]
    return total


@case(X)
def pairs_and_products(x):
    total = 0.0
    for (i, a), (j, b) in itertools.combinations(enumerate(x), 2):
        total += a * b / (j - i)
    for i, j in itertools.product(range(2), repeat=2):
        total *= 1 + x[i] * x[j + 2]
    return total + sum(a / b for a, b in itertools.pairwise(x))


@case(M)
def every_index(m):
    total = 0.0
    for i, j in np.ndindex(m.shape):
        total = 0.5 * total + m[i, j] ** 2
    for (i, _), value in np.ndenumerate(m):
        total += i * value
    return total


@case(X)
def guarded_pole(x):
    total = 0.0
    for value in x - x[0]:
        total += np.sin(value) / value if value != 0 else 1.0
    return total


@case(X)
def constant_on_the_path_taken(x):
    if x[0] > 0:
        return 2.0
    return x[1]


@case(X, ordinary=False)
def exception_ends_a_iteration(x):
    total = 1.0
    for i in range(6):
        try:
            total *= 1.5
            total += x[i] * total
        except IndexError:
            total *= x[0]
        finally:
            total = np.sin(total)
    return total


@case(X)
def missing_data_is_skipped(x):
    observed = np.array([1.0, np.nan, 2.0, 3.0])
    squares = (x * x[0] - observed) ** 2
    total = 0.0
    for i in range(4):
        if not np.isnan(observed[i]):
            total += squares[i]
    return total


@case(X)
def warping_from_infinite_costs(x):
    cost = np.full((4, 4), np.inf)
    cost[0, 0] = 0
    for i in range(1, 4):
        for j in range(1, 4):
            cost[i, j] = (x[i] - x[j - 1]) ** 2 + min(cost[i - 1, j], cost[i, j - 1], cost[i - 1, j - 1])
    return cost[-1, -1]


@case(X)
def optional_array_is_replaced(x):
    best = None
    if x[0] > 5:
        best = x
    x[0] *= x[1]
    for value in x:
        if value > 1:
            best = x * value
    return best @ best


def repaired(x):
    if x[0] < 0:  # noqa: SIM102
        if x[1] > 5:
            return x
    x[0] *= x[1]
    for value in x:
        if value > 1:
            return x
    return x


@case(X)
def helper_returns_a_written_array(x):
    return np.sum(repaired(x) ** 2)


@case(X)
def dict_is_read_by_position(x):
    weights = {k: float(k * k) + 0.5 for k in range(len(x))}
    total = 0.0
    for k in range(len(weights)):
        weight = weights[k]
        total = total * weight + x[0]
    return total


@case(X)
def name_goes_from_vector_to_its_product(x):
    y = np.sin(x)
    if x[0] > 0:  # noqa: SIM108
        y = y @ x
    else:
        y = y[0]
    return y * y
