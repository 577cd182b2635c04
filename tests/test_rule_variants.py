"""Every call in the samples gives the plain call's results with other constants, layouts and options.

A few variants of each operation are drawn. `TANGENTISH_VARIANTS=20` draws that many for each, in every form.
"""

import collections
import os
import random

import pytest
from samples import ALL
from variants.calls import recorded_calls
from variants.checks import NotComparable, check
from variants.variations import layouts, narrow_constants, other_options

DRAWS = int(os.environ.get("TANGENTISH_VARIANTS", "0"))

# Without DRAWS, the chance that an operation gets one variant in each form. Compiling is what takes the time.
CHANCES = {"taped": 0.25, "taped forward": 0.05, "default": 0.01, "default forward": 0.005}

TABLES = collections.defaultdict(tuple)
for _sample in ALL:
    TABLES[repr(_sample).partition(":")[0]] += (_sample,)


def by_operation(calls):
    groups = collections.defaultdict(list)
    for call in calls:
        groups[call.name].append(call)
    return groups.values()


def drawn(calls, vary, form, rng):
    if not DRAWS and rng.random() >= CHANCES[form]:
        return []
    variants = [variant for call in (calls if DRAWS else [rng.choice(calls)]) for variant in vary(call)]
    return rng.sample(variants, min(DRAWS or 1, len(variants)))


@pytest.mark.parametrize("vary", [narrow_constants, layouts, other_options])
@pytest.mark.parametrize("table", TABLES)
def test_variants(table, vary):
    failures = []
    for calls in by_operation(recorded_calls(TABLES[table])):
        for form in CHANCES:
            for variant in drawn(calls, vary, form, random.Random(f"{calls[0].name} {vary.__name__} {form}")):
                try:
                    check(variant, form)
                except NotComparable:
                    pass
                except Exception as error:
                    failures.append(f"{form}: {variant}: {error!r:.200}")
    assert not failures, "\n".join(failures)
