"""A class `Box` that each program writes for itself, around a vector `v`, with the special methods that it uses.

Q is the shape of a box, and F a formula in `self.v` and `a`. `Box` derives from `Base`, and `Sub` from `Box`.
"""

from .feature import Feature

# fmt: off
BASES = [
    "__slots__ = ()\n__array_ufunc__ = None\ngain = 0.8", "__array_ufunc__ = None\ngain = 0.8",
    "__array_priority__ = 100\ngain = 0.8",
]
_INIT = "    def __init__(self, v):\n        self.v = v"
STATIC_BOXES = [
    f"class Box(Base):\n{_INIT}",
    f"class Box(Base):\n    __slots__ = ('v',)\n{_INIT}",
    "@dataclass(eq=False)\nclass Box(Base):\n    v: np.ndarray",
    "@dataclass(eq=False, slots=True)\nclass Box(Base):\n    v: np.ndarray",
    "@dataclass(eq=False)\nclass Box(Base):\n    v: np.ndarray\n"
    "    def __post_init__(self):\n        self.v = np.sin(self.v)",
    f"class Box(Base):\n{_INIT}\n    @property\n    def v(self):\n        return self.__v[::-1]\n"
    "    @v.setter\n    def v(self, v):\n        self.__v = 0.9 * v",
    f"class Box(Base):\n{_INIT}\n"
    "    def __setattr__(self, name, v):\n        object.__setattr__(self, name, np.tanh(v))",
]
TAPED_BOXES = [
    f"class Box(Base):\n    v = Damped()\n{_INIT}",
    f"class Box(Base, metaclass=Halving):\n{_INIT}",
    f"class Box(Base, Forwarding):\n{_INIT}",
    f"class Box(Base):\n{_INIT}\n    def __getattribute__(self, name):\n"
    "        found = object.__getattribute__(self, name)\n        return found[::-1] if name == 'v' else found",
    "class Box(Base):\n    def __new__(cls, v=TABLE):\n        self = super().__new__(cls)\n"
    "        self.v = 0.7 * v\n        return self",
]
BOX = Feature(
    Q=["Box({V})", "Box({v})"],
    V=["{Q}.v", "Sub({V}).v"],
    statements=["{Q=} = {Q}", "{Q=}.v = {V}", "{Q=}.v[{I}] *= {S}", "{Q=}.v += {V}"],
    variables={"q": ("Box(x * s)", "q.v @ TABLE"), "r": ("Box(np.sin(x))", "r.v @ x")},
    changes=[
        "Base.gain = -0.6", "Box.gain = 0.3", "Base.gain = property(lambda self: np.sin(self.v[0]))",
        "Sub.__init__ = lambda self, v: setattr(self, 'v', v * 0.5)",
    ],
)
MIXED_CLASSES = Feature(Q=["Sub({V})"], is_static=False)  # a variable is then not always of one class
_PAIRS = [("{Q}", "{Q}"), ("{Q}", "{V}"), ("{Q}", "{S}"), ("{S}", "{Q}"), ("{V}", "{Q}"), ("{Q}", "Sub({V})")]


def _with_operand(name, *lines):
    unwrapping = "a = other.v if isinstance(other, Base) else other"
    return "\n    ".join([f"def __{name}__(self, other):", unwrapping, *lines])


def _unary(name, result):
    return [f"def __{name}__(self):\n    a = self.v[1]\n    return {result}"]


def _operator(symbol, name):
    return Feature(
        Q=[f"({left} {symbol} {right})" for left, right in _PAIRS],
        statements=[f"{{Q=}} {symbol}= {{{shape}}}" for shape in "QVS"],
        methods=[
            [
                _with_operand(name, "return Box({F})"), _with_operand(name, "return type(self)({F})"),
                _with_operand(name, "if type(other) is not type(self) and isinstance(other, Sub):",
                              "    return NotImplemented", "return Box({F})"),
            ],
            [_with_operand(f"r{name}", "return Box({F})")],
            [
                *3 * [""], f"def __i{name}__(self, other):\n    return NotImplemented",
                _with_operand(f"i{name}", "self.v = {F}", "return self"),
                _with_operand(f"i{name}", "self.v[:] = {F}", "return self"),
                _with_operand(f"i{name}", "return NotImplemented if self.v[0] > 0.07 else Box({F})"),
            ],
        ],
        changes=[
            f"{cls}.__{prefix}{name}__ = lambda self, other: Box(self.v * np.sin(getattr(other, 'v', other)))"
            for cls in ("Base", "Box", "Sub") for prefix in ("", "r", "i")
        ],
    )


def _comparison(symbol, name, mirror):
    """It gives a residual, as in a modelling language."""
    return Feature(
        V=[f"({left} {symbol} {right})" for left, right in _PAIRS],
        methods=[[_with_operand(each, "return {F}")] for each in dict.fromkeys([name, mirror])],
        changes=[f"{cls}.__{mirror}__ = lambda self, other: np.cos(self.v)" for cls in ("Box", "Sub")],
    )


