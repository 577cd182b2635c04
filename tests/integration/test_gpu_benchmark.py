"""The GPU benchmark's contenders compute one gradient. Here they are small, and on the stand-in or the CPU."""

import importlib
import pathlib

import pytest
from devices import counted, kernels_compile  # noqa: F401


@pytest.mark.usefixtures("counted")
def test_the_contenders_agree(monkeypatch):
    monkeypatch.syspath_prepend(pathlib.Path(__file__).parents[2] / "benchmarks")
    benchmark = importlib.import_module("gpu")
    for name in benchmark.workloads.VECTORISED:
        results = [benchmark.measure(each, name, 50_000, "cpu", repeats=1) for each in benchmark.CONTENDERS]
        benchmark.require_agreement([sample for _, sample in results])
