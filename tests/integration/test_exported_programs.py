"""Exported modules run in a process that cannot import tangentish."""

import copy
import pickle
import subprocess
import sys
from pathlib import Path

import pytest
from checker import assert_same
from test_export import CASES, imported_by, plan_for, run, types_of, uncopied

import tangentish
from tangentish.export.writing import export
from tangentish.runtime.structures import is_inexact, leaves

pytestmark = pytest.mark.filterwarnings("ignore:(invalid value|divide by zero) encountered")  # in entries thrown away

WITHOUT_TANGENTISH = """
import importlib, pickle, sys
sys.modules["tangentish"] = sys.modules["tangentish_rules"] = None
sys.path.append(sys.argv[1])
with open("calls", "rb") as file:
    calls = pickle.load(file)
results = [getattr(importlib.import_module(module), name)(*args, **kwargs) for module, name, args, kwargs in calls]
with open("results", "wb") as file:
    pickle.dump(results, file)
"""


def test_the_programs_in_a_process_without_tangentish(tmp_path):
    calls, wanted, others = [], [], []
    for name, case in CASES.items():
        function, args = case.function, case.args
        argnums = tuple(k for k, each in enumerate(args) if any(map(is_inexact, leaves(each))))
        written = export(plan_for(function, "value_and_grad", argnums), types_of(function, args), "")
        if "tangentish" in imported_by(written.text):
            others += [name] if case.is_ordinary else []
            continue
        module = name.replace(".", "_")
        (tmp_path / f"{module}.py").write_text(written.text, encoding="utf-8")
        calls.append(copy.deepcopy((module, written.function, args, uncopied(run(written), function))))
        chosen = argnums if len(argnums) > 1 else argnums[0]
        wanted.append(tangentish.value_and_grad(function, chosen)(*copy.deepcopy(args)))
    assert others == ["language.calls_are_counted_in_a_global"]
    (tmp_path / "calls").write_bytes(pickle.dumps(calls))
    subprocess.run([sys.executable, "-c", WITHOUT_TANGENTISH, Path(__file__).parents[1]], cwd=tmp_path, check=True)
    for got, want in zip(pickle.loads((tmp_path / "results").read_bytes()), wanted, strict=True):
        assert_same(got, want, 1e-12)
