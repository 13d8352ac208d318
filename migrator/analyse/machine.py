"""The state of one abstract run: frames, bindings, undecided branches and TensorFlow's default stacks."""

from __future__ import annotations

import ast
from collections import defaultdict
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from enum import IntEnum
from functools import partial
from operator import attrgetter
from typing import Any, Literal, NamedTuple

from migrator.analyse.recording import Experience, Place, Recording, Summary
from migrator.analyse.sources import File, Sources
from migrator.analyse.trace import (
    Binding,
    Definition,
    Event,
    Execution,
    Frame,
    Mutation,
    Problem,
    Read,
    Refusal,
    Trace,
    Use,
)
from migrator.analyse.values import (
    COLLECTIONS,
    FOREVER,
    Arguments,
    Choice,
    Class,
    Entry,
    Function,
    Holder,
    Host,
    Instance,
    Map,
    Module,
    Namespace,
    Node,
    Scope,
    Seq,
    Special,
    Value,
    is_data,
    join,
    leaves,
    nodes_in,
    options,
)
from migrator.findings import Code

MAX_WORK = 3_000_000  # for one entry point: events recorded, and alternatives and items gone through
MAX_CALL_DEPTH = 40
MAX_ITEMS = 1000  # A longer list is one of unknown length.
LARGE_TRACE = 20_000  # executions; a program with more gets two passes
_SCOUTING_FROM = 2_000  # executions; most programs with more need a second pass anyway
_MAX_DEFINITIONS = 64


class Flow(IntEnum):
    """How a block ends. Where several ways are possible, the least one counts."""

    NEXT = 1
    CONTINUE = 2
    BREAK = 3
    RETURN = 4
    RAISE = 5


Outcome = tuple[Flow, dict[Place, Binding | None]]  # how a branch ended, and the bindings that it changed


class Scouted(NamedTuple):
    """What a call gave, which stands for that of all calls like it."""

    result: Value
    attributes: dict[str, Binding]  # of its instance
    size: int  # in executions


@dataclass
class Lessons:
    """What a pass over the programs knows from those before it."""

    forced: set[ast.AST] = field(default_factory=set)  # branches to run both ways, and loops to count
    # Each `if` within a branch that is forced, with the blocks that would force it too if it skipped them.
    nested: dict[ast.AST, list[list[ast.stmt]]] = field(default_factory=dict)
    folded: set[ast.AST] = field(default_factory=set)  # classes with too many instances to tell apart
    unfolded: set[ast.AST] = field(default_factory=set)  # and those of them that turned out to hold tensors
    is_large: bool = False
    may_scout: bool = False  # this pass may be followed by another, so past a size it only looks for skipped branches
    scouted: dict[Hashable, Scouted] = field(default_factory=dict)
    spared: int = 0  # the executions that scouting has left out of this pass
    experience: dict[ast.AST, Experience] = field(default_factory=lambda: defaultdict(Experience))  # of this pass


class Journal(dict[Place, Binding | None]):
    """The bindings that a branch has replaced."""

    __slots__ = ("began", "branches", "opened")

    def __init__(self, branches: tuple[tuple[int, int], ...], opened: int) -> None:
        self.branches, self.opened = branches, opened
        self.began = branches[-1][0]

    def undo(self) -> dict[Place, Binding | None]:
        """Puts the old bindings back, and returns those that the branch ended with."""
        ended = {}
        for place, before in self.items():
            owner, name = place
            ended[place] = owner.names.get(name)
            if before:
                owner.names[name] = before
            else:
                owner.names.pop(name, None)
        return ended


