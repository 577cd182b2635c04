"""Random programs in every form, against each other and against finite differences.

The counts of array programs add up to 100. TANGENTISH_PROGRAMS asks for another total, and TANGENTISH_SEED for other
programs. For more programs over the data model, run `python -m random_programs START STOP` in `tests/`.
"""

import pytest
from random_programs import checks
from random_programs.generate import mixed_program
from random_programs.program import Program
from random_programs.shrinking import shrink
from random_programs.trial import Trial

BATCHES = [
    (checks.gradient, 10, ()),
    (checks.gradient, 10, ("checkpoints",)),
    (checks.gradient, 4, ("derivatives",)),
    (checks.pullback, 10, ()),
    (checks.pullback, 4, ("checkpoints",)),
    (checks.unoptimised_pullback, 8, ()),
    (checks.segmented_pullback, 10, ()),
    (checks.mapped, 6, ()),
    (checks.tangent, 14, ()),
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


@pytest.mark.parametrize("start", range(18, 42, 8))
def test_programs_over_the_data_model_agree_with_finite_differences(start):
    seeds = range(start, start + 8)
    trials = [checks.check_program(mixed_program(seed), checks.checks_for(seed, rotates=True)) for seed in seeds]
    assert sum(trial is not None and not trial.is_refused for trial in trials) >= 5


WRONG = """\
def f(x, m, s, c, n, flag):
    unused = np.sin(x) * 2.0
    with insert_grad_of(s) as seen:
        seen = 1.001 * seen
    return s * s
"""


def test_a_wrong_derivative_is_caught():
    with pytest.raises(AssertionError):
        Trial(Program(WRONG, (2,), seed=0))


def test_a_failing_program_shrinks_to_what_matters():
    text = shrink(Program(WRONG, (2,), seed=0), []).text
    assert "insert_grad_of" in text
    assert "unused" not in text
