import numpy as np
from domains import between, number, positive, real, sample
from scipy import integrate


def on_grid(length):
    def integrals(y, x):
        return (
            (integrate.trapezoid(y, x), integrate.cumulative_trapezoid(y, x, initial=0), integrate.simpson(y, x=x)),
            (integrate.cumulative_simpson(y, x=x), integrate.simpson(y.T, dx=x[0], axis=0)),
        )

    return sample(integrals, real(f"k {length}"), positive(length).map(np.cumsum))


def growth(t, y):
    return y


def initial_value_problems(a):
    dense = integrate.solve_ivp(growth, (0, 0.02), [a], "Radau", dense_output=True, rtol=1e-9).sol
    assert not hasattr(dense, "_private")
    return dense(0.01 * a), integrate.odeint(growth, a, [0, 0.01], rtol=1e-12, atol=1e-13, tfirst=True)


def boundary_value_problem(a):
    mesh, guess = np.linspace(0, 0.1, 4), np.ones((1, 4))
    return integrate.solve_bvp(lambda x, y: a * x + 0 * y, lambda left, right: left + right - a, mesh, guess).y


def adaptive_integrals(a):
    # Multiple integrals have too many nodes for a tape of a tape. test_quadrature.py differentiates them.
    volume = integrate.tplquad(lambda z, y, x: 1.0, 0, 1, 0, 1, 0, 1)[0]
    return (
        (integrate.quad(np.exp, 0, a)[0], integrate.quad_vec(np.exp, 0, a)[0], integrate.fixed_quad(np.exp, 0, a)[0]),
        (integrate.nquad(np.exp, [(0, a)])[0], a * volume * integrate.dblquad(np.multiply, 0, 1, 0, 1)[0]),
    )


SAMPLES = [
    sample(initial_value_problems, between(0.5, 1.5, ""), single=False),
    sample(boundary_value_problem, between(0.5, 1.5, ""), single=False),
    sample(adaptive_integrals, between(0.5, 1.5, ""), single=False),
    *map(on_grid, ("2", "5", "6")),
    sample(
        lambda y, h: (integrate.cumulative_trapezoid(y, dx=h, axis=0), integrate.romb(y, h)), number("N 5"), real("")
    ),
    sample(lambda y, c: integrate.cumulative_simpson(y, dx=0.5, axis=0, initial=c), real("N m"), real("1 m")),
]
