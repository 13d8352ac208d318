"""Symbols: the definitions of a name that meet in some read (a def-use web). Each gets one treatment in the output."""

from __future__ import annotations

import ast
from dataclasses import dataclass, field
from typing import Literal

from migrator.analyse.sources import File
from migrator.analyse.trace import Definition, Execution, Read, Trace
from migrator.analyse.values import Instance, Scope

# host: stays as it is. local: a value within steps, passed between methods. kept: set by step code, and stays an
# attribute or a global. owned: a plain name that becomes an attribute of the model.
Kind = Literal["host", "local", "kept", "owned"]
LASTING = ("kept", "owned")  # the kinds that keep their value between traces
_Mention = tuple[ast.AST, str]


@dataclass(eq=False, repr=False)
class Symbol:
    name: str
    definitions: list[Definition] = field(default_factory=list)
    reads: list[Read] = field(default_factory=list)
    kind: Kind = "host"

    @property
    def is_attribute(self) -> bool:
        return not isinstance(self.definitions[0].owner, Scope)

    @property
    def namespace(self) -> object:
        """Symbols with the same one stood side by side in the source."""
        return self.is_attribute or self.definitions[0].execution.frame.node

    @property
    def mentions(self) -> dict[ast.AST, File]:
        items: list[Definition | Read] = [*self.definitions, *self.reads]
        return {item.node: item.file for item in items}

    @property
    def executions(self) -> list[Execution]:
        """Those that bind or read it."""
        return [*(made.execution for made in self.definitions), *(read.execution for read in self.reads)]


class _Partition:
    """Disjoint sets of mentions."""

    def __init__(self) -> None:
        self._leader: dict[_Mention, _Mention] = {}

    def find(self, mention: _Mention) -> _Mention:
        while (above := self._leader.get(mention, mention)) != mention:
            self._leader[mention] = self._leader.get(above, above)
            mention = above
        return mention

    def unite(self, one: _Mention, other: _Mention) -> None:
        if one != other and (first := self.find(one)) != (second := self.find(other)):
            self._leader[second] = first


def _partition(reads: list[Read]) -> _Partition:
    partition = _Partition()
    links: dict[tuple[ast.AST, str, ast.AST, str], None] = {}  # Most reads only repeat those of an earlier call.
    joined: set[int] = set()  # The reads of one binding share its tuple of definitions.
    for read in reads:
        first = read.definitions[0]
        # `net.loss` may be read from two classes, whose attributes have nothing else in common.
        is_own = type(read.owner) is not Instance or read.owner is read.frame.instance
        if is_own and type(read.node) is not ast.alias:
            links[first.node, first.name, read.node, read.name] = None
        if len(read.definitions) > 1 and id(read.definitions) not in joined:
            joined.add(id(read.definitions))
            for definition in read.definitions[1:]:
                links[first.node, first.name, definition.node, definition.name] = None
    for node, name, other, other_name in links:
        partition.unite((node, name), (other, other_name))
    return partition


class Symbols:
    def __init__(self, trace: Trace) -> None:
        partition = _partition(trace.reads)
        symbols: dict[_Mention, Symbol] = {}
        self._of: dict[Definition, Symbol] = {}
        self.all: list[Symbol] = []
        for definition in trace.definitions:
            if (mention := (definition.node, definition.name)) not in symbols:
                if (leader := partition.find(mention)) not in symbols:
                    symbols[leader] = Symbol(definition.name)
                    self.all.append(symbols[leader])
                symbols[mention] = symbols[leader]
            symbol = self._of[definition] = symbols[mention]
            symbol.definitions.append(definition)
        for read in trace.reads:
            self._of[read.definitions[0]].reads.append(read)

    def of(self, item: Definition | Read) -> Symbol:
        return self._of[item.definitions[0] if isinstance(item, Read) else item]
