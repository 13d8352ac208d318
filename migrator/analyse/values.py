"""Abstract values: what the analysis knows about an object without running the program."""

from __future__ import annotations

import ast
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, Literal

from migrator.analyse.sources import File, FunctionNode
from migrator.api.row import Row

if TYPE_CHECKING:
    from migrator.analyse.trace import Binding, Execution, Frame, Mutation


class Value:
    """Values compare by identity, as the objects that they stand for do."""

    __slots__ = ()


@dataclass(eq=False, repr=False, slots=True)
class Const(Value):
    value: Any
    shim: bool = False  # derived from TensorFlow's version, so the other branch is dead for good


@dataclass(eq=False, repr=False, slots=True)
class Host(Value):
    """An ordinary Python value that is not known."""

    origin: str = ""  # the external function that gave it
    whole: Host | None = None  # the object that it is an attribute or an item of
    born: int = 0
    changes: list[Execution] = field(default_factory=list)  # statements that change it in place
    size: Special | None = None  # the size that it is, as `as_list()` and `.value` give it
    tensors: dict[str, Value] | None = None  # those, variables too, that the program has put in its attributes

    @property
    def root(self) -> Host:
        return self.whole or self


@dataclass(eq=False, repr=False, slots=True)
class External(Value):
    """A name outside the project and outside TensorFlow."""

    name: str


@dataclass(eq=False, repr=False, slots=True)
class Api(Value):
    """A name in TensorFlow. Without a row, TensorFlow 1.15 does not have it."""

    name: str
    row: Row | None
    spelling: str  # the full dotted name as imported


@dataclass(eq=False, repr=False, slots=True)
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


@dataclass(eq=False, repr=False, slots=True)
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


@dataclass(eq=False, repr=False, slots=True)
class Holder(Value):
    """A mutable object whose contents are followed."""

    creator: Execution | None = None
    branch: object = None  # the undecided branch that it was made in; changes made elsewhere may not happen
    history: list[tuple[int, Value]] = field(default_factory=list)  # all that it ever held, and since when
    mutations: list[Mutation] = field(default_factory=list)


@dataclass(eq=False, repr=False, slots=True)
class Seq(Holder):
    items: list[Value] = field(default_factory=list)
    exact: bool = True  # otherwise it holds any number of `items`, in any order
    kind: str = "list"
    fields: tuple[str, ...] = ()


@dataclass(eq=False, repr=False, slots=True)
class Entry:
    key: Value
    value: Value
    sure: bool = True


@dataclass(eq=False, repr=False, slots=True)
class Map(Holder):
    entries: list[Entry] = field(default_factory=list)
    factory: Value | None = None  # of a defaultdict
    mirror: Instance | None = None  # the object whose `__dict__` this is

    @property
    def exact(self) -> bool:
        return not self.factory and all(entry.sure and _is_one_key(entry.key) for entry in self.entries)


@dataclass(eq=False, repr=False, slots=True)
class Namespace(Holder):
    names: dict[str, Binding] = field(default_factory=dict)


@dataclass(eq=False, repr=False, slots=True)
class Scope(Namespace):
    outer: Scope | None = None
    frame: Frame | None = None
    declared: dict[str, Scope] = field(default_factory=dict)  # `global` and `nonlocal` names
    born: int = 0  # of a call or a comprehension: when it began


@dataclass(eq=False, repr=False, slots=True)
class Module(Scope):
    stem: str = ""
    file: File | None = None


@dataclass(eq=False, repr=False, slots=True)
class Class(Scope):
    node: ast.ClassDef | None = None
    file: File | None = None
    bases: list[Value] = field(default_factory=list)
    lineage: list[Class] = field(init=False)  # the method resolution order, among the project's own classes

    def __post_init__(self) -> None:
        inherited = [cls for base in self.bases if isinstance(base, Class) for cls in base.lineage]
        self.lineage = [self] + [cls for at, cls in enumerate(inherited) if cls not in inherited[at + 1 :]]

    def defines(self, name: str) -> bool:
        """Whether it has this attribute, itself or from one of the project's classes."""
        return any(name in cls.names for cls in self.lineage)

    @property
    def foreign_bases(self) -> list[Value]:
        return [base for cls in self.lineage for base in cls.bases if not isinstance(base, Class)]

    @property
    def is_dict(self) -> bool:
        return any("dict" in getattr(base, "name", "").lower() for base in self.foreign_bases)

    @property
    def is_test_case(self) -> bool:
        return any(getattr(base, "name", "").endswith("TestCase") for base in self.foreign_bases)


