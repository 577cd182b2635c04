import numpy as np
from domains import number, positive, real, sample
from scipy import integrate


def on_grid(length):
    def integrals(y, x):
        return (
            (integrate.trapezoid(y, x), integrate.cumulative_trapezoid(y, x, initial=0), integrate.simpson(y, x=x)),
            (integrate.cumulative_simpson(y, x=x), integrate.simpson(y.T, dx=x[0], axis=0)),
        )

    return sample(integrals, real(f"k {length}"), positive(length).map(np.cumsum))


SAMPLES = [
    *map(on_grid, ("2", "5", "6")),
    sample(
        lambda y, h: (integrate.cumulative_trapezoid(y, dx=h, axis=0), integrate.romb(y, h)), number("N 5"), real("")
    ),
    sample(lambda y, c: integrate.cumulative_simpson(y, dx=0.5, axis=0, initial=c), real("N m"), real("1 m")),
]
