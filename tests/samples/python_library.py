import cmath
import copy
import dataclasses
import itertools
import operator
import statistics

import numpy as np
from domains import number, positive, real, sample

CMATH = (cmath.sqrt, cmath.exp, cmath.log, cmath.log10, cmath.sin, cmath.cos, cmath.tan, cmath.sinh, cmath.cosh)
INVERSES = (cmath.tanh, cmath.asin, cmath.acos, cmath.atan, cmath.asinh, cmath.acosh, cmath.atanh)
SPREADS = (statistics.variance, statistics.pvariance, statistics.stdev, statistics.pstdev)


@dataclasses.dataclass
class State:
    position: np.ndarray
    extras: dict


def copied(a):
    b = a * a
    state = State(b, {"same": b, "pair": (a[0], [a]), "rng": np.random.default_rng(0)})
    deep, shallow, alone = copy.deepcopy(state), copy.copy(state), copy.copy(b)
    deep.position[0] = deep.extras["rng"].random()
    shallow.position[0] = 2 * a[0]
    return deep.extras["same"], deep.extras["pair"], b, alone, copy.deepcopy(a), copy.copy([a])


def got(a):
    state = State(a, {})
    items = operator.itemgetter(0)(a), operator.itemgetter(1, slice(1))(a)
    methods = operator.methodcaller("sum", axis=0)(a), operator.methodcaller("reshape", -1)(a)
    return items, methods, operator.attrgetter("position.T", "position")(state)


SAMPLES = [
    sample(lambda z: [f(z / 2.2) for f in (*CMATH, *INVERSES)], number("")),
    sample(
        lambda z, r: (cmath.phase(z), cmath.polar(z), cmath.rect(r, r), cmath.log(z, r + 2)), number(""), positive("")
    ),
    sample(copied, number("n")),
    sample(got, number("N m")),
    sample(
        lambda a: (list(itertools.accumulate(a)), list(itertools.accumulate(a, operator.mul, initial=2))), number("n")
    ),
    sample(lambda a: [(v - u) * u for u, v in itertools.pairwise(itertools.chain(a, a * a))], number("n 2")),
    sample(lambda a: [u * v * v for u, v in itertools.combinations(a, 2)], number("N")),
    sample(lambda a: [a[i] * a[j] - a[k] for i, j, k in itertools.combinations(range(4), 3)], number("4")),
    sample(lambda a: [u * v * v for u, v in itertools.product(a, a[1:])], number("N")),
    sample(lambda a: [u * v - w for u, v, w in itertools.product(a, repeat=3)], number("2")),
    sample(lambda a: operator.call(operator.mul, a, a), number()),
    sample(lambda a: (list(itertools.starmap(operator.mul, a)), list(itertools.chain.from_iterable(a))), number("n 2")),
    sample(lambda a: (statistics.mean(a), statistics.fmean(a), statistics.median(a)), real("n")),
    sample(lambda a, w: statistics.fmean(a, w), real("n"), positive("n"), single=False),  # float32 from Python 3.12
    sample(lambda a: [f(a) for f in SPREADS], real("N"), single=False),
]
