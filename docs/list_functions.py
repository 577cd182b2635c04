"""Write functions.md from the rule registry: `.venv/bin/python docs/list_functions.py`. It needs SciPy."""

import pkgutil
import textwrap
from collections import defaultdict
from pathlib import Path

import numpy as np
import scipy
from tangentish_rules.unsupported import UNSUPPORTED

from tangentish.templates.registry import rule_for

SERIES = ("polynomial", "chebyshev", "legendre", "hermite", "hermite_e", "laguerre")
NUMPY = ("ndarray", "ufunc", "linalg", "fft", "emath", "lib.stride_tricks", "random", "random.Generator")
SCIPY = ("special", "linalg", "fft", "signal", "ndimage", "integrate", "optimize", "spatial.distance", "sparse.linalg")
NAMESPACES = (
    "numpy",
    *(f"numpy.{name}" for name in NUMPY),
    *(f"numpy.polynomial.{name}" for name in SERIES),
    *(f"scipy.{name}" for name in (*SCIPY, "stats")),
    *("math", "cmath", "statistics"),
)
REFUSED = {name for names in UNSUPPORTED.values() for name in names}
NOTES = {
    "Objects and solvers": (
        "These have pages of their own: [integrators](integrators.md), [sparse matrices](sparse.md), "
        "[optimisers](optimisers.md), [interpolation and geometry](interpolation.md) and [pandas](pandas.md).",
    ),
    "Roots of equations": (
        "A root from `scipy.optimize` has the derivative that its equation implies, to any order, in `args` and in "
        "whatever else the callback reads. A bracket or a starting guess has slope 0. The callback must be "
        "differentiable. It is called a few more times than in a plain call, and the solver is given copies of `args`. "
        "What it stores at its last call is differentiable, at the root.",
        "A result that is not a root is refused, whatever the solver reports. So are a Jacobian that is singular or "
        "infinite at the root, and more equations than unknowns. The solvers' own estimates of the Jacobian (`fjac`, "
        "`r`, `qtf`, `cov_x`) have no derivative: reverse mode refuses a result that uses one, and forward mode "
        "gives NaN.",
    ),
    "Eigenvectors and singular vectors": (
        "Reverse mode refuses a result that depends on the vector of a repeated value, on the phase of a complex "
        "vector, or on the basis of a null space. Forward mode follows the phases that LAPACK chooses. It gives a "
        "tangent of NaN to the vectors of a repeated value, and to the further vectors of a full `svd` unless there "
        "is just one and it is real. Results that do not use those vectors are exact in both modes.",
    ),
}


def has_derivative(thing):
    """Whether there is a rule for it or, as for `np.vectorize` and `np.r_`, for the way that it is used."""
    owner = thing if isinstance(thing, type) else type(thing)
    uses = (getattr(owner, name, None) for name in ("__init__", "__call__", "__getitem__"))
    rule = rule_for(thing) or next(filter(None, map(rule_for, uses)), None)
    return bool(rule) and not rule.constant


def differentiable(namespace):
    members = vars(pkgutil.resolve_name(namespace))
    public = (name for name in members.get("__all__", members) if name[0] != "_")
    return sorted(name for name in public if f"{namespace}.{name}" not in REFUSED and has_derivative(members.get(name)))


def distributions():
    """The distributions of scipy.stats, grouped by the methods that are differentiable."""
    groups = defaultdict(list)
    for name, each in sorted(vars(pkgutil.resolve_name("scipy.stats")).items()):
        if hasattr(each, "rvs") and not isinstance(each, type):
            methods = [key for key in dir(type(each)) if key[0] != "_" and key != "freeze"]
            groups[tuple(key for key in methods if has_derivative(getattr(each, key, None)))].append(name)
    return {methods: names for methods, names in groups.items() if methods}


def listed(names):
    return ", ".join(f"`{name}`" for name in names)


def page():
    groups = distributions()
    sections = {namespace: differentiable(namespace) for namespace in NAMESPACES}
    sections["scipy.stats"] = [name for name in sections["scipy.stats"] if all(name not in g for g in groups.values())]
    count = sum(len(names) for namespace, names in sections.items() if namespace.startswith(("numpy", "scipy")))
    introduction = (
        f"These {count} functions, methods and attributes of NumPy {np.__version__} and SciPy {scipy.__version__} are "
        "differentiable, counting each alias, and so are the operators and indexing. Functions through which no "
        "derivative flows, such as `argsort` or `zeros_like`, work and are not listed. Any function may be called on "
        "values that do not depend on a differentiated argument. To add one, see [Writing a rule](writing-rules.md)."
    )
    lines = ["# Supported functions", "", textwrap.fill(introduction, 120), ""]
    lines += ["This page is generated from the rule registry by `.venv/bin/python docs/list_functions.py`.", ""]
    for namespace, names in sections.items():
        lines += [f"## `{namespace}`", "", textwrap.fill(listed(names), 120), ""]
    for title, paragraphs in NOTES.items():
        lines += [f"## {title}", "", *(textwrap.fill(each, 120) + "\n" for each in paragraphs)]
    lines += ["## Distributions in `scipy.stats`", "", "| Distributions | Methods |", "|---|---|"]
    lines += [f"| {listed(names)} | {listed(methods)} |" for methods, names in groups.items()]
    introduction = (
        "Given a differentiated value, these raise a `TangentishError`, trivial cases aside. The table is complete "
        "for `numpy`, `numpy.linalg`, `numpy.fft` and `ndarray`. Elsewhere, a function that this page does not name is "
        "differentiated through its Python source if everything that it calls is supported, and refused otherwise."
    )
    lines += ["", "## Unsupported", "", textwrap.fill(introduction, 120), "", "| Names | Reason |", "|---|---|"]
    lines += [f"| {listed(names)} | {reason} |" for reason, names in UNSUPPORTED.items()]
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    Path(__file__).with_name("functions.md").write_text(page(), encoding="utf-8")
