"""What random programs are made of, apart from the data model, which is in `features`.

The shapes are S for a scalar, P for a pair, V for a vector of 4, C for a column of 3 and M for a 3 by 4 matrix. I is an
index below 3 and B a condition. Q and F belong to `features.special_methods`. A variable of VARIABLES keeps its shape,
so any statement may follow any other.

In a template `{V}` is any expression of that shape, `{v}` a variable or a view that can be written, `{V=}` a variable.
"""

VARIABLES = {"S": ["s", "t", "u"], "P": ["p"], "V": ["x", "y", "z", "c"], "M": ["m", "w"], "Q": ["q", "r"]}

# fmt: off
EXPRESSIONS = {
    "S": [
        "{v}[{I}]", "{v}[-1]", "{m}[{I}, {I}]", "{m}[{I}][{I}]", "np.mean({V})", "{V}.sum()", "np.mean({M})",
        "({V} @ {V} / 4)", "np.dot({P}, {P})", "math.sin({S})", "float({S})", "({S} * {I})", "({S} if {B} else {S})",
        "first_above({V}, {S})", "max({S}, {S} + 0.01)", "sum(np.sin(e) * {S} for e in {P})", "{V}.max()", "sum({P})",
    ],
    "P": ["{V}[1:3]", "{V}[::2]", "np.array([{S}, {S}])", "{M}[{I}, 2:]", "{V}[[3, 3]]", "np.diff({V})[1:]"],
    "V": [
        "{V}[::-1]", "{V}.copy()", "{M}[{I}]", "{M}.mean(axis=0)", "({C} @ {M} / 3)", "np.roll({V}, 1)", "{V}[ORDER]",
        "np.concatenate([{P}, {P}])", "np.cumsum({V})", "np.full(4, {S})", "np.where({V} > 0.11, {V}, {S})",
        "np.asarray({V})", "{M}.ravel()[2:6]", "{M}.T.reshape(-1)[::3]", "({V} if {B} else {V})", "(TABLE * {S})",
        "either({V}, {V}, {S})", "np.array([e * {S} for e in {V}])", "np.zeros(4)", "np.ones_like({V})",
        "({V} * np.ones(1))", "({V}[:1] * {V})", "np.outer({P}, {P}).ravel()", "blend({v}, {V})",
    ],
    "C": ["{V}[1:]", "{V}[:-1]", "{M}[:, {I}]", "({M} @ {V} / 4)", "{M}.mean(axis=1)"],
    "M": [
        "np.outer({C}, {V})", "({C}[:, None] * {V})", "({M} + {V})", "({M} * {C}[:, None])", "{M}[::-1]", "{M}.copy()",
        "np.stack([{V}, {V}, {V}])", "{M}.T.reshape(3, 4)", "({M} - {M}.mean(axis=1, keepdims=True))", "{M}.T.copy().T",
    ],
    "F": [
        "np.sin(self.v) * a", "self.v + 0.5 * np.sin(a)", "np.tanh(self.v * a) - self.v", "self.v[::-1] * np.cos(a)",
        "np.cos(self.v - a) * self.gain",
    ],
}
ARITHMETIC = [
    "({X} + {X})", "({X} - {X})", "({X} * {X})", "({X} * {S})", "({S} - {X})", "np.sin({X})", "np.tanh({X})", "(-{X})",
    "({X} / (2 + np.cos({X})))", "(np.sin({X}) ** 2)", "np.exp(np.sin({X}))", "({X} * 1.0)", "(0 + {X})", "(0.5 * {X})",
]
VIEWS = {
    "P": ["{v}[:2]", "{v}[1:3]", "{v}[::-2]", "{m}[1:, {I}]", "{v}.reshape(2, 2)[:, 1]"],
    "V": ["{v}[::-1]", "{m}[{I}]", "{m}.T[:, {I}]", "{m}.reshape(-1)[3:7]", "{v}[:]"],
    "M": ["{m}[::-1]", "{m}[:, ::-1]"],
}
CONDITIONS = [
    "flag", "not flag", "{S} > 0.17", "{S} < 0.43", "{I} == 1", "{I} % 2 == 0", "n > 2", "({B} and {B})",
    "({B} or {B})", "-0.6 < {S} < 0.71", "np.any({V} > 0.93)",
]
STATEMENTS = {
    "scalars": ["{S=} = {S}", "{S=} += {S}", "{S=} *= np.cos({S})", "{S=} = 0", "{S=} = {S=}", "{S=} -= {S=} * {S}"],
    "arrays": ["{V=} = {V} * 0.9", "{M=} = np.sin({M})", "p = {P} + {S}", "{V=} = np.tanh({V=} * {V})"],
    "items": ["{v}[{I}] = {S}", "{v}[{I}] += {S}", "{m}[{I}, {I}] *= {S}", "{m}[{I}][{I}] = {S}", "{v}[{I}] = 0.0"],
    "slices": [
        "{v}[1:] = {C}", "{v}[:-1] += {C}", "{v}[1:] = {v}[:-1]", "{v}[:] = {S}", "{m}[{I}] = {V}", "{m}[...] = {V}",
        "{m}[:, {I}] -= {C}", "{v}[1:-1] *= np.sin({P})", "{m}[1:] += 0.5 * {m}[:-1]", "{v}[:] = {V}", "{p}[:] = {P}",
    ],
    "augmented": [
        "{V=} += {V}", "{V=} *= np.sin({V})", "{V=} -= {S}", "{M=} += {V}", "{V=} /= 2 + np.sin({S})", "p *= {P}",
        "{M=} *= np.cos({M})", "{V=} *= {V=}",
    ],
    "out": [
        "np.sin({V}, out={v})", "np.multiply({V}, {V}, out={v})", "{V=} = np.add({V}, {S}, out={v})", "{v}.fill({S})",
        "np.copyto({v}, {V})", "np.mean({M}, axis=0, out={v})", "np.tanh({m}, out={m})",
    ],
    "scatter": [
        "{v}[ORDER] = {V} * 1.0", "{v}[ORDER] += {V}", "np.add.at({v}, ORDER, {V} * 1.0)", "{v}[{V} > 0.21] = {S}",
        "{v}[TABLE > 0.5] *= {S}", "{m}[[0, 2]] = {V} * 1.0",
        "order = ORDER.copy()\n{V=} = {V}[order]\norder[{I}] = 1\n{S=} += {V}[order][0]",
    ],
    "aliases": [
        "{V=} = {v}", "p = {p}", "{M=} = {m}", "{V=} = {V}", "{M=} = {M}", "p, _ = halves({v})",
        "{V=} = {V=} = {V}",
    ],
    "swaps": [
        "x, y = y, x", "s, t = t, s", "s, t, u = t, u, {S}", "y, z = z, y + {V}", "m, w = w, m", "x, y, z = y, z, x",
        "{v}[0], {v}[2] = {v}[2], {v}[0]", "{m}[0], {m}[1] = {m}[1], {m}[0]",
    ],
    "helpers": ["scale({v}, {S})", "scale({m}, {V})", "{V=} = blend({v}, {V}, weight={S})", "blend({v}, {v})"],
    "constants": [
        "{V=} = {V} * k\nk[{I}] += 0.5", "{S=} += k @ {V}\nk *= -0.7", "k[:] = k[::-1]", "k = k + 0.25",
        "{V=} = np.sin({V} * c)\nc[{I}] = 0.4", "j = (j + 1) % 3", "{v}[j] *= k[j]\nj = (j + 2) % 3",
    ],
    "lists": [
        "scalars.append({S})", "rows.append({v})", "rows.append({V})", "scalars[0] = {S}", "scalars[-1] += {S}",
        "rows[-1][{I}] = {S}", "rows[0] += {V}", "{V=} = rows[-1]", "{S=} = sum(scalars) / len(scalars)",
        "{V=} = np.mean(np.array(rows), axis=0)", "scalars = [np.sin(e) * {S} for e in scalars]",
        "scalars.append({S})\n{S=} = scalars.pop(0)", "{S=} = scalars[{I} % len(scalars)]",
    ],
    "dicts": [
        "state['a'] = {V}", "state['a'] += {V}", "state['b'] = {S}", "state['b'] *= np.cos({S})", "{V=} = state['a']",
        "state['a'][{I}] = {S}", "state = dict(a=state['a'] * {S}, b={S})",
    ],
    "objects": [
        "body.push({V})", "body.mass = {S}", "body.position = {V}", "{V=} = body.position", "{S=} = body.energy",
        "body.position[{I}] -= {S}", "body = Body({V}, {S})",
    ],
    "unsettled": [
        "total += {V}", "total = total * {S} + {S}", "total = {v}", "total = {S}", "total *= np.sin({S})",
        "{V=} = {V} + total", "{v}[:] = total", "total = {V}[:1]\n{V=} = total * {V}\ntotal = 0.5",
        "if last is not None:\n    {V=} = {V} - last\nlast = {v}", "last = {V} if last is None else last * {S}",
    ],
    "optional": [
        "best = {v}", "best = {V} * {S}", "best = None", "if best is not None:\n    best[{I}] *= {S}",
        "if {B}:\n    best = {v}", "{V=} = {V} if best is None else best", "if best is None:\n    best = np.zeros(4)",
        "{v}[{I}] *= {S}",
    ],
    "nested": [
        "pair = ({v}, {S})", "{V=}, {S=} = pair", "pair[0][{I}] += {S}", "layers.append(dict(a={v}, b=[{S}]))",
        "layers[{I} % len(layers)]['a'] *= np.cos({V})", "layers[0]['b'].append({S})", "layers = layers[::-1]",
        "layer = layers[-1]", "layer['a'] = {V}", "layer['b'][0] *= {S}", "{S=} = layer['b'][-1]", "{V=} = layer['a']",
        "layer = dict(layer)", "layers[0] = layer", "for layer in layers:\n    layer['a'][{I}] += {S}",
    ],
    "unknown ranks": [
        "{V=} = np.squeeze({v}[None])", "{S=} = np.squeeze({V}[:1]) * 1.0", "{S=} = np.where({B}, {S}, {S})",
        "loose = {v} if {B} else {S}\nloose *= np.cos({S})", "loose = np.squeeze({m}[:1])\nloose += {V}",
        "loose = {v} if {B} else {S}\nloose -= {S}\n{V=} = {V} * loose", "{V=} *= np.sin({S})", "{S=} += {S}",
        "for loose in ({v}, {S}):\n    loose *= 0.8", "{v}[...] = {V}.reshape((1,) * n + (4,))",
    ],
    "discards": [
        "{V=} = np.where(TABLE > 0, np.sqrt(TABLE * (2 + np.sin({V}))), {V})",
        "{V=} = np.log(TABLE * (2 + np.sin({V})))[ORDER]",
        "root = np.sqrt(TABLE * np.exp(np.sin({V})))\nroot[1] = {S}\n{V=} = root",
    ],
    "complex": [
        "wave = wave * np.exp(1j * {V})", "wave[{I}] = {S} + 1j * {S}", "wave += {V}", "{V=} = wave.real",
        "{V=} = wave.imag * {V}", "wave = np.fft.fft(wave) / 2", "wave.imag[1:] = {C}", "wave *= wave[::-1].conj() / 4",
        "{S=} = abs(wave[{I}] + 9) - 9",
    ],
    "calls": ["{V=}, {S=} = g({v}, {m}, {S}, {V}, n, {B})", "g({v}, w, {S}, {v}, n, flag)"],
    "closures": ["{V=} = field({V})", "{S=} = bump({S})", "bump({S})", "{S=} = (lambda e: np.sin(e) * {S})({S})"],
    "tuples": [
        "point = Point({v}, {S})", "{V=}, {S=} = point", "point.place[{I}] *= point.time", "{V=} = point[0] * {S}",
        "point = point._replace(time={S})", "{S=}, *rest = ({S}, {S}, {S})\n{S=} = rest[-1] * rest[0]",
        "point = Point(*(point if {B} else ({V}, {S})))", "scale(*point)",
    ],
    "growing": [
        "trail = np.append(trail, {S})", "trail = np.concatenate([{P}, trail])", "trail = trail[len(trail) // 2 :]",
        "trail = trail[::2]", "trail[-1] *= {S}", "trail = {v}", "trail *= np.cos({S})", "{S=} = np.mean(trail * {S})",
        "trail = np.append(trail[trail > 0.19], {S})", "trail = np.sin(np.outer(trail[:2], {P})).ravel()",
        "trail = trail[:1] * {V}", "trail = np.zeros(n + {I}) + trail[0]",
    ],
    "broadcasts": [
        "wide = wide * {S}", "wide = wide + {V}", "wide = np.sin(wide) * {C}[:, None]", "wide = {V}[:1]",
        "wide = {M}[:1]", "wide = {m}[:, :1]", "wide = {S}", "{M=} = {M} * wide", "{m}[...] = wide", "{M=} += wide",
        "wide = np.where(TABLE > 0, wide, {S})", "wide = np.mean(wide * {M}, axis=0, keepdims=True)",
        "{V=} = np.broadcast_to(wide, (3, 4))[{I}] * {S}", "wide = np.maximum(wide, {S} + 0.013)",
    ],
    "single": [
        "low = {V}.astype(SINGLE)", "low += {V}", "low[{I}] = {S}", "low = low * 0.7", "{V=} = low * {V}",
        "low *= np.sin(low[::-1])", "{S=} = low[{I}] * {S}", "{v}[:] = low", "low = np.sin(low) * {S}",
        "{S=} = SINGLE({S})", "low[1:] = {C}", "{V=} = low",
    ],
    "checkpoints": [
        "{V=} = checkpoint(layer_of)({V}, {V})", "{V=} = twice({V}, {S})", "checkpoint(scale)({v}, {S})",
        "{V=} = checkpoint(blend)({v}, {V}, weight={S})", "p = scale_twice({v}, {V})", "p, _ = checkpoint(halves)({v})",
        "{V=} = checkpoint(either)({v}, {V}, {S})", "{S=} = checkpoint(relax)({v}, {V}, n)", "{v}[{I}] *= {S}",
        "{S=} = checkpoint(first_above)({V}, {S})", "{V=} = checkpoint(lambda e: np.sin(e * {V}))({S})",
        "{V=}, {S=} = checkpoint(g)({v}, {m}, {S}, {V}, n, {B})",
    ],
    "pure calls": [
        "{V=}, {S=} = h({V}, {M}, {S}, {V}, n, {B})", "{V=} = layer_of(layer_of({V}, {S}), {V})", "{v}[{I}] *= {S}",
        "{V=} = h({v}, m, {S}, c, n, flag)[0]\n{S=} = h({v}, m, {S}, {v}, n, flag)[1]", "{V=} += layer_of({v}, {v})",
        "{S=} = layer_of({S}, {S}) * layer_of({S}, 2)", "{V=} = field({V}) * field({v})", "{V=} = {v}",
    ],
    "markers": [
        "{S=} = stop_gradient({S}) * {S}", "{V=} = stop_gradient({V})", "{v}[{I}] = stop_gradient({S})",
        "{V=} *= np.cos(stop_gradient({v}))", "{V=}, {S=} = stop_gradient(({v}, {S}))", "{v}[{I}] *= {S}",
        "with insert_grad_of({V=}) as seen:\n    seen = 1.0 * seen",
        "with insert_grad_of({S=}) as seen_s:\n    seen_s = 0.5 * (seen_s + seen_s)",
        "with insert_grad_of({V=}) as seen:\n    seen[1:] *= 1.0",
    ],
    "derivatives": [
        "{S=} = grad(lambda e: np.sin(e * {S}) * e)({S})", "{V=} = grad(lambda e: np.sin(e) @ (e * {V}))({V})",
        "{S=}, {S=} = jvp(lambda e: np.sin(e * {S}), ({S},), ({S},))", "{V=} = grad(relax)({v}, -{V}, n)",
        "{V=}, {V=} = jvp(lambda e: blend(e * {S}, {V}), ({V},), ({V},))", "{S=} = grad(lambda e: e * {S})({S})",
        "{V=}, {S=} = grad(lambda a, e: relax(a, a * e, 2), (0, 1))({v}, {S})", "{v}[{I}] *= {S}",
        "{V=} = jvp(layer_of, ({V}, {V}), (None, {V}))[1]", "{V=} = jvp(lambda e: e[::-1], ({v},), ({v},))[1]",
        "{V=}, back = vjp(layer_of, {v}, {S})\n{v}[{I}] = {S}\n{V=}, {S=} = back({V})",
        "{S=} = grad(lambda e: e * grad(lambda a: np.sin(a * e + {S}))(e))({S})",
        "{V=} = hvp(lambda e: np.sin(e) @ (e * {V}))({V}, {V})", "{V=} = grad(lambda e: twice(e, {S})[1])({V})",
        "{V=} = grad(lambda e: g(e, m.copy(), s, c.copy(), n, flag)[1])({V})",
        "{V=} = jvp(lambda e: g(x.copy(), m.copy(), e, c.copy(), n, flag)[0], ({S},), ({S},))[1]",
    ],
}
LOOPS = [
    ("for {0} in range(n):", "I"), ("for {0} in range(2):", "I"), ("for {0} in range({I}):", "I"),
    ("for {0} in range(n - 1, -1, -1):", "I"), ("for {0} in reversed(range(1, n)):", "I"), ("for {0} in (0, 2):", "I"),
    ("for {0} in {P}:", "S"), ("for {0} in {m}:", "V"), ("for {0}, {1} in enumerate({C}):", "IS"),
    ("for {0}, {1} in zip({m}, {V}):", "VS"), ("for {0} in [{v}, {v}]:", "V"),
    ("{0} = -1\nwhile {0} < n - 1:\n    {0} += 1", "I"),
    ("{0} = -1\nwhile {0} < 2 and {B}:\n    {0} += 1", "I"),
    ("{0} = -1\nwhile True:\n    {0} += 1\n    if {0} == n:\n        break", "I"),
]
BRANCHES = [
    *3 * ["if {B}:\n{suite}", "if {B}:\n{suite}\nelse:\n{suite}"],
    "if {B}:\n{suite}\nelif {B}:\n{suite}\nelse:\n{suite}",
]
LOCAL_FUNCTIONS = [
    "def {name}():\n{body}\n{name}()", "@checkpoint\ndef {name}():\n{body}\n{name}()",
    "def {name}():\n{body}\ncheckpoint({name})()", "@checkpoint\ndef {name}():\n{body}\n{name}()\n{name}()",
]
PURE_HELPER = """\
def h(x, m, s, c, n, flag):
    x, s = g(x.copy(), m.copy(), s, c.copy(), n, flag)
    return x * 0.5, s * 0.5
"""
# What a library's function without a rule returns has no known dtype or rank, nor has what is computed from it.
FORGETTING = "one = json.loads('1.0')\nx, m, s = x * one, m * one, s * one"
# How a name may start, if the program uses it. Each may use those above it.
OPENINGS = {
    "t": ["t = 0.5", "t = s * s", "t = x[1]", "t = 0", "t = s"],
    "u": ["u = 1.0", "u = np.sum(x) / 4", "u = m[1, 2]"],
    "y": ["y = x.copy()", "y = np.zeros(4)", "y = np.sin(x)", "y = x * s", "y = x", "y = m[1]"],
    "z": ["z = np.ones(4)", "z = x + c", "z = y[::-1]", "z = np.zeros_like(x)", "z = m[0] * m[2]"],
    "p": ["p = x[:2] * 0.5", "p = y[1:3]", "p = np.array([s, 0.5])"],
    "w": ["w = m.copy()", "w = np.zeros((3, 4))", "w = m * x", "w = np.asfortranarray(m)"],
    "k": ["k = np.linspace(0.2, 1.0, 4)"],
    "j": ["j = 0"],
    "scalars": ["scalars = [s, 0.5]"],
    "rows": ["rows = [y]"],
    "state": ["state = {'a': x * 0.5, 'b': s}"],
    "body": ["body = Body(x * 0.5, s)"],
    "total": ["total = 0.0"],
    "last": ["last = None"],
    "best": ["best = None"],
    "pair": ["pair = (z, s)"],
    "layer": ["layer = {'a': y, 'b': [s]}"],
    "layers": ["layers = [layer]"],
    "wave": ["wave = x + 1j * c"],
    "point": ["point = Point(y, s)"],
    "trail": ["trail = x[:2] * s", "trail = np.ones(1)"],
    "wide": ["wide = s", "wide = x[None]", "wide = np.ones((1, 1))"],
    "low": ["low = x.astype(SINGLE)", "low = np.ones(4, SINGLE)"],
    "field": ["def field(a):\n    return np.sin(a * t) + 0.5 * y"],
    "bump": ["def bump(e):\n    nonlocal u\n    u = np.sin(u + e)\n    z[1] += u\n    return u * e"],
}
# What a name may add to the result.
ENDINGS = {
    "s": ["s", "s * s"], "t": ["t", "s * t"], "u": ["u", "np.sin(u)"], "p": ["p[0] * p[1]"],
    "x": ["x @ TABLE", "np.sin(x) @ TABLE"], "y": ["y @ TABLE", "y @ x", "y[1]"], "z": ["z.sum()", "z @ z"],
    "c": ["c @ x"], "m": ["np.sum(m * m)", "m[1] @ TABLE"], "w": ["np.sum(w * m)"], "k": ["k @ x"],
    "scalars": ["scalars[0] * scalars[-1]"], "rows": ["rows[0] @ rows[-1]"], "state": ["state['b'] * state['a'].sum()"],
    "body": ["body.energy"], "total": ["np.sum(np.sin(total))"], "best": ["(0.0 if best is None else best @ x)"],
    "pair": ["pair[0][1] * pair[1]"], "layer": ["layer['a'][2]"],
    "layers": ["sum(e['a'][0] * e['b'][-1] for e in layers)"], "wave": ["np.sum(wave * wave).imag"],
    "point": ["point.place[2] * point.time"], "trail": ["trail @ trail"], "wide": ["np.sum(wide * wide)"],
    "low": ["low @ TABLE", "np.sum(low * low)"],
}
# A scalar that depends on the present value of a name.
PROBES = {
    **{name: f"np.sin({name})" for name in VARIABLES["S"]}, **{name: f"{name} @ TABLE" for name in VARIABLES["V"]},
    **{name: f"{name}.v[1]" for name in VARIABLES["Q"]},
}
# fmt: on
