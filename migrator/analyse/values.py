"""Abstract values: what the analysis knows about an object without running the program."""

from __future__ import annotations

import ast
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal

from migrator.analyse.sources import File, FunctionNode
from migrator.api.row import Row

if TYPE_CHECKING:
    from migrator.analyse.trace import Binding, Execution, Frame, Mutation


class Value:
    """Values compare by identity, as the objects that they stand for do."""


@dataclass(eq=False, repr=False)
class Const(Value):
    value: Any
    shim: bool = False  # derived from TensorFlow's version, so the other branch is dead for good


@dataclass(eq=False, repr=False)
class Host(Value):
    """An ordinary Python value that is not known."""

    origin: str = ""  # the external function that gave it
    whole: Host | None = None  # the object that it is an attribute or an item of
    born: int = 0
    changes: list[Execution] = field(default_factory=list)  # statements that change it in place

    @property
    def root(self) -> Host:
        return self.whole or self


@dataclass(eq=False, repr=False)
class External(Value):
    """A name outside the project and outside TensorFlow."""

    name: str


@dataclass(eq=False, repr=False)
class Api(Value):
    """A name in TensorFlow. Without a row, TensorFlow 1.15 does not have it."""

    name: str
    row: Row | None
    spelling: str  # the full dotted name as imported


@dataclass(eq=False, repr=False)
class Node(Value):
    """A node of the TensorFlow 1 graph."""

    kind: Literal["input", "variable", "tensor", "effect"]
    site: ast.AST
    execution: Execution
    time: int
    graph: Special
    op: str = ""
    inputs: list[Node] = field(default_factory=list)  # control inputs too
    traits: frozenset[str] = frozenset()
    started: int = 0  # when the evaluation of `site` began
    initial: list[Node] = field(default_factory=list)  # of a variable
    writes: list[Node] = field(default_factory=list)  # of an effect
    sources: list[Node] = field(default_factory=list)  # of a gradient: what it is taken with respect to
    scope: str | None = None  # the variable scopes around it, where they are constant and all that names it
    name: str | None = None  # the full TF1 name, where it is constant


@dataclass(eq=False, repr=False)
class Special(Value):
    """A TensorFlow object that is no node: a session, graph, optimizer, saver, initializer op, cell and so on."""

    kind: str
    site: ast.AST | None = None
    execution: Execution | None = None
    graph: Special | None = None
    held: list[Value] = field(default_factory=list)  # what it was made from
    row: Row | None = None
    source: Value | None = None  # an iterator's dataset, or the session of a restore
    time: int = 0
    nodes: list[Node] = field(default_factory=list)  # of a graph
    collections: dict[str, list[Node]] = field(default_factory=dict)  # of a graph
    keywords: dict[str, Value] = field(default_factory=dict)
    around: list[Special] = field(default_factory=list)  # of an `arg_scope`: those that are open within it


@dataclass(eq=False, repr=False)
class Holder(Value):
    """A mutable object whose contents are followed."""

    creator: Execution | None = None
    branch: object = None  # the undecided branch that it was made in; changes made elsewhere may not happen
    history: list[tuple[int, Value]] = field(default_factory=list)  # all that it ever held, and since when
    mutations: list[Mutation] = field(default_factory=list)


@dataclass(eq=False, repr=False)
class Seq(Holder):
    items: list[Value] = field(default_factory=list)
    exact: bool = True  # otherwise it holds any number of `items`, in any order
    kind: str = "list"
    fields: tuple[str, ...] = ()


@dataclass(eq=False, repr=False)
class Entry:
    key: Value
    value: Value
    sure: bool = True


@dataclass(eq=False, repr=False)
class Map(Holder):
    entries: list[Entry] = field(default_factory=list)
    factory: Value | None = None  # of a defaultdict
    mirror: Instance | None = None  # the object whose `__dict__` this is

    @property
    def exact(self) -> bool:
        return not self.factory and all(entry.sure and isinstance(entry.key, Const | Node) for entry in self.entries)


@dataclass(eq=False, repr=False)
class Namespace(Holder):
    names: dict[str, Binding] = field(default_factory=dict)


@dataclass(eq=False, repr=False)
class Scope(Namespace):
    outer: Scope | None = None
    frame: Frame | None = None
    declared: dict[str, Scope] = field(default_factory=dict)  # `global` and `nonlocal` names


@dataclass(eq=False, repr=False)
class Module(Scope):
    stem: str = ""
    file: File | None = None


@dataclass(eq=False, repr=False)
class Class(Scope):
    node: ast.ClassDef | None = None
    file: File | None = None
    bases: list[Value] = field(default_factory=list)

    @property
    def lineage(self) -> list[Class]:
        """The method resolution order, among the project's own classes."""
        inherited = [cls for base in self.bases if isinstance(base, Class) for cls in base.lineage]
        if not inherited:
            return [self]
        return [self] + [cls for at, cls in enumerate(inherited) if cls not in inherited[at + 1 :]]

    def defines(self, name: str) -> bool:
        """Whether it has this attribute, itself or from one of the project's classes."""
        return any(name in cls.names for cls in self.lineage)

    @property
    def foreign_bases(self) -> list[Value]:
        return [base for cls in self.lineage for base in cls.bases if not isinstance(base, Class)]

    @property
    def is_test_case(self) -> bool:
        return any(getattr(base, "name", "").endswith("TestCase") for base in self.foreign_bases)


@dataclass(eq=False, repr=False)
class Instance(Namespace):
    cls: Class = field(default_factory=Class)
    is_one_of_many: bool = False  # it came out of a list that is not fully known
    base: Special | None = None  # of a subclass of one of TensorFlow's cells: the part that it inherits


