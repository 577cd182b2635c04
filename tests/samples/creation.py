import numpy as np
from domains import between, number, positive, real, sample


def filled(a, v):
    b = a * v
    b[1:].fill(v * v)
    return b


SAMPLES = [
    sample(lambda v, a: (np.full((2, 3), v), np.full(2, v, complex), np.full((2, 3), a)), number(""), number("3")),
    sample(
        lambda a, v: (np.full_like(a, v), np.full_like(a, 2.0), np.full_like(a, v, complex, shape=(2,))),
        number("n m"),
        real(""),
    ),
    sample(filled, number("n"), real("")),
    sample(lambda a, h: (np.arange(a, 9, h), np.arange(a, 5), np.arange(5 * a, step=h)), positive(""), positive("")),
    sample(lambda a, b: (np.linspace(a, b, 4), np.linspace(0, b, 3, False, axis=-1)), number(), number()),
    sample(lambda a, b: (np.linspace(a, b, 4, retstep=True), np.linspace(a, b, 1)), number(), number()),
    sample(lambda a, b, c: np.logspace(a, b, 3, base=c, axis=-1), real(), real(), between(1.5, 3)),
    sample(lambda a, b: (np.geomspace(a, b, 4), np.geomspace(-a, -b, 3, False, axis=-1)), positive(), positive()),
    sample(lambda a, b: np.geomspace(a + 3, b + 3, 4), number(), number()),
    sample(lambda a, b: (np.meshgrid(a, b), np.meshgrid(a, b, [1, 2], indexing="ij")), number("n"), real("m")),
    sample(lambda a, b: (np.meshgrid(a, b, a, sparse=True), np.meshgrid(a, b, copy=False)), real("n"), real("m 2")),
    sample(lambda a: (np.fromiter((v * v for v in a), float), np.fromiter(a, complex, 2)), real("N")),
    sample(lambda a: (np.mgrid[0:a:3j, :2], np.ogrid[a:3:2j, 0 : 3.5 * a : a], np.mgrid[a:1:4j]), positive("")),
    sample(lambda a: (a * np.indices(a.shape), a * np.indices(a.shape, float, sparse=True)[1]), real("n m")),
    sample(lambda a: np.fromfunction(lambda i, j: np.sin(a * i + j), (2, 3)), number("")),
    sample(lambda a: (a.item(1), a.item(1, 0), a.item((0, 1)), a[:1, 1].item(), a[0, 0].item(())), number("N M")),
    sample(lambda a: (a.tolist(), a[0].tolist(), a[0, 0].tolist()), number("n m")),
]