class Machine:
    """Subclassed by the interpreter, which supplies the four mutually recursive operations."""

    def __init__(self, sources: Sources, entry: File, trace: Trace, lessons: Lessons, stubs: Collection[ast.AST]):
        self.sources, self.entry, self.trace = sources, entry, trace
        self.lessons, self.forced, self.stubs = lessons, lessons.forced, stubs
        self.frame = Frame(entry, entry.tree)
        self.scope: Scope = Scope()
        self.graphs = [Special("graph")]
        self.execution = Execution(entry.tree, self.frame, None, self.tick(), entry, self.graphs[-1])
        self.stack: list[Frame] = []
        self.modules: dict[str, Module] = {}
        self.functions: dict[ast.AST, Function] = {}
        self.open_files: set[File] = set()  # with a star import from outside the project, so any name may exist
        self.classes: list[Class] = []
        self.instances: list[Instance] = []
        self.journals: list[Journal] = []
        self.loop_depth = 0
        self.last_key: tuple[Value, ast.AST, Execution] | None = None  # of a dict, with where it was used
        self.unbound: dict[str, int] = {}  # when each name was last looked up in vain
        self.shared: dict[Place, int] = {}  # the globals and class attributes that functions have set, and when
        self.variables: dict[Special, list[Node]] = defaultdict(list)  # of each graph
        self.seen_twice: set[Hashable] = set()  # the inner loops of the present outermost one, with what each did
        self.experience = lessons.experience
        self.summaries: dict[Hashable, list[Summary]] = {}  # by function and shape of arguments
        self.recordings: list[Recording] = []  # of the open calls that may get a summary
        self.ranges: set[ast.AST] = set()  # the statements that make a short range of known length
        self.looped: dict[tuple[Class, ast.AST], list[Instance]] = {}  # the instances that each call in a loop made
        self.deadline = trace.clock + MAX_WORK  # on the trace's clock; work that records nothing brings it nearer
        self.paused = trace.clock
        self.sessions: list[Special] = []
        self.argument_scopes: list[Special] = []  # slim's open `arg_scope` blocks
        self.controls: list[Node] = []
        self.variable_scopes: list[str | None] = []
        self.name_scopes: list[str | None] = []
        self.name_starts: dict[Node, str] = {}  # of the members of collections, where only their scopes are known

    def evaluate(self, node: ast.expr) -> Value:
        raise NotImplementedError

    def run_block(self, block: Sequence[ast.stmt]) -> Flow:
        raise NotImplementedError

    def call(self, callee: Value, arguments: Arguments, site: ast.AST, direct: bool = True) -> Value:
        raise NotImplementedError

    def attribute(self, owner: Value, name: str, site: ast.AST) -> Value:
        raise NotImplementedError

    @property
    def is_scouting(self) -> bool:
        """Whether this trace will be dropped, and serves only to tell which branches the next pass must force."""
        return self.lessons.may_scout and len(self.trace.executions) > _SCOUTING_FROM

    @property
    def size(self) -> int:
        """About how many executions the trace would have without scouting."""
        return len(self.trace.executions) + self.lessons.spared

    # Records

    def tick(self) -> int:
        self.trace.clock += 1
        return self.trace.clock

    def here(self, node: ast.AST) -> tuple[ast.AST, File, Execution, Frame, int]:
        """The fields that every `Event` starts with."""
        trace, frame = self.trace, self.frame
        trace.clock += 1
        return node, frame.file, self.execution, frame, trace.clock

    def report(self, node: ast.AST, code: Code, message: str) -> Host:
        self.trace.problems.append(Problem(self.frame.file, node, code, message, self.execution))
        return Host("refused")

    def need_general_form(self, node: ast.AST, reason: str) -> None:
        self.trace.for_general_form[node] = Problem(self.frame.file, node, Code.GENERAL_FORM, reason)

    def spend(self, work: int) -> None:
        self.deadline -= work
        if self.trace.clock > self.deadline:
            message = f"the analysis passed its limit of {MAX_WORK:,} steps here; --exclude this file"
            raise Refusal(Problem(self.execution.file, self.execution.node, Code.LIMIT, message))

    @contextmanager
    def resumed(self) -> Iterator[None]:
        """Machines take turns on one clock, and none is charged for the time of another."""
        self.deadline += self.trace.clock - self.paused
        yield
        self.paused = self.trace.clock

    def begin(self, node: ast.AST) -> Execution:
        trace, frame = self.trace, self.frame
        trace.clock = now = trace.clock + 1
        branches = self.journals[-1].branches if self.journals else ()
        self.execution = execution = Execution(
            node, frame, self.execution, now, frame.file, self.graphs[-1], 0, frame.may_have_left, branches
        )
        trace.executions.append(execution)
        if now > self.deadline:
            self.spend(0)
        return execution

    def finish(self, execution: Execution) -> None:
        execution.end = self.trace.clock = self.trace.clock + 1
        assert execution.parent
        self.execution = execution.parent

    def inspect(self, node: ast.AST, value: Value, how: str) -> None:
        if how == "hasattr":
            self.forbid_summary()
        self.trace.inspections.append(Use(*self.here(node), value, how))

    def host_effect(self, node: ast.AST) -> None:
        self.trace.host_effects.append(Event(*self.here(node)))

    def set_outside(self, name: str, node: ast.AST) -> None:
        """Notes that a part of an outside object, such as `FLAGS`, is set."""
        self.forbid_summary()
        self.trace.settings.setdefault(name, []).append(self.tick())
        self.host_effect(node)

    def change(self, host: Host, execution: Execution) -> None:
        """Notes that a statement changes an unknown object in place."""
        host.root.changes.append(execution)
        for recording in self.recordings:
            recording.changes.append((host.root, execution))

    def forbid_summary(self, depth: int = 0) -> None:
        """The open calls, from this depth on, depend on something that a summary would not notice."""
        for recording in self.recordings:
            recording.is_spoiled |= recording.depth >= depth

    # Bindings

    @property
    def branch(self) -> object:
        return self.journals[-1] if self.journals else None

    def bind(self, owner: Namespace, name: str, value: Value, node: ast.AST) -> None:
        trace, frame = self.trace, self.frame
        if isinstance(owner, Scope) and owner.declared:
            owner = owner.declared.get(name, owner)
        trace.clock += 1
        definition = Definition(node, frame.file, self.execution, owner, name, value, trace.clock)
        trace.definitions.append(definition)
        binding = Binding(value, (definition,))
        is_weak = frame.may_have_left and owner is not self.scope
        if frame.function and owner is not self.scope and type(owner) in (Module, Class):
            self.shared[owner, name] = trace.clock
        if type(owner) is Instance:
            owner.history.append((definition.time, value))
            is_weak = is_weak or owner.is_folded
        self.store(owner, name, merged([binding, owner.names.get(name)]) if is_weak else binding)

    def store(self, owner: Namespace, name: str, binding: Binding) -> None:
        if self.recordings and (type(owner) is not Scope or owner.born <= self.recordings[-1].start):
            self.touch(owner, name)
        if self.journals:
            journal = self.journals[-1]
            if type(owner) is not Scope or owner.born < journal.opened:  # No other branch has this call's names.
                journal.setdefault((owner, name), owner.names.get(name))
        owner.names[name] = binding

    def read(self, owner: Namespace, name: str, node: ast.AST) -> Value:
        if self.recordings and (type(owner) is not Scope or owner.born <= self.recordings[-1].start):
            self.touch(owner, name)
        binding = owner.names[name]
        trace, frame, value = self.trace, self.frame, binding.value
        trace.clock = now = trace.clock + 1
        trace.reads.append(Read(node, frame.file, self.execution, frame, now, owner, name, value, binding.definitions))
        return value

    def touch(self, owner: Namespace, name: str) -> None:
        """Tells the open recordings of a name. A scope that is new to one is new to those around it too."""
        born = owner.born if type(owner) is Scope else 0
        for recording in self.recordings:
            if born <= recording.start and (owner, name) not in recording.before:
                recording.touch(owner, name)

    def scope_with(self, name: str) -> Scope | None:
        scope: Scope | None = self.scope.declared.get(name, self.scope)
        while scope is not None and name not in scope.names:
            scope = scope.outer
        return scope

    def explore(self, branches: Iterable[Callable[[], Flow] | None]) -> Flow:
        """Runs each branch from the present state, and merges the states that they end in. None does nothing."""
        outcomes: list[Outcome] = []
        began, journals = self.tick(), self.journals
        around = journals[-1].branches if journals else ()
        collections = self.graphs[-1].collections
        sizes = {key: len(nodes) for key, nodes in collections.items()} if collections else {}
        added: list[tuple[str, list[Node]]] = []
        for way, branch in enumerate(branches):
            if branch is None:
                outcomes.append((Flow.NEXT, {}))
                continue
            journal = Journal((*around, (began, way)), self.trace.clock)
            journals.append(journal)
            try:
                flow = branch()
            finally:
                journals.pop()
            for key, nodes in collections.items():  # One branch does not see what another collects.
                if len(nodes) > (size := sizes.get(key, 0)):
                    added.append((key, nodes[size:]))
                    del nodes[size:]
            outcomes.append((flow, journal.undo() if journal else {}))
        for key, nodes in added:
            collections[key] += nodes
        least, places = Flow.RAISE, {}
        for flow, ended in outcomes:
            places.update(ended)
            if flow < least:
                least = flow
            if flow is Flow.RETURN:
                self.frame.may_have_left = True
        if places:
            self._merge(places, outcomes, began)
        return least if outcomes else Flow.NEXT

    def _merge(self, places: Collection[Place], outcomes: list[Outcome], began: int) -> None:
        local_scope = self.scope if self.frame.function else None
        self.deadline -= len(places) * len(outcomes)
        for place in places:
            owner, name = place
            before = owner.names.get(name)
            dead = Flow.RETURN if owner is local_scope else Flow.RAISE
            ends = []
            for flow, ended in outcomes:
                if flow < dead and (binding := ended.get(place, before)):
                    ends.append(binding)
            # A closure may still read a name of a branch that returned.
            ends = ends or [binding for _, ended in outcomes if (binding := ended.get(place))]
            if not ends:
                continue
            result = ends[0] if len(ends) == 1 else merged(ends)
            self.store(owner, name, result)
            if type(result.value) is Choice:
                self.deadline -= len(result.value.options)
                if not self.execution.repeats:
                    self.select(result.value, began)

    def maybe(self, branch: Callable[[], Flow]) -> Flow:
        return self.explore((branch, None))

    def either(self, makers: Iterable[Callable[[], Value]]) -> Value:
        results: list[Value] = []
        began = self.tick()
        self.explore([partial(_collect, make, results) for make in makers])
        return self.select(join(results), began)

    def select(self, value: Value, before: int = FOREVER) -> Value:
        """Notes that host code picks among these nodes, so a run that may get one need not."""
        for leaf in () if type(value) is Host else leaves(value):
            if type(leaf) is Node and leaf.time < before and "selected" not in leaf.traits:
                leaf.traits |= {"selected"}
                if leaf.op in COLLECTIONS:
                    self.may_drop(*leaf.inputs)
            elif type(leaf) is Instance and leaf.creator and not leaf.is_picked:
                leaf.is_picked = True
                held = nodes_in(*(binding.value for binding in leaf.names.values()))
                self.may_drop(*held, before=min(before, leaf.creator.start))
                self.select_with_object(node for node in held if node.time < before)
        return value

    def select_with_object(self, nodes: Iterable[Node]) -> None:
        """Host code picks among the objects that made these. That counts only if they turn out to be no models."""
        for node in (node for node in nodes if node.kind in ("tensor", "effect")):
            node.traits |= {"selected with its object"}

    def may_drop(self, *values: Value, before: int = FOREVER) -> None:
        """Notes that a container may lose these, so a run of that container need not compute them."""
        for leaf in leaves(*values):
            self.deadline -= 1
            if type(leaf) is Node and leaf.kind in ("tensor", "effect"):
                self.select(leaf, before)

    # New values

    def host(self, origin: str = "") -> Host:
        return Host(origin, None, self.trace.clock)

    def sequence(self, items: Iterable[Value], exact: bool = True, kind: str = "list") -> Seq:
        held, now = list(items), self.tick()
        self.spend(len(held))
        if len(held) > MAX_ITEMS:
            held, exact = list(options(join(held))), False
        return Seq(self.execution, self.branch, [(now, item) for item in held], [], held, exact, kind)

    def mapping(self, entries: Iterable[Entry] = ()) -> Map:
        held, now = list(entries), self.tick()
        self.spend(len(held))
        return Map(self.execution, self.branch, [(now, entry.value) for entry in held], [], held)

    def record(self, mutation: Mutation) -> None:
        holder = mutation.holder
        for recording in self.recordings:
            recording.mutate(holder)
        self.trace.mutations.append(mutation)
        holder.mutations.append(mutation)
        holder.history += [(mutation.time, value) for value in mutation.added]

    def mutate(self, holder: Holder, added: list[Value], node: ast.AST) -> bool:
        """Records a change of `holder`, and tells whether it is sure to happen."""
        self.record(Mutation(*self.here(node), holder, added))
        first = holder.items[0] if type(holder) is Seq and holder.items else None
        if type(first) is Node and "own list" in first.traits and (first.inputs or added):
            advice = "change a list from `tf.get_collection`, and use that"
            self.report(node, Code.GRAPH_API, f"this changes a collection of tensors in place; {advice}")
        sure = holder.branch is self.branch
        if self.journals and not sure:
            for value in added:
                self.select(value, self.journals[-1].began)
        if self.frame.may_have_left:
            self.may_drop(*added, before=self.frame.start)
        return sure

    def node(
        self,
        kind: Literal["input", "variable", "tensor", "effect"],
        site: ast.AST,
        operands: Iterable[Value | None] = (),
        op: str = "",
        traits: Iterable[str] = (),
        **fields: Any,
    ) -> Node:
        inputs = nodes_in(*operands)
        self.spend(len(inputs))
        graph = inputs[0].graph if inputs else self.graphs[-1]
        if kind in ("tensor", "effect"):
            inputs += self.controls
            if not inputs and fields.get("writes"):
                graph = fields["writes"][0].graph
        node = Node(kind, site, self.execution, self.tick(), graph, op, inputs, frozenset(traits), **fields)
        node.scope = None if None in self.variable_scopes else "/".join(filter(None, self.variable_scopes))
        graph.nodes.append(node)
        if kind == "variable":
            self.variables[graph].append(node)
        self.trace.nodes.append(node)
        return node

    def special(self, kind: str, site: ast.AST, held: Iterable[Value] = (), **fields: Any) -> Special:
        fields.setdefault("graph", self.graphs[-1])
        special = Special(kind, site, self.execution, held=list(held), time=self.tick(), **fields)
        self.trace.specials.append(special)
        return special


def _collect(make: Callable[[], Value], results: list[Value]) -> Flow:
    results.append(make())
    return Flow.NEXT


def merged(bindings: Iterable[Binding | None]) -> Binding:
    present: list[Binding] = []
    values: list[Value] = []
    reaching: tuple[Definition, ...] = ()
    for binding in bindings:
        if binding is not None and binding not in present:
            present.append(binding)
            values.append(binding.value)
            reaching += binding.definitions
    return present[0] if len(present) == 1 else Binding(join(values), thinned(dict.fromkeys(reaching)))


def thinned(definitions: Collection[Definition]) -> tuple[Definition, ...]:
    """Of many definitions that give plain data at one place in the code, the earliest and the latest stand for all."""
    if len(definitions) <= _MAX_DEFINITIONS:
        return tuple(definitions)
    alike: dict[ast.AST, list[Definition]] = {}
    for definition in definitions:
        alike.setdefault(definition.node, []).append(definition)
    dropped: set[Definition] = set()
    for group in (group for group in alike.values() if len(group) > 2):
        dropped.update(sorted((one for one in group if is_data(one.value)), key=attrgetter("time"))[1:-1])
    return tuple(definition for definition in definitions if definition not in dropped)
