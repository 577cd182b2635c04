"""Random programs under `jit`, against the taped form and against finite differences."""

import pytest
from random_programs import checks
from random_programs.program import Program
from random_programs.trial import Trial


@pytest.mark.parametrize(
    ("check", "count"), [(checks.gradient, 18), (checks.jacobian, 5), (checks.forward_over_reverse, 3)]
)
def test_machine_code_agrees_with_the_tape(check, count):
    checks.check_programs(check, count, jit=True)


def test_a_region_may_end_just_before_the_sweep_of_an_inner_derivative():
    text = """\
def f(x, m, s, c, n, flag):
    z, p, w, k, wide = x + c, np.array([s, 0.5]), m.copy(), np.linspace(0.2, 1.0, 4), x[None]
    for _ in p:
        if np.any(z > 0.93) or n > 2:
            continue
        wide = z[:1]
        w += wide
    c = z * k
    k[2] += 0.5
    return p[0] * p[1] + z.sum() + c @ x + np.sum(w * m) + k @ x + np.sum(wide * wide)
"""
    checks.forward_over_reverse(Trial(Program(text, (0, 1, 2), seed=6)), jit=True)
