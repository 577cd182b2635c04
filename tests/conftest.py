"""Settings that keep the suite repeatable and quick, and a fixture for both forms."""

import gc
import os

import pytest
from hypothesis import HealthCheck, Phase, settings

# The arrays are tiny and every core has a worker, so BLAS threads would only spin.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

# Syntax trees and compiled derivatives pile up, and by default Python walks them all again and again.
gc.set_threshold(20_000, 100, 1000)

settings.register_profile(
    "quick",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=2,
    phases=[Phase.explicit, Phase.generate],
    suppress_health_check=list(HealthCheck),
)
settings.register_profile("thorough", settings.get_profile("quick"), max_examples=40)
settings.load_profile("quick")


@pytest.fixture(scope="session", autouse=True)
def _cache_of_its_own(tmp_path_factory):
    """Machine code from an earlier run must not answer for this one."""
    os.environ["TANGENTISH_CACHE"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(scope="session", autouse=True)
def _verify_every_pass():
    from tangentish.driver import pipeline

    pipeline.verifies_every_pass = True


@pytest.fixture(params=["static", "taped"])
def grad(request):
    """`tangentish.grad`, with a check that the call ran in the form under test."""
    from forms import on_tape  # only now, so that NumPy sees the setting above

    import tangentish

    def differentiate(f, argnums=0, *, may_fall_back=False):
        df = tangentish.grad(f if request.param == "static" else on_tape(f), argnums)

        def checked(*args):
            gradient = df(*args)
            if request.param == "taped":
                assert tangentish.explain(df)
            elif not may_fall_back:
                assert tangentish.explain(df) == []
            return gradient

        return checked

    return differentiate


def pytest_collection_modifyitems(items):
    """Run the tests of one sample together, so that they share its compiled derivatives while those are cached."""
    first = {}
    for item in items:
        first.setdefault(_subject(item), len(first))
    items.sort(key=lambda item: first[_subject(item)])


def _subject(item):
    parameters = item.callspec.params if hasattr(item, "callspec") else {}
    return id(parameters.get("sample", item))
