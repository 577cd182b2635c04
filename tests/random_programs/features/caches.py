"""Results that outlive a call. What is named `cached...` is left out when side effects are compared."""

from .feature import Feature

_BY_CHANCE = "equal only at this point"

# fmt: off
_DIFFERS = [
    "not np.array_equal(a, {0})", "(a != {0}).any()", "not np.allclose(a, {0}, 0, 1e-12)", "np.any(a - {0})",
    "np.linalg.norm(a - {0}) > 1e-13", "a.tolist() != {0}.tolist()", "a.tobytes() != {0}.tobytes()",
]
_LAST_POINTS = [
    "class Last:\n    point = result = None\n    def __call__(self, a):\n        if self.point is None or {0}:\n"
    "            self.point, self.result = a.copy(), costly(a)\n        return self.result\ncached_last = Last()",
    "cached_point, cached_result = np.full(4, 9.0), 0.0\ndef cached_last(a):\n    global cached_result\n    if {1}:\n"
    "        cached_point[:], cached_result = a, costly(a)\n    return cached_result",
    "def make_last():\n    point = result = None\n    def last(a):\n        nonlocal point, result\n"
    "        if point is None or {2}:\n            point, result = a.copy(), costly(a)\n        return result\n"
    "    return last\ncached_last = make_last()",
    "def cached_last(a, memo={{}}):\n    if not memo or {3}:\n        memo.update(point=a.copy(), result=costly(a))\n"
    "    return memo['result']",
]
_HOLDERS = ["self.point", "cached_point", "point", "memo['point']"]
_KEYS = ["tuple(a)", "a.tobytes()", "repr(a.tolist())", "hash(a.tobytes())", "tuple(np.round(a, 13))"]
_LOOKUPS = [
    "if key not in cached_results:\n        cached_results[key] = costly(a)\n    return cached_results[key]",
    "if (found := cached_results.get(key)) is None:\n        found = cached_results[key] = costly(a)\n    return found",
    "try:\n        return cached_results[key]\n    except KeyError:\n"
    "        return cached_results.setdefault(key, costly(a))",
]
_RECURRENCE = "def cached_term(e, depth):\n    return np.sin(e + cached_term(e, depth - 1)) if depth else e"
_CONSTANT = "@functools.cache\ndef cached_weights(count):\n    return np.cos(np.arange(4.0) * count)"

FEATURES = [
    Feature(
        S=["cached_last(x * 1.0)", "cached_last({V})"],
        definitions=[each.format(*map(test.format, _HOLDERS)) for each in _LAST_POINTS for test in _DIFFERS],
        is_static=False,
        refusal=_BY_CHANCE,
    ),
    Feature(
        S=["cached_lookup({V})"],
        definitions=[
            f"cached_results = {{}}\ndef cached_lookup(a):\n    key = {key}\n    {lookup}"
            for key in _KEYS for lookup in _LOOKUPS
        ],
        is_static=False,
        refusal=_BY_CHANCE,
    ),
    Feature(
        S=["cached_term(1.0 * {S}, n)", "cached_term(float({S}), depth=2)", "({S} * cached_term(0.5, {I}))"],
        definitions=[f"@functools.{each}\n{_RECURRENCE}" for each in ("cache", "lru_cache(maxsize=2)", "lru_cache")],
        changes=["cached_term.cache_clear()"],
        is_static=False,
    ),
    Feature(
        V=["({V} * cached_weights({I}))"],
        definitions=[_CONSTANT],
        changes=["cached_weights.cache_clear()"],
        is_static=False,
    ),
    Feature(
        S=["Lazy({S}).cost", "lazy.cost", "({S} * cached_lazy.cost)"],
        statements=[
            "lazy = Lazy({S})", "lazy.position = {S}", "lazy.__dict__.pop('cost', None)",
            "cached_lazy.position = {S}\nvars(cached_lazy).pop('cost', None)",
        ],
        variables={"lazy": ("Lazy(x[1])", "lazy.cost * lazy.position")},
        definitions=["cached_lazy = Lazy(0.3)"],
        is_static=False,
    ),
]
# fmt: on
