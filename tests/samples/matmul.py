import numpy as np
from domains import integers, number, sample
from tangentish_rules.numpy.matmul import as_rows

SHAPES = [
    ("n", "n"),
    ("m n", "n"),
    ("b m n", "n"),
    ("n", "n k"),
    ("n", "b n k"),
    ("m n", "n k"),
    ("b m n", "n k"),
    ("m n", "b n k"),
    ("c 1 m n", "b n k"),
]

SAMPLES = [
    *(sample(lambda a, b: a @ b, number(left), number(right)) for left, right in SHAPES),
    sample(lambda a, i: np.matmul(a, i), number("m n"), integers(-3, 3, "n k")),
    sample(lambda a: as_rows(a), number("b m n")),
    sample(lambda a: a @ [1.0, 2.0], number("m 2")),
]
