"""Whole programs as source text, each a function of a seed.

Every variable keeps one shape, so any statement may follow any other. Each program draws on only a few kinds of
statement: features then meet each other often, and a fault in one does not hide the rest.
"""

import linecache
import random
import re

import numpy as np

# The shapes: a scalar, a pair, a vector of 4, a column of 3, a 3 by 4 matrix. `I` is an index below 3, `B` a condition.
VARIABLES = {"S": ["s", "t", "u"], "P": ["p"], "V": ["x", "y", "z", "c"], "C": [], "M": ["m", "w"]}

PRELUDE = """\
import math
from dataclasses import dataclass

import numpy as np

TABLE = np.array([0.3, -0.8, 1.1, 0.6])
ORDER = np.array([2, 0, 0, 3])


@dataclass
class Body:
    position: np.ndarray
    mass: float

    def push(self, force):
        self.position += 0.3 * force
        self.mass = 0.5 * self.mass + np.sin(force[0])

    @property
    def energy(self):
        return self.mass * np.mean(self.position**2)


def scale(a, factor):
    a *= np.cos(factor)


def blend(a, b, weight=0.4):
    a[1:] = weight * b[:-1] + np.sin(a[1:])
    return a


def either(a, b, level):
    if level > 0.13:
        return a
    return b


def first_above(a, level):
    for value in a:
        if value > level + 0.07:
            return value * level
    return 0.5


def halves(a):
    return a[:2], a[2:]

"""

