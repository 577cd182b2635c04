"""Exceptions, `with`, `match` and recursion."""

from .feature import Feature

_SCALING = """\
@contextlib.contextmanager
def scaling(a, factor):
    log.append('enter')
    a *= np.cos(factor)
    try:
        yield a[0] * factor
    finally:
        a[1] += factor
        log.append('exit')"""

# fmt: off
FEATURES = [
    Feature(
        blocks=[
            "match {I}:\n    case 0:\n    {suite}\n    case 1 | 2 if {B}:\n    {suite}",
            "match 'on' if {B} else None:\n    case None:\n    {suite}\n    case _:\n    {suite}",
            "with np.errstate(all='ignore'):\n{suite}",
        ],
        statements=["assert np.all(np.isfinite({V})), 'not finite'", "if {S} > 1.31:\n    raise Fault({S}, {V})"],
    ),
    Feature(
        blocks=[
            "try:\n{suite}\n    if {B}:\n        raise Fault({S}, {V})\n{suite}\n"
            "except Fault as fault:\n    {S=}, {V=} = fault.args",
            "try:\n    {S=} = checked({S}, {v})\nexcept Fault as fault:\n    {S=} = fault.excess\nelse:\n{suite}",
            "try:\n{suite}\nfinally:\n    {v}[{I}] *= {S}",
            "try:\n    {S=} = math.sqrt(np.sin({S}) + 0.13)\nexcept ValueError:\n{suite}",
            "try:\n    {S=} = {v}[n + {I}]\nexcept IndexError:\n{suite}",
            "try:\n    {S=} = checkpoint(checked)({S}, {v})\nexcept Fault as fault:\n    {V=} = fault.args[1] * 1.0",
            "try:\n    try:\n        checked({S}, {v})\n    except Fault as fault:\n"
            "        raise KeyError({S}) from fault\n"
            "except KeyError as error:\n    {S=} = error.args[0] * error.__cause__.excess",
            "try:\n    raise ExceptionGroup('all', [Fault({S}, {V})])\n"
            "except* Fault as group:\n    {S=} = group.exceptions[0].excess",
        ],
        is_static=False,
    ),
    Feature(
        blocks=[
            "with scaling({v}, {S}) as {S=}:\n{suite}",
            "with contextlib.suppress(Fault):\n    checked({S}, {v})\n{suite}",
            "with contextlib.nullcontext({V}) as {V=}:\n{suite}",
            "with contextlib.ExitStack() as stack:\n    stack.callback(scale, {v}, {S})\n"
            "    {S=} = stack.enter_context(scaling({v}, {S}))\n{suite}",
            "with Catching({v}):\n    checked({S}, {v})\n{suite}",
        ],
        definitions=[_SCALING],
        is_static=False,
    ),
    Feature(
        blocks=[
            "match ({S}, [{V}, {S}, {S}]):\n    case (head, [{V=}, *others]) if head > 0.07:\n"
            "        {S=} = head * others[1]\n    case _:\n    {suite}",
            "match {'a': {S}, 'b': {V}}:\n    case {'a': {S=}, **others}:\n        {V=} = others['b']\n    {suite}",
            "match Spring({S}, {S}) if {B} else Point({V}, {S}):\n    case Spring(head, reach=reach):\n"
            "        {S=} = head * reach\n    case Point({V=}, time={S=}):\n    {suite}",
            "match {V} if {B} else {S}:\n    case float(head):\n        {S=} = head * head\n"
            "    case np.ndarray(T={V=}):\n    {suite}",
        ],
        is_static=False,
    ),
    Feature(S=["continued_fraction({S}, n)", "tree_sum([{S}, [{S}, [{S}]], {S}])"], is_static=False),
]
# fmt: on
