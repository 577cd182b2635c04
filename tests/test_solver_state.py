"""A solver's callbacks are left as a plain call leaves them, and what they kept has its derivative or is refused."""

import numpy as np
import pytest
from orders import check_refusal
from scipy import integrate, optimize

import tangentish

SOLVERS = {
    "brentq": lambda f: optimize.brentq(f, 0.1, 3.0),
    "fsolve": lambda f: optimize.fsolve(lambda x: f(x[0]), [1.0], xtol=1e-13)[0],
    "least_squares": lambda f: optimize.least_squares(lambda x: f(x[0]), [1.0], xtol=1e-14, gtol=1e-14).x[0],
    "quad": lambda f: integrate.quad(f, 0.0, 1.0)[0],
    "solve_ivp": lambda f: integrate.solve_ivp(lambda t, y: [f(t)], (0.0, 1.0), [0.0], rtol=1e-10).y[0, -1],
}
FINDERS = ["brentq", "fsolve", "least_squares"]


def in_a_list(p, solve):
    log = []
    solve(lambda x: log.append(x * p) or x**3 - p)
    return log[1]


def in_an_array(p, solve):
    log, count = np.zeros(500), np.zeros(1, int)

    def f(x):
        log[count[0] % 500] = (x + 1.0) * p
        count[0] += 1
        return x**3 - p

    solve(f)
    return log[0] + log[3]


def running_total(p, solve):
    state = {"total": 0.0}

    def f(x):
        state["total"] += x * p
        return x**3 - p

    solve(f)
    return state["total"]


@pytest.mark.parametrize("name", SOLVERS)
@pytest.mark.parametrize("function", [in_a_list, in_an_array, running_total])
def test_a_result_made_from_the_search_is_refused(function, name):
    check_refusal(lambda p: function(p, SOLVERS[name]), 2.0, "recorded during the solver's search")


@pytest.mark.parametrize("name", SOLVERS)
def test_counters_and_logs_are_those_of_a_plain_call(name):
    def solved(p, log, calls):
        def f(x):
            calls["f"] += 1
            log.append(float(x))
            return x**3 - p

        return SOLVERS[name](f)

    plain, differentiated = ([], {"f": 0}), ([], {"f": 0})
    solved(2.0, *plain)
    tangentish.grad(solved)(2.0, *differentiated)
    assert differentiated[1] == plain[1]
    np.testing.assert_allclose(differentiated[0], plain[0], rtol=1e-3)


def test_the_last_record_has_the_derivative_at_the_solution():
    def last(p):
        log = []
        optimize.brentq(lambda x: log.append(x * p) or x**3 - p, 0.0, 3.0)
        return log[-1]

    assert tangentish.grad(last)(8.0) == pytest.approx(8.0 / 3.0)


def warm_started(p, solve):
    u = np.zeros(1)

    def f(x):
        while abs(u[0] - (new := 0.5 * np.cos(u[0]) + x * p)) > 1e-13:
            u[0] = new
        return u[0] - 1.0

    return solve(f)


@pytest.mark.parametrize("name", FINDERS)
def test_a_warm_start_is_refused_where_it_would_stop_at_once(name):
    check_refusal(lambda p: warm_started(p, SOLVERS[name]), 2.0, "iterates from what its last call stored")


def test_a_work_array_keeps_the_static_form():
    def root(p):
        residual = np.zeros(2)

        def f(x):
            residual[0], residual[1] = x[0] ** 3 - p, x[1] - x[0]
            return residual.copy()

        return optimize.fsolve(f, [1.0, 1.0])[1]

    slope = tangentish.grad(root)
    assert slope(8.0) == pytest.approx(1.0 / 12.0)
    assert tangentish.explain(slope) == []