# A capital in braces is any expression of that shape; a small letter is a variable, or a view that can be written.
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
}
# What a kind of statement needs first, and what it adds to the result.
FIXTURES = {
    "constants": ("k = np.linspace(0.2, 1.0, 4)\nj = 0", "k @ y"),
    "lists": ("scalars = [t, 0.5]\nrows = [y]", "scalars[0] * scalars[-1] + rows[0] @ rows[-1]"),
    "dicts": ("state = {'a': y * 0.5, 'b': s}", "state['b'] * np.sum(state['a'])"),
    "objects": ("body = Body(x * 0.5, t)", "body.energy"),
    "unsettled": ("total = 0.0\nlast = None", "np.sum(np.sin(total))"),
    "optional": ("best = None", "(0.0 if best is None else best @ y)"),
    "nested": (
        "pair = (z, s)\nlayer = {'a': y, 'b': [s]}\nlayers = [layer]",
        "pair[0][1] * pair[1] + layer['a'][2] + sum(e['a'][0] * e['b'][-1] for e in layers)",
    ),
    "complex": ("wave = x + 1j * c", "np.sum(wave * wave).imag"),
    "closures": (
        "def field(a):\n    return np.sin(a * t) + 0.5 * y\n"
        "def bump(e):\n    nonlocal u\n    u = np.sin(u + e)\n    z[1] += u\n    return u * e",
        "u",
    ),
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
OPENINGS = {
    "t": ["0.0", "s * s", "x[1]", "0", "s"],
    "u": ["1.0", "np.sum(x) / 4", "m[1, 2]"],
    "y": ["np.zeros(4)", "np.sin(x)", "x.copy()", "x * s", "x", "m[1]"],
    "z": ["np.ones(4)", "x + c", "y[::-1]", "np.zeros_like(x)", "m[0] * m[2]"],
    "p": ["x[:2] * 0.5", "y[1:3]", "np.array([s, 0.5])"],
    "w": ["np.zeros((3, 4))", "m * x", "np.asfortranarray(m)", "m.copy()"],
}
ENDINGS = ["s * t", "t", "u", "np.sin(x) @ TABLE", "y @ z", "y[1]", "z.sum()", "p[0] * p[1]", "np.sum(np.sin(w) * m)"]
# fmt: on


def indented(lines):
    return ["    " + line for line in lines]


class Writer:
    def __init__(self, seed, is_helper=False):
        self.random = random.Random(seed)
        self.pick = self.random.choice
        self.kinds = self.random.sample(sorted(STATEMENTS), self.random.randint(2, 4))
        self.depth, self.nesting = self.pick([0, 1, 1, 2]), self.pick([0, 1, 2, 2, 3])
        self.result = "return {v}, " if is_helper else "return "
        if is_helper:
            self.kinds, self.nesting = [kind for kind in self.kinds if kind != "calls"], min(self.nesting, 1)
        self.jumps = self.random.sample(["break", "continue", "return", "else"], self.random.randint(0, 3))
        self.names = {shape: list(names) for shape, names in VARIABLES.items()} | {"I": []}
        if "constants" in self.kinds:
            self.names["I"].append("j")
        self.count = 0

    def chance(self, probability):
        return self.random.random() < probability

    def fill(self, template, depth):
        def hole(match):
            shape = match[1]
            if match[2]:
                return self.pick(VARIABLES[shape])
            if shape.isupper():
                return self.expression(shape, depth)
            if self.chance(0.2):
                return self.fill(self.pick(VIEWS[shape.upper()]), 0)
            return self.pick(self.names[shape.upper()])

        return re.sub(r"\{([A-Za-z])(=?)\}", hole, template)

    def expression(self, shape, depth):
        if shape == "I":
            return self.pick(3 * self.names["I"] + ["0", "1", "2", "(n - 2)"])
        if shape == "B":
            return self.fill(self.pick(CONDITIONS), 0)
        if self.names[shape] and (depth <= 0 or self.chance(0.25)):
            return self.pick(self.names[shape])
        template = self.pick(ARITHMETIC if depth > 0 and self.chance(0.55) else EXPRESSIONS[shape])
        return self.fill(template.replace("{X}", f"{{{shape}}}"), depth - 1)

    def block(self, size, nesting, in_loop):
        lines = []
        for _ in range(size):
            if nesting and self.chance(0.4):
                lines += self.pick([self.loop, self.branch])(nesting - 1, in_loop)
            else:
                lines += self.fill(self.pick(STATEMENTS[self.pick(self.kinds)]), self.depth).split("\n")
        return lines

    def suite(self, nesting, in_loop):
        lines = self.block(self.random.randint(1, 3), nesting, in_loop)
        if jumps := [each for each in self.jumps if each == "return" or (in_loop and each != "else")]:
            jump = self.fill(self.pick(jumps).replace("return", self.result + "{S} * {S} + y[2]"), 1)
            if self.chance(0.4):
                guarded = [self.fill("if {B}:", 0), *indented([*self.block(self.pick([0, 1]), 0, in_loop), jump])]
                lines = guarded + lines if self.chance(0.5) else lines + guarded
            elif self.chance(0.1):
                lines.append(jump)
        return indented(lines)

    def branch(self, nesting, in_loop):
        lines = [self.fill("if {B}:", 0), *self.suite(nesting, in_loop)]
        if self.chance(0.2):
            lines += [self.fill("elif {B}:", 0), *self.suite(nesting, in_loop)]
        if self.chance(0.5):
            lines += ["else:", *self.suite(nesting, in_loop)]
        return lines

    def loop(self, nesting, in_loop):
        header, shapes = self.pick(LOOPS)
        self.count += 1
        names = [f"{shape.lower()}{self.count}" for shape in shapes]
        lines = self.fill(header, 0).format(*names).split("\n")
        for shape, name in zip(shapes, names, strict=True):
            self.names[shape].append(name)
        lines += self.suite(nesting, True)
        for shape in shapes:
            self.names[shape].pop()
        if "else" in self.jumps and self.chance(0.5):
            lines += ["else:", *self.suite(nesting, in_loop)]
        return lines

    def function(self, name):
        fixtures = [FIXTURES[kind] for kind in self.kinds if kind in FIXTURES]
        lines = [f"{name} = {self.pick(choices)}" for name, choices in OPENINGS.items()]
        lines += [line for opening, _ in fixtures for line in opening.split("\n")]
        lines += self.block(self.random.randint(2, 6), self.nesting, False)
        terms = self.random.sample(ENDINGS, self.random.randint(2, len(ENDINGS)))
        terms += [term for _, term in fixtures if self.chance(0.8)]
        lines.append(self.fill(self.result, 0) + " + ".join(terms))
        return "\n".join([f"def {name}(x, m, s, c, n, flag):", *indented(lines), ""])


def program(seed):
    """The text of a function `f` with a scalar result, which may use the names in PRELUDE."""
    text = Writer(seed).function("f")
    return f"{Writer(f'helper {seed}', is_helper=True).function('g')}\n{text}" if re.search(r"\bg\(", text) else text


def arguments(seed):
    rng = np.random.default_rng(seed)
    x, m, s, c = rng.uniform(-1, 1, 4), rng.uniform(-1, 1, (3, 4)), rng.uniform(-1, 1), rng.uniform(-1, 1, 4)
    m = np.asfortranarray(m) if rng.random() < 0.3 else m
    return x, m, s, c, int(rng.integers(2, 4)), bool(rng.integers(2))


def load(text, name):
    """The function, with source that can be found as that of a notebook cell is."""
    filename, text = f"<{name}>", f"{PRELUDE}\n{text}"
    linecache.cache[filename] = len(text), None, text.splitlines(keepends=True), filename
    namespace = {"__name__": __name__}
    exec(compile(text, filename, "exec"), namespace)
    return namespace["f"]