OPERATORS = [
    _operator(symbol, name)
    for symbol, name in {
        "+": "add", "-": "sub", "*": "mul", "/": "truediv", "//": "floordiv", "%": "mod", "**": "pow", "@": "matmul",
        "<<": "lshift", ">>": "rshift", "&": "and", "|": "or", "^": "xor",
    }.items()
]
COMPARISONS = [
    _comparison("<", "lt", "gt"), _comparison("<=", "le", "ge"), _comparison(">", "gt", "lt"),
    _comparison(">=", "ge", "le"), _comparison("==", "eq", "eq"), _comparison("!=", "ne", "ne"),
]
PROTOCOLS = [
    Feature(
        Q=["(-{Q})", "(+{Q})", "(~{Q})", "abs({Q})"],
        methods=[_unary(name, "Box({F})") for name in ("neg", "pos", "invert", "abs")],
        changes=["Box.__neg__ = lambda self: self", "Sub.__abs__ = Box.__invert__"],
    ),
    Feature(
        S=["round({Q})", "math.floor({Q})", "math.ceil({Q})", "math.trunc({Q})", "divmod({Q}, {S})[1]"],
        methods=[
            *(_unary(name, "({F})[2]") for name in ("round", "floor", "ceil", "trunc")),
            [_with_operand("divmod", "return 1, np.mean({F})")],
        ],
        changes=["Box.__round__ = lambda self: 1.0", "Box.__floor__ = Box.__ceil__"],
    ),
    Feature(
        S=["float({Q})", "complex({Q}).real", "math.sin({Q})"],
        methods=[_unary("float", "float(np.mean({F}))")],
        changes=["Box.__float__ = lambda self: float(self.v[0])"],
        is_static=False,
    ),
    Feature(
        B=["not {Q}", "bool({Q})", "{S} in {Q}"],
        V=["({V} if {Q} else {V})"],
        # Not nested, since the number of truth tests then depends on the version of Python.
        statements=["{Q=} = {Q} or {Q}", "{Q=} = {Q} and {Q}"],
        blocks=["if {Q} or {B}:\n{suite}"],
        methods=[
            ["", "def __bool__(self):\n    return bool(self.v[0] > 0.07)"],
            ["def __contains__(self, a):\n    return self.v[1] < a + 0.03"],
        ],
        changes=["Base.__bool__ = lambda self: False", "Sub.__bool__ = lambda self: bool(self.v[2] < 0.11)"],
    ),
    Feature(
        S=["{Q}[{I}]", "sum({Q})", "(len({Q}) * {S})", "sum(e * e for e in {Q})"],
        statements=["{Q=}[{I}] = {S}", "{Q=}[{I}] *= {S}", "for e in {Q}:\n    {S=} += np.sin(e * {S})"],
        methods=[
            ["def __len__(self):\n    return len(self.v)"],
            ["def __getitem__(self, place):\n    a = self.v[0]\n    return ({F})[place]"],
            ["def __setitem__(self, place, a):\n    self.v[place] = np.sin(a)"],
            [
                "def __iter__(self):\n    return iter(np.sin(self.v))",
                "def __iter__(self):\n    yield from self.v",
                "def __iter__(self):\n    for a in self.v:\n        yield a * self.gain",
            ],
        ],
        changes=["Box.__getitem__ = lambda self, place: self.v[place] ** 2", "Box.__len__ = lambda self: 2"],
    ),
    Feature(
        V=["{Q}({S})", "{Q}.mixed({V})", "{Q}.profile", "Box.mixed({Q}, {S})", "{Q}.squashed({V})"],
        Q=["Box.filled({S})", "{Q}.filled({S})"],
        statements=["{Q=}.absorb({V})", "method = {Q=}.mixed\n{Q=}.absorb({S})\n{V=} = method({S})"],
        methods=[
            ["def __call__(self, a):\n    return {F}"],
            ["def mixed(self, a):\n    return {F}"],
            ["def absorb(self, a):\n    self.v = {F}", "def absorb(self, a):\n    self.v[...] = {F}"],
            ["@property\ndef profile(self):\n    a = self.v[3]\n    return {F}"],
            ["@classmethod\ndef filled(cls, a):\n    return cls(TABLE * a * 0.8)"],
            ["@staticmethod\ndef squashed(a):\n    return np.tanh(a)"],
        ],
        changes=[
            "Box.mixed = lambda self, a: self.v * a", "Sub.profile = property(lambda self: np.cos(self.v))",
            "Box.profile = TABLE.copy()", "Box.squashed = staticmethod(np.sin)", "Sub.__call__ = Box.mixed",
        ],
    ),
    Feature(
        blocks=["with {Q} as entered:\n    {V=} = {V} * entered\n{suite}", "with {Q=}, {Q}:\n{suite}"],
        methods=[
            _unary("enter", "{F}"),
            ["def __exit__(self, *raised):\n    a = 0.4\n    self.v = {F}"],
        ],
        is_static=False,
    ),
    Feature(
        Q=["copy.copy({Q})", "copy.deepcopy({Q})"],
        methods=[
            ["", "def __copy__(self):\n    a = 0.3\n    return Box({F})"],
            ["", "def __deepcopy__(self, memo):\n    a = 0.6\n    return Box({F})"],
        ],
        is_static=False,
        refusal="by way of pickling",
    ),
]
# fmt: on