@dataclass(eq=False, repr=False)
class Function(Value):
    node: FunctionNode
    file: File
    scope: Scope
    defaults: dict[str, Value]
    execution: Execution | None
    owner: Class | None = None
    style: str = "plain"  # or staticmethod, classmethod, property, contextmanager

    @property
    def own_name(self) -> str:
        return "<lambda>" if isinstance(self.node, ast.Lambda) else self.node.name


@dataclass(eq=False, repr=False)
class Partial(Value):
    """A callable with some arguments given: a bound method, or the result of `functools.partial`."""

    callee: Value
    args: list[Value]
    keywords: dict[str, Value] = field(default_factory=dict)

    def completed(self, given: Arguments) -> Arguments:
        positional, keywords = self.args + given.positional, self.keywords | given.keywords
        return Arguments(positional, keywords, given.more, given.started, given.implicit + len(self.args))


@dataclass(eq=False, repr=False)
class Method(Value):
    """A method of a value whose class the project does not define."""

    owner: Value
    name: str


@dataclass(eq=False, repr=False)
class Super(Value):
    after: Class
    instance: Value


@dataclass(eq=False, repr=False)
class TupleType(Value):
    """A class made by `namedtuple`."""

    fields: tuple[str, ...]


@dataclass(eq=False, repr=False)
class Choice(Value):
    """One of several values, depending on something that is not known."""

    options: list[Value]


@dataclass(eq=False, repr=False, slots=True)
class Arguments:
    positional: list[Value] = field(default_factory=list)
    keywords: dict[str, Value] = field(default_factory=dict)
    more: list[Value] = field(default_factory=list)  # from `*` and `**` of unknown length
    started: int = 0
    implicit: int = 0  # those that a bound method or a partial supplied

    def get(self, position: int, *names: str) -> Value | None:
        if 0 <= position < len(self.positional):
            return self.positional[position]
        for name in names:
            if name in self.keywords:
                return self.keywords[name]
        return None

    def named(self, row: Row, name: str) -> Value | None:
        return self.get(row.params.index(name) if name in row.params else -1, name)

    @property
    def all(self) -> list[Value]:
        return [*self.positional, *self.keywords.values(), *self.more]


NONE = Const(None)
FOREVER = 1 << 62

# The functions below are the analysis's hottest, so they test exact types. None of these has a subclass.
_PLAIN = frozenset([Const, Host, External, Api])
_NESTING = frozenset([Choice, Seq, Map])


def options(value: Value) -> list[Value]:
    return value.options if isinstance(value, Choice) else [value]


def same(one: Value, other: Value) -> bool:
    if isinstance(one, Const) and isinstance(other, Const):
        return type(one.value) is type(other.value) and bool(one.value == other.value)
    if isinstance(one, (External, Api)) and isinstance(other, (External, Api)):
        return one.name == other.name
    return one is other


def join(values: Iterable[Value]) -> Value:
    """One value that stands for any of `values`."""
    objects: dict[Value, None] = {}
    plain: list[Value] = []
    for value in values:
        for option in options(value):
            if type(option) not in _PLAIN:
                objects[option] = None
            elif not plain or not any(same(option, seen) for seen in plain):
                plain.append(option)
    found = [*objects, *(_blurred(plain) if len(plain) > 1 else plain)]
    if len(found) == 1:
        return found[0]
    return Choice(found) if found else Host()


def _blurred(plain: list[Value]) -> list[Value]:
    """Several pieces of data become one that is not known. None and names stay apart."""
    data = [value for value in plain if isinstance(value, (Host, Const)) and not is_none(value)]
    if len(data) < 2:
        return plain
    unknown = next((value for value in data if isinstance(value, Host)), None) or Host()
    return [value for value in plain if value not in data] + [unknown]


def is_none(value: Value | None) -> bool:
    return value is None or (isinstance(value, Const) and value.value is None)


def stands_for_many(value: Value) -> bool:
    """Whether two names that have this value may still hold different objects."""
    return isinstance(value, Node) and "many" in value.traits


def is_comprehension(owner: Namespace) -> bool:
    return type(owner) is Scope and owner.frame is not None and owner is not owner.frame.scope


def text_of(value: Value | None) -> str | None:
    return value.value if isinstance(value, Const) and isinstance(value.value, str) else None


def leaves(*values: Value | None, keys: bool = False) -> Iterator[Value]:
    """What lists, tuples and dicts hold now, at any depth."""
    if len(values) == 1 and values[0] is not None and type(values[0]) not in _NESTING:
        yield values[0]
        return
    pending = list(values[::-1])
    seen: set[Value] = set()
    while pending:
        value = pending.pop()
        if value is None or value in seen:
            continue
        seen.add(value)
        if type(value) not in _NESTING:
            yield value
        elif type(value) is Seq:
            pending += value.items[::-1]
        elif type(value) is Choice:
            pending += value.options[::-1]
        elif type(value) is Map:
            pending += [entry.value for entry in reversed(value.entries)]
            if keys:
                pending += [entry.key for entry in value.entries]


def nodes_in(*values: Value | None) -> list[Node]:
    """The nodes in nested containers, and those that the TensorFlow objects among them were made from."""
    found = []
    is_flat = len(values) == 1 and type(values[0]) not in _NESTING
    for leaf in values if is_flat else leaves(*values):
        if type(leaf) is Node:
            found.append(leaf)
        elif type(leaf) is Special and leaf.held:
            found += nodes_in(*leaf.held)
    return found


def upstream(roots: Iterable[Node], cut: Iterable[Node] = ()) -> set[Node]:
    """The nodes that a run of `roots` evaluates, when those in `cut` are fed."""
    stops = set(cut)
    found: set[Node] = set()
    pending = list(roots)
    while pending:
        node = pending.pop()
        if node not in found:
            found.add(node)
            if node not in stops:
                pending += node.inputs
    return found