@dataclass(eq=False, repr=False, slots=True)
class Instance(Namespace):
    cls: Class = field(default_factory=Class)
    is_one_of_many: bool = False  # it came out of a list that is not fully known
    is_picked: bool = False  # host code chooses between it and others
    base: Special | None = None  # of a subclass of one of TensorFlow's cells: the part that it inherits
    is_folded: bool = False  # it stands for all the objects that one call in a loop has made
    changes: list[int] = field(default_factory=list)  # when it gets members that the analysis cannot name


@dataclass(eq=False, repr=False, slots=True)
class Function(Value):
    node: FunctionNode
    file: File
    scope: Scope
    defaults: dict[str, Value]
    execution: Execution | None
    owner: Class | None = None
    style: str = "plain"  # or staticmethod, classmethod, property, contextmanager, custom_gradient, cached

    @property
    def own_name(self) -> str:
        return "<lambda>" if isinstance(self.node, ast.Lambda) else self.node.name


@dataclass(eq=False, repr=False, slots=True)
class Partial(Value):
    """A callable with some arguments given: a bound method, or the result of `functools.partial`."""

    callee: Value
    args: list[Value]
    keywords: dict[str, Value] = field(default_factory=dict)

    def completed(self, given: Arguments) -> Arguments:
        positional, keywords = self.args + given.positional, self.keywords | given.keywords
        return Arguments(positional, keywords, given.more, given.started, given.implicit + len(self.args))


@dataclass(eq=False, repr=False, slots=True)
class Method(Value):
    """A method of a value whose class the project does not define."""

    owner: Value
    name: str


@dataclass(eq=False, repr=False, slots=True)
class Super(Value):
    after: Class
    instance: Value


@dataclass(eq=False, repr=False, slots=True)
class TupleType(Value):
    """A class made by `namedtuple`."""

    fields: tuple[str, ...]


@dataclass(eq=False, repr=False, slots=True)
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
        if name in row.params and (position := row.params.index(name)) < len(self.positional):
            return self.positional[position]
        return self.keywords.get(name)

    @property
    def all(self) -> list[Value]:
        return [*self.positional, *self.keywords.values(), *self.more] if self.keywords else self.positional + self.more


NONE = Const(None)
FOREVER = 1 << 62
COLLECTIONS = ("collection", "collected")  # the ops of nodes that only stand for the members of a collection
MAX_ALTERNATIVES = 24  # Past it, those that are alike become one.

# The functions below are the analysis's hottest, so they test exact types. None of these has a subclass.
_PLAIN = frozenset([Const, Host, External, Api])
_NESTING = frozenset([Choice, Seq, Map])


def options(value: Value) -> list[Value]:
    return value.options if type(value) is Choice else [value]


def parts_of(value: Value) -> list[Value]:
    """The items of a list, the values of a dict, or the options of a choice."""
    if type(value) is Map:
        return [entry.value for entry in value.entries]
    return value.items if type(value) is Seq else value.options if type(value) is Choice else []


def same(one: Value, other: Value) -> bool:
    if one is other:
        return True
    if type(one) is Const:
        return type(other) is Const and type(one.value) is type(other.value) and bool(one.value == other.value)
    return isinstance(one, (External, Api)) and isinstance(other, (External, Api)) and one.name == other.name


def join(values: Iterable[Value]) -> Value:
    """One value that stands for any of `values`."""
    distinct: dict[Value, None] = {}
    for value in values:
        if type(value) is Choice:
            for option in value.options:
                distinct[option] = None
        else:
            distinct[value] = None
    if len(distinct) < 2:
        return distinct.popitem()[0] if distinct else Host()
    found: list[Value] = []
    plain: dict[object, Value] = {}
    for value in distinct:
        if type(value) is Host:
            plain[value] = value
        elif type(value) not in _PLAIN:
            found.append(value)
        else:
            plain.setdefault(_plain_key(value), value)
    if len(found) > MAX_ALTERNATIVES:
        found = _widened(found)
    found += _blurred(list(plain.values())) if len(plain) > 1 else plain.values()
    return found[0] if len(found) == 1 else Choice(found)


def _plain_key(value: Value) -> object:
    """Equal for two values that are the `same`."""
    if type(value) is Const:
        return type(value.value), repr(value.value) if type(value.value) is list else value.value
    return value.name if isinstance(value, (External, Api)) else value


