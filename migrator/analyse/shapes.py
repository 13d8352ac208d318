"""Describes host values by all that the analysis can tell about them, so that two calls can be found alike."""

from __future__ import annotations

from collections.abc import Hashable

from migrator.analyse.values import (
    Api,
    Choice,
    Const,
    External,
    Host,
    Instance,
    Map,
    Method,
    Node,
    Partial,
    Seq,
    Special,
    Super,
    Value,
)

_MAX_VALUES = 300
# The origins that the analysis treats in a way of their own.
_ORIGINS = frozenset(["refused", "undefined", "tensorflow", "attribute", "getter", "constant", "tf.device"])


class Shapeless(Exception):
    """A value holds a part of the graph, or is too large to describe."""


class Shape:
    """Where two shapes have equal `words`, their `values` correspond one to one, and share in the same way."""

    __slots__ = ("values", "words")

    def __init__(self) -> None:
        self.values: dict[Value, int] = {}
        self.words: list[Hashable] = []

    def continued(self) -> Shape:
        """A shape that knows the same values, and has no words yet."""
        other = Shape()
        other.values = dict(self.values)
        return other

    def add(self, value: Value | None) -> None:
        values, say = self.values, self.words.append
        if value is None or value in values:
            say(value and values[value])
            return
        values[value] = len(values)
        if type(value) is Host:
            say(value.origin if value.origin in _ORIGINS else "numpy" if value.origin.startswith("numpy.") else "")
            self.add(value.whole)
        elif type(value) is Const:
            say((Const, repr(value.value), value.shim))
        elif type(value) is External:
            say((External, value.name))
        elif type(value) is Api:
            say((Api, value.spelling))
        elif type(value) is Instance:  # Its attributes are added as they are read.
            say((value, value.is_folded, *value.names))
        elif type(value) is Node or type(value) is Special or len(values) > _MAX_VALUES:
            raise Shapeless
        else:
            word, parts = parts_of(value)
            say((word, len(parts)))
            for part in parts:
                self.add(part)


def parts_of(value: Value) -> tuple[Hashable, list[Value] | list[Value | None]]:
    if type(value) is Choice:
        return Choice, value.options
    if type(value) is Seq:
        return (value.kind, value.exact, value.fields), value.items
    if type(value) is Map:
        if value.mirror:
            raise Shapeless
        pairs = [part for entry in value.entries for part in (entry.key, entry.value)]
        return (Map, *(entry.sure for entry in value.entries)), [value.factory, *pairs]
    if type(value) is Partial:
        return (Partial, *value.keywords), [value.callee, *value.args, *value.keywords.values()]
    if type(value) is Method:
        return (Method, value.name), [value.owner]
    if type(value) is Super:
        return (Super, value.after), [value.instance]
    return value, []  # A function, a class or a module stands for itself.
