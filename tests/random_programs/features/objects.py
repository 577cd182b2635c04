"""Uses of the classes in `classes`: records, attribute hooks and NumPy's protocols."""

from .feature import Feature

# fmt: off
FEATURES = [
    Feature(
        S=["Spring({S}, {S}).energy({V})", "Stiffening({S}).energy({V})", "Spring(rest={S}, rate={S}).reach"],
        statements=[
            "spring = Spring({S}, {S})", "spring = dataclasses.replace(spring, rest={S})", "{S=} = spring.energy({V})",
        ],
        variables={"spring": ("Spring(s, x[0])", "spring.reach")},
    ),
    Feature(
        S=["space.b", "getattr(space, 'b')"],
        statements=[
            "space.a = {v}", "space.a[{I}] += {S}", "space.b *= np.cos({S})", "setattr(space, 'b', {S})",
            "{V=} = space.a",
        ],
        variables={"space": ("types.SimpleNamespace(a=x * 0.5, b=s)", "space.a[1] * space.b")},
    ),
    Feature(
        S=["ledger.mean", "ledger.entries[-1]"],
        statements=[
            "ledger.add({S})", "ledger.add({S}).add({S})", "ledger.mean = {S}", "ledger.mean *= np.cos({S})",
            "ledger = Ledger([{S}])",
        ],
        variables={"ledger": ("Ledger().add(s)", "ledger.mean")},
    ),
    Feature(
        S=[
            "vars(space)['b']", "operator.attrgetter('b')(space)", "dataclasses.astuple(Spring({S}, {S}))[1]",
            "getattr(space, 'absent', {S})",
        ],
        statements=[
            "space.__dict__['b'] = {S}", "vars(space).update(a={V})", "del space.b\nspace.b = x[1]",
            "{S=} = dataclasses.asdict(Spring({S}, {S}))['rate']", "{V=} = operator.methodcaller('copy')(space.a)",
        ],
        variables={"space": ("types.SimpleNamespace(a=x * 0.5, b=s)", "space.a[1] * space.b")},
        is_static=False,
    ),
    Feature(
        S=["np.mean(Samples({V}))", "np.dot(Samples({V}), {V})", "sum(reversed(Samples({V})))", "max(Samples({V}))"],
        V=["np.sin(Samples({V}))", "({V} * Samples({V}))", "np.array(Samples({V}))", "np.array([*Samples({V})])"],
        statements=["{v}[:] = Samples({V} * 1.0)", "{V=} += Samples({V})", "{S=}, *_ = Samples({V})"],
        is_static=False,
    ),
    Feature(
        S=["np.sum(Field({V}))", "(TABLE @ Field({V}))"],
        V=[
            "np.tanh(Field({V}))", "({V} - Field({V}))", "np.asarray(Field({V}))", "np.stack([Field({V}), {V}])[0]",
            "np.where(TABLE > 0, Field({V}), {S})",
        ],
        statements=["{v}[:] = Field({V})", "{V=} *= Field({V})", "np.copyto({v}, Field({V}))"],
        is_static=False,
    ),
    Feature(
        S=["np.mean(Wrapped({V}))", "np.dot(Wrapped({V}), {V})"],
        V=[
            "np.sin(Wrapped({V})).values", "({V} * Wrapped({V})).values", "(Wrapped({V}) - {S}).values",
            "np.floor(Wrapped({V})).values", "np.roll(Wrapped({V}), 1)", "(Wrapped({V}) > {V}).values",
        ],
        is_static=False,
    ),
    Feature(
        S=["(Percent(30.0) * {S})", "({S} * Percent(0.4))", "(float({S}) + Percent(0.2))", "Unit.FOOT.of({S})"],
        V=["({V} << Unit.FOOT)", "({V} * Unit.FOOT.value)"],
        is_static=False,
    ),
]
# fmt: on
