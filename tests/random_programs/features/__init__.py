"""The features of Python's data model, by topic."""

from . import caches, callbacks, containers, control_flow, objects, rules, special_methods, state, text

TOPICS = [
    special_methods.OPERATORS,
    special_methods.COMPARISONS,
    special_methods.PROTOCOLS,
    *(each.FEATURES for each in (objects, containers, callbacks, control_flow, caches, text, rules, state)),
]
