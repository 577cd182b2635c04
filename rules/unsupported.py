"""What is refused when it is given a differentiated value, grouped by reason.

The names are text, so that the table holds for every release of NumPy and SciPy, whichever of them it has.
It is complete for numpy, numpy.linalg, numpy.fft and ndarray, and has the better-known gaps elsewhere.
"""

from tangentish.extend import advise


def _within(namespace: str, names: str) -> tuple[str, ...]:
    return tuple(f"{namespace}.{name}" for name in names.split())


# Some of these are written in Python, but the derivative of their steps is not that of the problem which they solve.
_ITERATIVE = {
    "Adapts its steps to a callable. Use `quad`, `nquad` or `solve_ivp`.": _within(
        "scipy.integrate", "cubature tanhsinh nsum OdeSolver.step"
    ),
    "Iterates until it has converged. Use `eigsh`.": ("scipy.sparse.linalg.lobpcg",),
}

UNSUPPORTED: dict[str, tuple[str, ...]] = {
    # NumPy
    "Raw memory carries no derivative.": (
        *_within("numpy", "ndarray frombuffer from_dlpack memmap"),
        *_within("numpy.ndarray", "base data ctypes tostring tofile byteswap getfield setfield"),
    ),
    "Text and pickles carry no derivative.": (
        *_within("numpy", "str_ bytes_ fromstring"),
        *_within("numpy.ndarray", "dump dumps"),
    ),
    "Reallocates an array in place. Use `np.resize`.": ("numpy.ndarray.resize",),
    "`np.matrix` gives the operators other meanings. Use plain arrays, `@` and `np.block`.": _within(
        "numpy", "matrix asmatrix bmat"
    ),
    "Makes Python objects of the entries. Use `np.vectorize` or a comprehension.": _within(
        "numpy", "frompyfunc object_"
    ),
    "Records are not numbers. Use a dict or a dataclass of arrays.": _within("numpy", "recarray record void"),
    "Iterates through buffers of its own. Use `np.ndindex`, `np.ndenumerate` or `a.flat`.": ("numpy.nested_iters",),
    "Removed in NumPy 2, and left only to raise an error.": _within("numpy.ndarray", "itemset newbyteorder ptp"),
    "Draws by rejection, so a parameter changes how much of the random stream is used.": tuple(
        name
        for namespace in ("numpy.random", "numpy.random.Generator", "numpy.random.RandomState")
        for name in _within(
            namespace,
            "beta chisquare dirichlet f noncentral_chisquare noncentral_f standard_gamma standard_t vonmises wald",
        )
    ),
    "Trims zero coefficients, and their slopes with them.": _within(
        "numpy.polynomial", "legendre.legdiv hermite.hermdiv hermite_e.hermediv laguerre.lagdiv"
    ),
    # SciPy
    **_ITERATIVE,
    "No rule for this factorisation.": _within("scipy.linalg", "schur qz ordqz hessenberg cossin ldl rq"),
    "No rule. Use `eigh` on the dense matrix.": _within(
        "scipy.linalg", "eig_banded eigvals_banded eigh_tridiagonal eigvalsh_tridiagonal"
    ),
    "No rule. Use `qr` on the whole matrix.": _within("scipy.linalg", "qr_delete qr_insert qr_update qr_multiply"),
    "No rule has been written.": (
        *_within("scipy.fft", "fht ifht"),
        *_within("scipy.linalg", "funm signm matrix_balance"),
        *_within("scipy.signal", "savgol_filter sosfiltfilt"),
        *_within("scipy.spatial.distance", "directed_hausdorff"),
        *_within("scipy.special", "agm airye elliprc elliprg elliprj kelvin lpmv sph_harm_y wright_bessel zetac"),
        *_within("scipy.stats", "multivariate_normal.cdf invwishart"),
    ),
}

for _reason, _names in UNSUPPORTED.items():
    advise(_reason, *_names, follow_source=_reason not in _ITERATIVE)
