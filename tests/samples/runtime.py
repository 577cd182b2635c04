import numpy as np
from domains import integers, number, real, sample

from tangentish import runtime
from tangentish.runtime import indexing


def scattered(a, index, values):
    a = a * a
    runtime.scatter_add(a, index, values)
    indexing.add_in_place(a, index, values * values)
    indexing.subtract_in_place(a, 0, values[0])
    return a


SAMPLES = [
    sample(lambda a: runtime.copy_with_strides(a[::-1, ::2]), number("n m")),
    sample(lambda a: [runtime.unbroadcast(a, shape) for shape in ((), (3,), (2, 1), (1, 2, 3))], number("2 3")),
    sample(lambda a: [runtime.unbroadcast(a, shape) for shape in ((40,), (3, 20, 1), (20, 1))], real("3 20 40")),
    sample(lambda a: runtime.expand(a, (2, 4, 3)), number("1 3")),
    sample(lambda a: runtime.cast_like(a, np.dtype(float)), number()),
    sample(lambda a: runtime.check_numeric([a, a], "", 0), number()),
    sample(lambda a, b: runtime.share_of_larger(a * b, a, b), real(), real()),
    sample(lambda a, b: runtime.drop_discarded(a * b, b), number(), number()),
    sample(lambda a, b: runtime.fill_discarded(a * b, a, b), number(), number()),
    sample(lambda a, b: [runtime.laid_out_like(each * each, b.T) for each in (a, a[0])], number("3 2"), number("2 3")),
    sample(lambda a, b: [runtime.fit_tangent(each * each, b, "", 0) for each in (a, a[0])], real("3"), real("3")),
    sample(scattered, real("3 m"), integers(0, 3, "5"), real("5 m")),
]
