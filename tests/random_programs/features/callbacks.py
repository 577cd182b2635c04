"""Functions that Python or a library calls back, and generators."""

from .feature import Feature

_COUNTED = """\
evaluations = 0
class Meter:
    reading = 0.25
def counted(t):
    global evaluations
    evaluations += 1
    Meter.reading = np.cos(Meter.reading)
    return t * t"""

_INTEGRAND = """\
rate = 0.5
class Medium:
    rate = 0.5
def decay(t):
    return math.exp(-rate * t) + t * Medium.rate + t * t * decay.rate
decay.rate = 0.5"""

# fmt: off
FEATURES = [
    Feature(
        S=[
            "max({V}, key=lambda e: np.sin(3 * e + {S}))", "min({V}, key=abs)", "sorted({V}, key=lambda e: -e)[{I}]",
            "{v}[min(range(4), key=lambda place: np.cos(x[place]))]", "sorted({V})[1]",
            "max([({S}, {S}), ({S} + 0.03, {S})], key=lambda e: e[0])[1]", "min({P}, key=noted)",
        ],
        definitions=["def noted(e):\n    log.append('key')\n    return np.sin(e)"],
        changes=["global noted; noted = np.negative"],
    ),
    Feature(
        S=[
            "sum(map(lambda e: np.sin(e * {S}), {P}))", "functools.reduce(lambda a, e: np.sin(a) * e + {S}, {C})",
            "functools.reduce(operator.mul, {P}, {S})", "sum(filter(lambda e: e > 0.09, {V}), 0.0)",
            "functools.partial(weighted, b={S})({S})", "sum(map(operator.mul, {P}, {P}))", "sum(decaying({S}, n))",
        ],
        V=["np.array(list(map(math.sin, {V})))", "np.array([*decaying({S}, 4)])", "logged(np.sin)({V})"],
        B=["any(e > 0.8 for e in {V})", "all([e < 0.9 for e in {P}])"],
        statements=["{S=} = sum(map(bump, {P}))", "{S=} = functools.reduce(lambda a, e: bump(a) * e, {C})"],
        definitions=[
            "def logged(function):\n    @functools.wraps(function)\n    def wrapper(*args, **kwargs):\n"
            "        log.append('call')\n        return function(*args, **kwargs)\n    return wrapper",
            "def logged(function):\n    return lambda a: 0.5 * function(a)",
        ],
    ),
    Feature(
        S=[
            "sum(itertools.starmap(weighted, zip({P}, {P})))", "next(decaying({S}, 3))", "math.prod({P})",
            "sum(itertools.islice(itertools.cycle({P}), 3))", "sum(a * b for a, b in itertools.pairwise({C}))",
            "sum(itertools.takewhile(lambda e: e < 0.77, {V}), 0.0)", "math.fsum(itertools.chain({P}, {C}))",
            "sorted({V}, key=functools.cmp_to_key(lambda a, b: a - b))[1]", "heapq.nlargest(2, {V}, key=np.cos)[0]",
            "next(itertools.groupby({V}, np.sin))[0]", "min(Event({S}), Event({S} + 0.02)).time",
            "max(zip({V}, {V}), key=operator.itemgetter(0))[1]",
        ],
        V=["np.array(list(itertools.accumulate({V}, lambda a, e: np.sin(a) + e)))"],
        statements=["{S=} = smoother.send({S})", "{S=} += next(stream)"],
        variables={
            "smoother": ("started(smoothing(s))", "smoother.send(0.5)"),
            "stream": ("(np.sin(x[0] * count) for count in itertools.count(1))", "next(stream)"),
        },
        is_static=False,
    ),
    Feature(
        V=[
            "np.vectorize(lambda e: np.sin(e * {S}), otypes=[float])({V})",
            "np.apply_along_axis(lambda e: np.sin(e[0]) * e[1] * {S}, 0, {M})",
            "np.fromfunction(lambda e: np.sin(e * {S}), (4,))",
        ],
        is_static=False,
    ),
    Feature(S=["optimize.brentq(lambda e: 2 * e + np.sin(e) - np.tanh(x[0] * s), -2, 2, xtol=1e-15)"]),
    Feature(
        statements=[
            "{S=} *= integrate.quad(counted, 0, 1)[0]", "{S=} += np.sin(evaluations * {S})", "{V=} *= Meter.reading",
            "{V=} = {V} * np.vectorize(counted)(TABLE)", "{S=} *= sorted([0.5, -0.7], key=counted)[0] * Meter.reading",
            "{S=} *= np.apply_along_axis(counted, 0, TABLE)[0]",
        ],
        definitions=[_COUNTED],
        changes=["Meter.reading = -0.4", "global evaluations; evaluations = 2"],
        is_static=False,
    ),
    Feature(
        statements=[
            "rate = np.sin({S})", "Medium.rate = {S}", "decay.rate = {S}", "{S=} += integrate.quad(decay, 0, 1)[0]",
            "{S=} = integrate.fixed_quad(np.vectorize(decay), 0, 1)[0]",
        ],
        definitions=[_INTEGRAND],
        is_static=False,
        refusal="no derivative rule",
    ),
    Feature(
        S=["min(Lazy({S}), Lazy({S} + 0.02)).cost", "sorted([Lazy({S}), Lazy({S} + 0.02)])[0].cost"],
        is_static=False,
        refusal="was not followed",
    ),
    Feature(
        statements=["{S=} = eval('s * x[0]', {'s': {S}, 'x': {V}})", "{S=} = (lambda e: locals()['e'])({S})"],
        is_static=False,
        refusal="hides what the code does",
    ),
]
# fmt: on
