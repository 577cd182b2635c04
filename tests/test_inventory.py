"""Nothing in NumPy's main namespaces is overlooked, and docs/functions.md tells the truth."""

import pkgutil
import re
import runpy
from pathlib import Path

import numpy as np
import pytest
from tangentish_rules.unsupported import UNSUPPORTED

from tangentish.templates.registry import rule_for

DOCS = Path(__file__).parents[1] / "docs"
LISTING = runpy.run_path(str(DOCS / "list_functions.py"))
has_derivative, differentiable = LISTING["has_derivative"], LISTING["differentiable"]

REFUSED = [name for names in UNSUPPORTED.values() for name in names]
# Each package's test runner, and the types whose methods have rules but that cannot be instantiated.
NEVER_IN_A_CALCULATION = {"test", "ufunc", "flatiter"}


def find(name):
    """None if the installed release does not have it."""
    try:
        return pkgutil.resolve_name(name)
    except AttributeError:
        return None


def operations(namespace):
    """Every public name but those of modules, exceptions and plain data."""
    owner = pkgutil.resolve_name(namespace)
    for name, thing in vars(owner).items():
        if name.startswith("_") or name in NEVER_IN_A_CALCULATION:
            continue
        if isinstance(thing, type) and issubclass(thing, Exception):
            continue
        if owner is np.ndarray or callable(thing) or name in ("r_", "c_", "mgrid", "ogrid"):
            yield f"{namespace}.{name}", thing


@pytest.mark.parametrize("namespace", ["numpy", "numpy.linalg", "numpy.fft", "numpy.ndarray"])
def test_every_public_name_is_differentiable_constant_or_unsupported_for_a_reason(namespace):
    names = dict(operations(namespace))
    assert len(names) >= 18
    overlooked = [
        name for name, each in names.items() if not (rule_for(each) or has_derivative(each) or name in REFUSED)
    ]
    assert overlooked == []


def test_at_least_400_functions_are_differentiable():
    namespaces = [each for each in LISTING["NAMESPACES"] if each.startswith(("numpy", "scipy"))]
    found = (find(f"{namespace}.{name}") for namespace in namespaces for name in differentiable(namespace))
    assert len({each for each in found if callable(each)}) >= 400  # an alias counts once


def test_an_unsupported_name_has_one_reason():
    assert len(set(REFUSED)) == len(REFUSED)


def test_an_unsupported_name_has_no_rule():
    # A draw by rejection has one that only explains the refusal.
    ruled = [name for name in REFUSED if not name.startswith("numpy.random.") and rule_for(find(name))]
    assert ruled == []


def names_on_the_page():
    def quoted(text):
        return re.findall(r"`([\w.]+)`", text)

    for section in (DOCS / "functions.md").read_text(encoding="utf-8").split("\n## ")[1:]:
        title, _, body = section.partition("\n")
        if title.startswith("`"):
            yield from (f"{title.strip('`')}.{name}" for name in quoted(body))
        elif title.startswith("Distributions"):
            for names, methods in re.findall(r"^\| (`.*) \| (.*) \|$", body, re.MULTILINE):
                yield from (f"scipy.stats.{name}.{method}" for name in quoted(names) for method in quoted(methods))


def test_every_function_on_the_page_has_a_rule():
    present = {name: thing for name in names_on_the_page() if (thing := find(name)) is not None}
    assert len(present) >= 400
    assert [name for name, thing in present.items() if name in REFUSED or not has_derivative(thing)] == []


def test_the_page_gives_every_reason():
    page = (DOCS / "functions.md").read_text(encoding="utf-8")
    assert [text for text in (*UNSUPPORTED, *(f"`{name}`" for name in REFUSED)) if text not in page] == []
