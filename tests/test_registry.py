"""The built-in rules are well formed, and none is without a sample."""

import importlib
import importlib.metadata
import importlib.util
import re
import sys

from forms import FORMS
from samples import ALL

from tangentish.objects.callables import display_name
from tangentish.templates import registry

for entry in importlib.metadata.entry_points(group="tangentish.rules"):
    if importlib.util.find_spec(entry.name.partition(".")[0]):
        importlib.import_module(entry.name)

BUILT_IN = {operation: rule for operation, rule in registry.all_rules().items() if rule.packaged}


def test_every_template_is_well_formed():
    assert BUILT_IN
    for rule in set(BUILT_IN.values()):
        registry.validate(rule)


def test_every_rule_has_a_sample(monkeypatch):
    used = set()

    def rule_for(operation):
        if rule := registry.rule_for(operation):
            used.add(rule.template)
        return rule

    monkeypatch.setattr("tangentish.taped.interpreter.FastCalls", lambda tape: None)  # which looks a rule up only once
    for name, module in list(sys.modules.items()):
        if name.startswith(("tangentish.taped.", "tangentish.semantics.")) and hasattr(module, "rule_for"):
            monkeypatch.setattr(module, "rule_for", rule_for)
    for sample in ALL:
        FORMS["taped"](sample.function, *sample.draw(0))
    # CuPy's transfers, sparse matrices, stand-ins, SciPy's array API layer and dynamic rules have tests of their own.
    sampled = {
        op: rule
        for op, rule in BUILT_IN.items()
        if not (rule.constant or rule.dynamic)
        and not re.search("cupy|sparse|static|array_api", rule.template.__module__)
    }
    untried = {display_name(op) for op, rule in sampled.items() if rule.template not in used}
    assert untried == {"tangentish.runtime.discarding.nan_unless_zero"}  # it has no slope to sample: see test_poles.py
