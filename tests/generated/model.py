"""What a generated graph is made of, and which runs of it are free of races."""

from __future__ import annotations

import itertools
import random
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import TypeVar

T = TypeVar("T")


class Choices:
    """Random choices, in the few forms that the generator needs."""

    def __init__(self, source: random.Random) -> None:
        self._source = source

    def number(self, low: int, high: int) -> int:
        return self._source.randint(low, high)

    def among(self, options: Sequence[T]) -> T:
        return options[self.number(0, len(options) - 1)]

    def pick(self, *options: T) -> T:
        return self.among(options)

    def one_in(self, count: int) -> bool:
        return self.number(1, count) == count

    def perhaps(self, *arguments: str) -> str:
        """Some of these arguments, each after a comma."""
        return "".join(f", {argument}" for argument in arguments if self.one_in(3))

    def some(self, options: Sequence[T], most: int) -> list[T]:
        return list(dict.fromkeys(self.among(options) for _ in range(self.number(1, most))))


@dataclass(eq=False)
class Node:
    """Ops that run as one. Code refers to a named node as `$name`, which the layout spells out."""

    name: str = ""
    parents: Sequence[Node] = ()  # They finish before it starts.
    beside: Sequence[Node] = ()  # They may run with it, in no fixed order.
    reads: frozenset[str] = frozenset()
    writes: frozenset[str] = frozenset()
    shares: frozenset[str] = frozenset()  # Variables whose memory its result may be.
    feed: str = ""  # For a placeholder: the value to feed, in which `{rows}` picks the batch.
    optional: bool = False
    has_value: bool = True

    def __post_init__(self) -> None:
        self.before: set[Node] = {node for parent in self.parents for node in (parent, *parent.before)}
        self.runs: set[Node] = {self, *(node for other in (*self.parents, *self.beside) for node in other.runs)}

    def __str__(self) -> str:
        return f"${self.name}"


def is_race_free(fetches: Iterable[Node]) -> bool:
    """Whether TF1 orders each write of a variable against every other use of it."""
    nodes: set[Node] = set()
    for fetch in fetches:
        nodes |= {*fetch.runs, Node(parents=[fetch], reads=fetch.shares)}
    return all(
        one in other.before or other in one.before
        for one, other in itertools.permutations(nodes, 2)
        if one.writes & (other.reads | other.writes)
    )


@dataclass
class Graph:
    """The code that builds a graph, in sections, and what a session can do with it."""

    sections: dict[str, list[str]] = field(default_factory=dict)
    helpers: dict[str, str] = field(default_factory=dict)  # Name -> the function or class.
    shared: dict[str, str] = field(default_factory=dict)  # Name -> the code that binds this global.
    inputs: list[Node] = field(default_factory=list)
    values: list[Node] = field(default_factory=list)
    effects: list[Node] = field(default_factory=list)
    scalars: list[Node] = field(default_factory=list)  # Float variables without dimensions.
    heads: list[tuple[Node, Node]] = field(default_factory=list)  # A hidden layer, and an output made from it alone.
    outputs: list[Node] = field(default_factory=list)  # Of the networks.
    losses: list[Node] = field(default_factory=list)
    trains: list[Node] = field(default_factory=list)
    summaries: list[Node] = field(default_factory=list)  # Those whose tags a run may print.
    states: list[tuple[Node, Node]] = field(default_factory=list)  # A cell's first state, and its last.
    batch: Node | None = None  # What an input pipeline gives.
    batch_rows: int | None = None  # Where its shape may say so.
    batches_end: bool = False
    starts: list[str] = field(default_factory=list)  # Statements that start the input, or start it again.
    host_changes: list[str] = field(default_factory=list)  # Statements that change a global which the graph read.
    has_locals: bool = False
    has_queue_runners: bool = False
    has_dropout: bool = False
    has_sparse_gradients: bool = False

    def inputs_of(self, fetches: Iterable[Node]) -> list[Node]:
        needed = {node for fetch in fetches for node in fetch.runs}
        return [node for node in self.inputs if node in needed]


def indent(lines: Iterable[str]) -> list[str]:
    return [f"    {line}" if line else "" for text in lines for line in text.split("\n")]


def block(header: str, body: Iterable[str]) -> list[str]:
    return [header, *indent(body)]
