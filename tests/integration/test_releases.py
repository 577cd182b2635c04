"""The stored files of earlier releases that need cloudpickle, PyTorch, JAX, Numba or SciPy's solvers."""

import sys

import pytest
from releases.replay import check, needs_integration, stored

BY_NAME = stored(lambda file: needs_integration(file) and not file.startswith("cloudpickle"))
BY_VALUE = stored(lambda file: file.startswith(f"cloudpickle-{sys.implementation.cache_tag}/"))


@pytest.mark.parametrize("release", BY_NAME)
def test_layers_and_compiled_derivatives(release):
    check(release, BY_NAME[release])


@pytest.mark.parametrize("release", BY_VALUE)
def test_a_scripts_derivatives_with_their_source_and_rules(release):
    if not BY_VALUE[release]:
        pytest.xfail("cloudpickle stores bytecode, and none was stored for this version of Python")
    check(release, BY_VALUE[release])
