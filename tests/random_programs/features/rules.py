"""Uses of the operations in `custom_rules`. docs/writing-rules.md says which are refused."""

from .feature import Feature

# fmt: off
FEATURES = [
    Feature(
        S=["softsign({S})", "squared_norm({V})", "sine_and_sum({V})[1]", "Curve(0.5).at({S})"],
        V=["softsign({V})", "normalised({V})", "sine_and_sum({V})[0]", "rotated({V}, {S})", "flipped({V})"],
        statements=["halve({v})", "flipped({v})[{I}] = {S}", "{V=} = checkpoint(softsign)({V})"],
    ),
    Feature(V=["(1.0 * buffered_sine({V}))"], is_static=False, refusal="was not followed"),
    Feature(
        statements=["{V=} = drifting({V})", "{V=} = drifting({v}) * drifting({v})", "{V=} = checkpoint(drifting)({V})"],
    ),
    Feature(
        statements=["{V=} = secretly_halved({v})", "secretly_halved(k)\n{V=} = {V} * k", "{V=} = secretly_halved({V})"],
        refusal="writes into an argument",
    ),
    Feature(statements=["{V=} = secretly_same({V})", "p = secretly_same({p})"], refusal="returned its argument"),
    Feature(
        statements=["{V=} = amplified({V})", "SETTINGS['gain'] *= -0.9", "SETTINGS['gain'] = {S}"],
        changes=["SETTINGS['gain'] = 0.3"],
        refusal="reads SETTINGS",
    ),
    Feature(
        statements=["{V=} = reporting({V})", "{S=} += np.sin(REPORT['residual'])"],
        is_static=False,
        refusal="was not followed|reads REPORT",
    ),
]
# fmt: on