def _widened(objects: list[Value]) -> list[Value]:
    """Of objects that cannot change, and that the analysis would treat alike, one stands for all."""
    kept: dict[object, Value] = {}
    for value in objects:
        first = kept.setdefault(key := _likeness(value), value)
        if first is not value and type(first) is Seq and type(value) is Seq:
            items = [join(pair) for pair in zip(first.items, value.items, strict=True)]
            history = [(first.history[0][0], item) for item in items]
            kept[key] = replace(first, items=items, history=history, mutations=[])
    return list(kept.values())


def _likeness(value: Value) -> object:
    if type(value) is Partial and not value.keywords:
        return value.callee, *value.args
    if type(value) is Method:
        return value.owner, value.name
    if type(value) is Special and value.kind in ("shape", "dimension"):
        return value.kind
    if type(value) is Seq and value.kind == "tuple" and value.exact and all(map(is_data, value.items)):
        return len(value.items), value.fields
    return value


def is_data(value: Value) -> bool:
    """Whether it is a constant or an unknown host value, whichever way the program goes."""
    return all(type(option) is Const or type(option) is Host for option in options(value))


def _blurred(plain: list[Value]) -> list[Value]:
    """Several pieces of data become one that is not known. None and names stay apart."""
    apart: list[Value] = []
    unknown = None
    for value in plain:
        if type(value) is Host:
            unknown = unknown or value
        elif type(value) is not Const or value.value is None:
            apart.append(value)
    return plain if len(plain) - len(apart) < 2 else [*apart, unknown or Host()]


def is_none(value: Value | None) -> bool:
    return value is None or (type(value) is Const and value.value is None)


def stands_for_many(value: Value) -> bool:
    """Whether two names that have this value may still hold different objects."""
    return isinstance(value, Node) and "many" in value.traits


def _is_one_key(key: Value) -> bool:
    return isinstance(key, Const | Node) and not stands_for_many(key)


def is_comprehension(owner: Namespace) -> bool:
    return type(owner) is Scope and owner.frame is not None and owner is not owner.frame.scope


def text_of(value: Value | None) -> str | None:
    return value.value if type(value) is Const and type(value.value) is str else None


def leaves(*values: Value | None, keys: bool = False) -> Iterator[Value]:
    """What lists, tuples and dicts hold now, at any depth."""
    found: dict[Value, None] = {}
    for value in values:
        if type(value) in _NESTING:
            _gather(values, keys, found, set())
            break
        if value is not None:
            found[value] = None
    return iter(found)


def _gather(values: Iterable[Value | None], keys: bool, found: dict[Value, None], entered: set[Value]) -> None:
    for value in values:
        if value is None:
            continue
        if type(value) not in _NESTING:
            found[value] = None
        elif value not in entered:
            entered.add(value)
            if type(value) is Seq:
                _gather(value.items, keys, found, entered)
            elif type(value) is Choice:
                _gather(value.options, keys, found, entered)
            elif type(value) is Map:
                if keys:
                    _gather([entry.key for entry in reversed(value.entries)], keys, found, entered)
                _gather([entry.value for entry in value.entries], keys, found, entered)


def nodes_in(*values: Value | None) -> list[Node]:
    """The nodes in nested containers, and those that the TensorFlow objects among them were made from."""
    found: list[Node] = []
    for value in values:  # The usual case: a few operands, none of which holds others.
        if type(value) is Node and len(found) < 8:
            if value not in found:
                found.append(value)
        elif value is not None and type(value) not in _PLAIN:
            break
    else:
        return found
    return _nodes_under(values, {})


def _nodes_under(values: Iterable[Value | None], known: dict[Special, list[Node]]) -> list[Node]:
    """Objects are `known` once they are met: optional wrappers around a cell all hold the same inner ones."""
    held: dict[Value, None] = {}
    _gather(values, False, held, set())
    found: list[Node] = []
    for leaf in held:
        if type(leaf) is Node:
            found.append(leaf)
        elif type(leaf) is Special and leaf.held:
            if leaf not in known:
                known[leaf] = _nodes_under(leaf.held, known)
            found += known[leaf]
    return found


def upstream(roots: Iterable[Node], cut: Iterable[Node] = ()) -> set[Node]:
    """The nodes that a run of `roots` evaluates, when those in `cut` are fed."""
    stops, found = cut if isinstance(cut, (set, dict)) else set(cut), set(roots)
    pending = list(found)
    for node in pending:
        if node not in stops:
            for tensor in node.inputs:
                if tensor not in found:
                    found.add(tensor)
                    pending.append(tensor)
    return found
