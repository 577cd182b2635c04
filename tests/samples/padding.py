import numpy as np
from domains import number, real, sample
from tangentish_rules.numpy.padding import fold_borders

UNEVEN = ((1, 0), (2, 9))

SAMPLES = [
    sample(lambda a: (np.pad(a, 1), np.pad(a, (0, 2)), np.pad(a, UNEVEN), np.pad(a, [[1], [2]])), number("n m")),
    sample(lambda a, v: (np.pad(a, 1, constant_values=v), np.pad(a, 1, constant_values=2)), number("n m"), real("")),
    sample(lambda a, v: [np.pad(a, UNEVEN, constant_values=c) for c in (v, (v[0, 0], 1))], real("n m"), real("2 2")),
    sample(lambda a: [np.pad(a, UNEVEN, mode) for mode in ("edge", "wrap", "reflect", "symmetric")], number("n m")),
    sample(lambda a: [np.pad(a, UNEVEN, mode, reflect_type="odd") for mode in ("reflect", "symmetric")], number("n m")),
    sample(lambda a: np.pad(a, UNEVEN, "linear_ramp"), number("n m")),
    sample(lambda a, v: np.pad(a, (2, 3), "linear_ramp", end_values=v), real("n m"), real("2")),
    sample(lambda a: [np.pad(a, UNEVEN, mode) for mode in ("maximum", "minimum", "mean")], real("n m")),
    sample(lambda a: np.pad(a, UNEVEN, "median"), real("n m")),
    sample(lambda a: [np.pad(a, 1, "mean", stat_length=depth) for depth in (2, ((1, 9), (3, 2)))], number("n m")),
    sample(lambda a: np.pad(a, 1, "empty")[1:-1], real("n")),
    sample(lambda a: [fold_borders(a, ((1, 0), (2, 1)), mode) for mode in ("constant", "wrap")], number("N 5")),
]
