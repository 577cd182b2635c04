from domains import between, number, real, sample
from scipy import ndimage

MODES = ("reflect", "mirror", "nearest", "wrap", "constant")
width = between(0.65, 0.85, "")  # within which the radius stays the same

fractions = between(0.1, 0.4, "2")  # of a pixel

SAMPLES = [
    sample(lambda a, w: (ndimage.correlate(a, w), ndimage.convolve(a, w, mode="wrap")), real("4 5"), real("n m")),
    sample(lambda a, w: ndimage.convolve(a, w, None, "constant", 2.0, (-1, 1)), number("n m"), real("2 3")),
    sample(lambda a, w, c: ndimage.correlate(a + 1j, w, mode="constant", cval=c), real("n"), number("m"), real("")),
    sample(lambda a, w: [ndimage.correlate1d(a, w, 0, None, each) for each in MODES], real("n m"), real("7")),
    sample(lambda a, w: ndimage.convolve1d(a, w, origin=1, mode="nearest"), number("n m"), real("4")),
    sample(lambda a, s: (ndimage.gaussian_filter1d(a, s), ndimage.gaussian_filter1d(a, s, 0, 3)), real("n m"), width),
    sample(lambda a, s: ndimage.gaussian_filter(a, s), number("n m"), width),
    sample(lambda a: ndimage.gaussian_filter(a, (1, 0, 2), (1, 0, 0), mode=MODES[1:4], radius=2), real("n m k")),
    sample(lambda a: ndimage.uniform_filter(a, (2, 3), origin=(-1, 1), axes=(2, 0)), real("n m k")),
    sample(lambda a: ndimage.laplace(a, mode=("wrap", "constant"), cval=1.0), number("n m")),
    sample(lambda a: (ndimage.uniform_filter1d(a, 3), ndimage.uniform_filter(a, (0, 3), 2.0 * a)), real("n m")),
    sample(lambda a: (ndimage.sobel(a), ndimage.prewitt(a, 0, mode="mirror")), real("n m")),
    sample(lambda a, x: ndimage.map_coordinates(a, x, mode="mirror"), number("4 5"), between(-1.0, 5.0, "2 n")),
    sample(lambda a, by: ndimage.shift(a, by, order=1), real("N M"), fractions),
    sample(
        lambda a, s: ndimage.affine_transform(a, [[0.9, 0.2], [0.1, 0.8]], s, mode="nearest"), real("N M"), fractions
    ),
    sample(lambda a: (ndimage.zoom(a, 1.5, order=2), ndimage.rotate(a, 20.0, order=1)), real("N M")),
    sample(lambda a: (ndimage.spline_filter(a), ndimage.spline_filter1d(a, 2, 0, mode="reflect")), real("n m")),
]
