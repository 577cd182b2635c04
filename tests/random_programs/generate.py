"""Programs from seeds.

Each program draws on only a few variables and kinds of statement: features then meet each other often, and a fault in
one does not hide the rest.
"""

import ast
import re

from . import grammar
from .features import TOPICS, special_methods
from .features.feature import Feature
from .program import Program
from .writer import Dice, Vocabulary, Writer, indented, names_in

ARGNUMS = [(0,), (2,), (0, 2), (0, 1, 2), (0, 1, 2, 3)]
LINES = 28  # of a mixed program, before its first values and its result


def array_program(seed, is_scalar=True, including=()):
    """A short function `f` of arrays, whose result is a scalar, or else a vector and a scalar."""
    dice = Dice(seed)
    kinds = [*including, *dice.some(list(grammar.STATEMENTS), 3 - len(including))]
    blocks = ["try:\n{suite}\nfinally:\n    pass"] if dice.one_in(10) else []
    vocabulary = Vocabulary([grammar.STATEMENTS[kind] for kind in kinds], {}, blocks, grammar.OPENINGS, grammar.ENDINGS)
    text = _with_helpers(dice, kinds, _short_function(Writer(dice, vocabulary), "f", is_scalar, most=6))
    is_long = dice.one_in(8) or "pure calls" in kinds
    return Program(text, dice.choice(ARGNUMS), dice.randrange(64), dice.one_in(12), is_long)


def mixed_program(seed):
    """A function `f` of about 40 lines that mixes array code with a few features of the data model, in its module."""
    dice = Dice(seed)
    is_static, is_scalar = dice.random() < 0.7, has_scalar_result(seed)
    # Over so many lines, single precision leaves too few digits to compare.
    kinds = dice.some([kind for kind in grammar.STATEMENTS if kind != "single"], 3)
    features = _features(dice, is_static)
    definitions = [dice.choice(each.definitions) for each in features if each.definitions]
    writer = Writer(dice, _vocabulary(kinds, features, _variables_of(definitions)))

    scope = writer.scope(is_scalar, dice.choice([1, 1, 2]), dice.choice([0, 1, 1, 1, 2]), may_return=dice.one_in(6))
    body = writer.statement(scope)
    while body.count("\n") < LINES:
        body += "\n" + _with_probe(dice, writer.statement(scope, blocks_one_in=5))
    function = _with_helpers(dice, kinds, writer.function("f", scope, body, is_scalar))

    box = [_box_classes(writer, scope, features, is_static)] if special_methods.BOX in features else []
    changes = [change for each in features for change in each.changes]
    change = [_change(dice.some(changes, 2))] if changes and dice.one_in(3) else []
    return Program(
        "\n".join(["log = []", *definitions, *box, *change, function]),
        dice.choice(ARGNUMS),
        dice.randrange(1000),
        is_long=dice.one_in(8) or "pure calls" in kinds,
        is_primed=dice.one_in(2),
        refusals="|".join(each.refusal for each in features if each.refusal),
    )


def has_scalar_result(seed):
    return seed % 7 > 1  # a period that shares no factor with those of the checks


def _short_function(writer, name, is_scalar, most):
    scope = writer.scope(is_scalar, writer.pick([0, 1, 1, 2, 2, 3][:most]), writer.pick([0, 0, 1, 1, 2]))
    return writer.function(name, scope, "\n".join(writer.statements(scope, min(2, most - 2), most)), is_scalar)


def _with_helpers(dice, kinds, text):
    text = f"{grammar.PURE_HELPER}\n\n{text}" if "h" in names_in(text) else text
    if "g" not in names_in(text):
        return text
    # Differences of a derivative of `g` could not allow for a gradient that it stops.
    templates = [each for kind in kinds for each in grammar.STATEMENTS[kind]]
    plain = [each for each in templates if names_in(each).isdisjoint(["g", "h", "stop_gradient"])]
    vocabulary = Vocabulary([plain or grammar.STATEMENTS["items"]], {}, [], grammar.OPENINGS, grammar.ENDINGS)
    return f"{_short_function(Writer(dice, vocabulary), 'g', False, most=3)}\n\n{text}"


def _features(dice, is_static):
    """One construct that needs the tape sends the whole call there, and one refusal ends it. So most have neither."""
    chosen = []
    while len(chosen) < 3:
        feature = dice.choice(dice.choice(TOPICS))
        is_wanted = feature.is_static or not is_static
        if is_wanted and feature not in chosen and (not feature.refusal or dice.one_in(2)):
            chosen += [feature] if chosen or feature.is_static == is_static else []
    if not any(each.methods for each in chosen):
        return chosen
    return [special_methods.BOX, *chosen, *[special_methods.MIXED_CLASSES] * (not is_static)]


def _vocabulary(kinds, features, global_names):
    expressions = {shape: [each for feature in features for each in getattr(feature, shape)] for shape in "SVQB"}
    variables = {name: texts for feature in features for name, texts in feature.variables.items()}
    variables["score"] = "0.0", "score"
    return Vocabulary(
        [*(grammar.STATEMENTS[kind] for kind in kinds), *filter(None, map(_statements_of, features))],
        expressions,
        [each for feature in features for each in feature.blocks],
        grammar.OPENINGS | {name: [f"{name} = {first}"] for name, (first, _) in variables.items()},
        grammar.ENDINGS | {name: [term] for name, (_, term) in variables.items()},
        global_names,
    )


def _statements_of(feature: Feature):
    return [
        *feature.statements,
        *(f"{{S=}} = {each}" for each in feature.S),
        *(f"{{V=}} = {each}" for each in feature.V),
        *(f"{{Q=}} = {each}" for each in feature.Q),
    ]


def _variables_of(definitions):
    assignments = [each for text in definitions for each in ast.parse(text).body if isinstance(each, ast.Assign)]
    names = (each for statement in assignments for each in ast.walk(statement) if isinstance(each, ast.Name))
    return tuple(each.id for each in names if isinstance(each.ctx, ast.Store))


def _with_probe(dice, statement):
    """Often add what the statement assigned to `score`, or most values would be overwritten before they counted."""
    target = re.match(r"\w+", statement.rpartition("\n")[2].strip())
    probe = grammar.PROBES.get(target[0]) if target else None
    return f"{statement}\nscore += {probe}" if probe and dice.one_in(2) else statement


def _box_classes(writer, scope, features, is_static):
    """Each method is in `Base` or in `Box`, may note its calls in `log`, and may be overridden in `Sub`."""
    dice, boxes = writer.dice, special_methods.STATIC_BOXES + special_methods.TAPED_BOXES * (not is_static)
    base, box, sub = [dice.choice(special_methods.BASES)], [], []
    for alternatives in (each for feature in features for each in feature.methods):
        for cls in [dice.choice([base, box])] + [sub] * dice.one_in(4):
            method = writer.fill(scope, dice.choice(alternatives), 0)
            cls.append(re.sub(r"def (\w+).*", r"\g<0>\n    log.append('\1')", method) if dice.one_in(5) else method)
    headers = "class Base:", dice.choice(boxes), "class Sub(Box):\n    gain = 0.5"
    bodies = ([indented(each) for each in members if each] for members in (base, box, sub))
    return "\n".join(line for header, body in zip(headers, bodies, strict=True) for line in (header, *body))


def _change(statements):
    """Each is a function of its own, since it may declare a global."""
    return "def change():\n" + indented("\n".join(f"def step():\n    {each}\nstep()" for each in statements))
