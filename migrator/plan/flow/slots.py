"""Slots: the definitions of a name that meet in some read. Each slot gets one treatment in the output."""

from __future__ import annotations

import ast
from dataclasses import dataclass, field
from typing import Literal

from migrator.analyse.sources import File
from migrator.analyse.trace import Definition, Read, Trace
from migrator.analyse.values import Instance, Scope

# host: stays as it is. local: a value within steps, passed between methods. kept: set by step code, and stays an
# attribute or a global. owned: a plain name that becomes an attribute of the model.
Kind = Literal["host", "local", "kept", "owned"]


@dataclass(eq=False, repr=False)
class Slot:
    name: str
    definitions: list[Definition] = field(default_factory=list)
    reads: list[Read] = field(default_factory=list)
    kind: Kind = "host"
    exported: bool = False  # a local one that host code inspects, or uses as the key of a feed

    @property
    def is_attribute(self) -> bool:
        return not isinstance(self.definitions[0].owner, Scope)

    @property
    def mentions(self) -> dict[ast.AST, File]:
        return {**{one.node: one.file for one in self.definitions}, **{one.node: one.file for one in self.reads}}


class Slots:
    def __init__(self, trace: Trace) -> None:
        leader: dict[tuple[ast.AST, str], tuple[ast.AST, str]] = {}

        def find(key: tuple[ast.AST, str]) -> tuple[ast.AST, str]:
            while (above := leader.get(key, key)) != key:
                leader[key] = leader.get(above, above)
                key = above
            return key

        def unite(one: tuple[ast.AST, str], other: tuple[ast.AST, str]) -> None:
            if one != other and (first := find(one)) != (second := find(other)):
                leader[second] = first

        for read in trace.reads:
            # `net.loss` may be read from two classes, whose attributes have nothing else in common.
            own = (read.node, read.name)
            first = (read.definitions[0].node, read.definitions[0].name)
            is_own = not isinstance(read.owner, Instance) or read.owner is read.frame.instance
            if is_own and not isinstance(read.node, ast.alias):
                unite(first, own)
            for definition in read.definitions[1:]:
                unite(first, (definition.node, definition.name))
        slots: dict[tuple[ast.AST, str], Slot] = {}
        self._of: dict[Definition, Slot] = {}
        for definition in trace.definitions:
            key = find((definition.node, definition.name))
            slot = self._of[definition] = slots.get(key) or slots.setdefault(key, Slot(definition.name))
            slot.definitions.append(definition)
        for read in trace.reads:
            self._of[read.definitions[0]].reads.append(read)
        self.all = list(slots.values())

    def of(self, item: Definition | Read) -> Slot:
        return self._of[item if isinstance(item, Definition) else item.definitions[0]]
