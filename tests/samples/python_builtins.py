import functools

from domains import number, real, sample
from tangentish_rules.python.builtins import first_of_largest, first_of_smallest

SAMPLES = [
    sample(lambda a: (sum(a), sum((v * v for v in a), a[0])), number("n")),
    sample(lambda a: (max(a), min(a), max(a[0], 0.1, a[1]), min(v * v for v in a)), real("N"), single=False),
    sample(lambda a: (first_of_largest(a[0], a[0]), first_of_smallest(a[1], a[1])), real("N"), single=False),
    sample(lambda a: (max(a, key=abs), min(a[0], a[1], key=lambda v: v * v - v)), real("N"), single=False),
    sample(lambda a: (max(a[:0], default=a[0]), min(a, key=abs, default=0.0)), real("N"), single=False),
    sample(lambda a: sum(map(abs, filter(lambda v: v > 0, a)), a[0]), real("N")),
    sample(lambda a: functools.reduce(lambda u, v: u * v + v, a), number("n")),
]
