"""Containers, their subclasses, and numbers as keys."""

from .feature import Feature

# fmt: off
FEATURES = [
    Feature(
        S=["items[-1]", "items[len(items) // 2]", "np.mean(items)", "sum(items[:2])", "(items + [{S}])[-1]"],
        statements=[
            "items.extend([{S}, {S}])", "items.insert(1, {S})", "items += [{S}]", "items.reverse()",
            "items.append({S})\ndel items[0]", "items = [*items[-3:], {S}]", "items = list({P}) * 2",
            "items = items.copy()", "items[0], items[-1] = items[-1], items[0]",
        ],
        variables={"items": ("[s, x[2]]", "items[0] * items[-1]")},
    ),
    Feature(
        S=["options.get('a')", "options.get('z', {S})", "sum(options.values())", "weighted(**dict(a={S}, b={S}))"],
        B=["'c' in options"],
        statements=[
            "options.update(a={S})", "options.setdefault('c', {S})", "{S=} = options.pop('c', {S})",
            "options = {**options, 'b': {S}}", "options = {name: np.sin(e) for name, e in options.items()}",
            "options = options | {'a': {S}}", "for name in options:\n    options[name] *= np.cos({S})",
        ],
        variables={"options": ("{'a': s, 'b': x[0]}", "options['a'] * options['b']")},
    ),
    Feature(
        statements=[
            "items.sort()", "items.sort(key=lambda e: np.sin(e * {S}), reverse=True)", "items[1:] = {P}",
            "items[:1] = [{S}, {S}]", "del items[2:]", "items *= 1", "items.append({S})\nitems.remove(items[0])",
            "heapq.heapify(items)", "{S=} = heapq.heappushpop(items, {S})", "bisect.insort(items, {S})",
            "{v}.flat[{I}] = {S}", "{S=} = {m}.flat[5]",
        ],
        variables={"items": ("[s, x[2]]", "items[0] * items[-1]")},
        is_static=False,
    ),
    Feature(
        S=["recent[0]", "np.mean(recent)", "sum(recent)"],
        V=["np.array(recent)", "({V} * recent)", "np.fromiter(recent, float)"],
        statements=[
            "recent.append({S})", "recent.appendleft({S})", "recent.rotate({I})", "recent.extend({P})",
            "{S=} = recent.popleft()\nrecent.append({S=})", "recent[{I}] *= {S}", "recent = recent.copy()",
            "recent += [{S}]", "recent.extendleft({C})", "{v}[:] = recent",
        ],
        variables={"recent": ("collections.deque(x * s, maxlen=4)", "recent[0] * recent[2]")},
        is_static=False,
    ),
    Feature(
        S=["sums[{I}]", "ordered['a']", "collections.ChainMap({'b': {S}}, ordered)['a']"],
        statements=[
            "sums[{I}] += {S}", "sums.clear()", "ordered['b'] = {S}", "ordered.move_to_end('a')",
            "{S=} = next(iter(ordered.values()))", "tally[{I}] += {S}", "tally.update({0: {S}})",
            "{S=} = types.MappingProxyType(ordered)['a']", "ordered |= {'a': {S}}",
        ],
        variables={
            "sums": ("collections.defaultdict(lambda: np.sin(x[1]))", "sum(sums.values())"),
            "ordered": ("collections.OrderedDict(a=s, b=x[3])", "ordered['a'] * ordered['b']"),
            "tally": ("collections.Counter()", "tally.total()"),
        },
        is_static=False,
    ),
    Feature(
        S=[
            "series[0]", "series.last", "Triple({C}).product", "Powers({S})[2]", "weighted(**Squares({S}))",
            "dict(Squares({S}))['a']", "sum(Swapped({S}, {S}))", "collections.UserList({V})[{I}]",
            "collections.UserDict(a={S})['a']", "weighted(*Swapped({S}, {S}))", "np.sum(Triple({C}))",
        ],
        statements=[
            "series.append({S})", "series[0] = {S}", "series.extend({P})", "series = Series({V})", "series += [{S}]",
            "{S=}, {S=} = Swapped({S}, {S})",
        ],
        variables={"series": ("Series(x)", "series.last * series[0]")},
        is_static=False,
    ),
    Feature(
        S=[
            "sum(e * weight for e, weight in {1.0 * {S}: {S}, 3.0 + {S}: 0.5}.items())", "max(set({V}))",
            "sum(sorted({1.0 * {S}, 3.0 + {S}}))", "min(dict.fromkeys({P}))", "next(iter({tuple({P}): 0}))[1]",
            "min(frozenset({V}) | {2.0 + {S}})",
        ],
        statements=["members.add(1.0 * {S})", "members |= set({P})", "members.update({C})", "{S=} = max(members)"],
        variables={"members": ("{x[0]}", "min(members) * max(members)")},
        is_static=False,
        refusal="equal only at this point",
    ),
    Feature(
        V=["np.array([{S}, None, {S}, {S}])[[0, 2, 3, 0]].astype(float)", "np.ma.array({V}).filled()"],
        statements=["for cell in np.nditer({v}, op_flags=['readwrite']):\n    cell[...] = {S}"],
        is_static=False,
        refusal="object|[mM]asked|np.ma|numpy.ma|nditer|the same numbers",
    ),
]
# fmt: on
