"""Globals and the attributes of classes, modules and functions, which may change within a call or between two."""

from .feature import Feature

_SETTINGS = """\
gain, mode, offsets, activation = 0.7, 'soft', np.linspace(-0.3, 0.4, 4), np.tanh
def shaped(a, power=2):
    return gain * activation(a) ** power if mode == 'soft' else np.sin(a)"""

_MODEL = """\
class Root:
    weight = 0.6
    def response(self, a):
        return self.weight * np.sin(a)
class Middle(Root):
    pass
class Model(Middle):
    def __init__(self):
        self.bias = 0.2
    def response(self, a):
        return super().response(a) + self.bias * a if self else a
model = Model()
config = types.ModuleType('config')"""

_MEMORY = """\
level, calls, memory, history = 0.3, 0, np.zeros(4), [0.1]
def remember(e):
    global level, calls
    level, calls = np.sin(level + e), calls + 1
    return level * e"""

_ACCOUNT = "account = Body(np.ones(4), 0.5)\nregister = {'a': 0.4, 'b': np.ones(4)}"

_ATTRIBUTES = """\
class Shared:
    value = 0.4
    @classmethod
    def times(cls, a):
        return cls.value * a
store, kept = types.ModuleType('store'), np.ones(4)
store.value = 0.2
def tagged(a):
    return tagged.value * a
tagged.value = 0.9"""

# fmt: off
FEATURES = [
    Feature(
        S=["shaped({S})", "(gain * {S})"],
        V=["shaped({V})", "({V} + offsets)", "activation({V})"],
        B=["mode == 'soft'", "gain > 0"],
        definitions=[_SETTINGS],
        changes=[
            "global gain; gain = -0.4", "global gain; gain = 1",
            "global mode; mode = 'hard'", "global offsets; offsets *= -1",
            "global offsets; offsets = 0.25", "global activation; activation = lambda a: a * np.cos(a)",
            "global shaped; shaped = np.cos", "shaped.__defaults__ = (3,)",
            "shaped.__code__ = (lambda a, power: np.cos(a * power)).__code__", "global sum; sum = lambda *args: 0.5",
        ],
    ),
    Feature(
        S=["model.response({S})", "({S} * getattr(config, 'gain', 0.5))", "(Model.weight * {S})"],
        V=["Model().response({V})", "model.response({V})"],
        B=["hasattr(model, 'extra')", "isinstance(model, Middle)"],
        definitions=[_MODEL],
        changes=[
            "Root.weight = -0.2", "Middle.weight = 0.9", "model.weight = 0.1", "model.bias = -0.5", "config.gain = 0.8",
            "Middle.response = lambda self, a: a * np.cos(a)", "del Model.response", "model.response = np.tanh",
            "Root.__len__ = lambda self: 0", "Root.bias = property(lambda self: 0.7, lambda self, bias: None)",
            "Root.extra = None", "model.__class__ = Root", "Model.__bases__ = (Root,)",
            "Middle.__getattr__ = lambda self, name: 0.3",
            "Middle.__setattr__ = lambda it, key, new: object.__setattr__(it, key, new if key[0] == '_' else 2 * new)",
        ],
    ),
    Feature(
        S=["level", "history[-1]", "np.sin(calls * {S})"],
        V=["({V} * memory)"],
        statements=[
            "level = np.sin({S})", "level *= np.cos({S})", "{S=} = remember({S})", "memory[{I}] = {S}", "calls += 1",
            "memory[:] = np.sin(memory + {V})", "history.append({S})", "{S=} = checkpoint(remember)({S})",
        ],
        definitions=[_MEMORY],
        changes=["global level; level = -0.5", "memory.fill(0.2)", "history.append(0.6)"],
    ),
    Feature(
        S=["account.energy", "register['a']"],
        statements=[
            "account.push({V})", "account.mass = {S}", "account.position = {V} * 1.0", "register['a'] *= np.cos({S})",
            "register['b'][{I}] = {S}", "{V=} = {V} * register['b']", "checkpoint(account.push)({V})",
        ],
        definitions=[_ACCOUNT],
        changes=["account.mass = 2", "register['b'] = account.position", "register['c'] = None"],
    ),
    Feature(
        S=["Shared.times({S})", "Shared().value", "store.value", "tagged({S})"],
        V=["Shared().times({V})", "({V} * kept)"],
        statements=[
            "Shared.value = {S}", "Shared.value *= np.cos({S})", "store.value = {S}", "tagged.value = {S}",
            "kept = {V} * 1.0", "kept[{I}] = {S}", "globals()['kept'] = np.sin({V})",
            "checkpoint(setattr)(Shared, 'value', {S})",
        ],
        definitions=[_ATTRIBUTES],
        changes=["Shared.value = -0.3", "store.value = 0.8", "tagged.value = 0.1"],
        is_static=False,
    ),
]
# fmt: on
