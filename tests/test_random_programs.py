"""Random programs in every form, against each other and against finite differences.

The counts add up to 100. TANGENTISH_PROGRAMS asks for another total, and TANGENTISH_SEED for other programs.
"""

import pytest
from hypothesis import Phase, find, settings
from random_programs import checks, strategy
from random_programs.program import Program

BATCHES = [
    (checks.gradient, 16, ()),
    (checks.gradient, 10, ("checkpoints",)),
    (checks.gradient, 4, ("derivatives",)),
    (checks.pullback, 10, ()),
    (checks.pullback, 4, ("checkpoints",)),
    (checks.unoptimised_pullback, 8, ()),
    (checks.tangent, 24, ()),
    (checks.tangent, 4, ("derivatives",)),
    (checks.unoptimised_tangent, 6, ()),
    (checks.jacobian, 4, ()),
    (checks.forward_over_reverse, 6, ()),
    (checks.reverse_over_reverse, 2, ()),
    (checks.reverse_over_forward, 2, ()),
]


@pytest.mark.parametrize(
    ("check", "count", "including"), BATCHES, ids=["-".join([each.__name__, *kinds]) for each, _, kinds in BATCHES]
)
def test_forms_agree_with_finite_differences(check, count, including):
    checks.check_programs(check, count, including)


def test_a_program_shrinks_to_what_matters():
    def has_loop(program):
        return "for " in program.text and " in range(" in program.text

    shrinking = settings(max_examples=100, phases=[Phase.generate, Phase.shrink])
    assert find(strategy.programs(including=["items"]), has_loop, settings=shrinking).text.count("\n") <= 5


def test_a_wrong_derivative_is_caught():
    body = "with insert_grad_of(s) as seen:\n        seen = 1.001 * seen\n    return s * s"
    with pytest.raises(AssertionError):
        checks.Trial(Program(f"def f(x, m, s, c, n, flag):\n    {body}\n", (2,), seed=0))
