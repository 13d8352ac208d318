"""The state of one abstract run: frames, bindings, undecided branches and TensorFlow's default stacks."""

from __future__ import annotations

import ast
from collections.abc import Callable, Collection, Iterable, Sequence
from enum import IntEnum
from functools import partial
from typing import Any, Literal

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
    join,
    leaves,
    nodes_in,
)
from migrator.findings import Code

MAX_STATEMENTS = 150_000
MAX_CALL_DEPTH = 40


class Flow(IntEnum):
    """How a block ends. Where several ways are possible, the least one counts."""

    NEXT = 1
    CONTINUE = 2
    BREAK = 3
    RETURN = 4
    RAISE = 5


Place = tuple[Namespace, str]
Outcome = tuple[Flow, dict[Place, Binding | None]]  # how a branch ended, and the bindings that it changed


class Journal(dict[Place, Binding | None]):
    """The bindings that a branch has replaced."""

    def __init__(self, branches: tuple[tuple[int, int], ...]) -> None:
        super().__init__()
        self.branches = branches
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

    def __init__(
        self, sources: Sources, entry: File, trace: Trace, forced: Collection[ast.AST], stubs: Collection[ast.AST]
    ):
        self.sources, self.entry, self.trace = sources, entry, trace
        self.forced, self.stubs = forced, stubs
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
        self.ranges: set[ast.AST] = set()  # the statements that make a short range of known length
        self.budget = MAX_STATEMENTS
        self.sessions: list[Special] = []
        self.argument_scopes: list[Special] = []  # slim's open `arg_scope` blocks
        self.controls: list[Node] = []
        self.variable_scopes: list[str | None] = []
        self.name_scopes: list[str | None] = []

    def evaluate(self, node: ast.expr) -> Value:
        raise NotImplementedError

    def run_block(self, block: Sequence[ast.stmt]) -> Flow:
        raise NotImplementedError

    def call(self, callee: Value, arguments: Arguments, site: ast.AST, direct: bool = True) -> Value:
        raise NotImplementedError

    def attribute(self, owner: Value, name: str, site: ast.AST) -> Value:
        raise NotImplementedError

    # Records

    def tick(self) -> int:
        self.trace.clock += 1
        return self.trace.clock

    def here(self, node: ast.AST) -> tuple[ast.AST, File, Execution, Frame, int]:
        """The fields that every `Event` starts with."""
        return node, self.frame.file, self.execution, self.frame, self.tick()

    def report(self, node: ast.AST, code: Code, message: str) -> Host:
        self.trace.problems.append(Problem(self.frame.file, node, code, message, self.execution))
        return Host("refused")

    def spend(self, node: ast.AST) -> None:
        self.budget -= 1
        if self.budget < 0:
            message = (
                f"the analysis passed its limit of {MAX_STATEMENTS:,} statements and calls here; --exclude this file"
            )
            raise Refusal(Problem(self.frame.file, node, Code.LIMIT, message))

    def begin(self, node: ast.AST) -> Execution:
        self.spend(node)
        self.execution = Execution(node, self.frame, self.execution, self.tick(), self.frame.file, self.graphs[-1])
        self.execution.branches = self.journals[-1].branches if self.journals else ()
        self.execution.skippable = self.frame.may_have_left
        self.trace.executions.append(self.execution)
        return self.execution

    def finish(self, execution: Execution) -> None:
        execution.end = self.tick()
        assert execution.parent
        self.execution = execution.parent

    def inspect(self, node: ast.AST, value: Value, how: str) -> None:
        self.trace.inspections.append(Use(*self.here(node), value, how))

    def host_effect(self, node: ast.AST) -> None:
        self.trace.host_effects.append(Event(*self.here(node)))

    # Bindings

    @property
    def branch(self) -> object:
        return self.journals[-1] if self.journals else None

    def bind(self, owner: Namespace, name: str, value: Value, node: ast.AST) -> None:
        if isinstance(owner, Scope):
            owner = owner.declared.get(name, owner)
        definition = Definition(node, self.frame.file, self.execution, owner, name, value, self.tick())
        self.trace.definitions.append(definition)
        binding = Binding(value, (definition,))
        if self.frame.may_have_left and owner is not self.scope:
            binding = merged([binding, owner.names.get(name)])
        if isinstance(owner, Instance):
            owner.history.append((definition.time, value))
        self.store(owner, name, binding)

    def store(self, owner: Namespace, name: str, binding: Binding) -> None:
        if self.journals:
            self.journals[-1].setdefault((owner, name), owner.names.get(name))
        owner.names[name] = binding

    def read(self, owner: Namespace, name: str, node: ast.AST) -> Value:
        binding = owner.names[name]
        frame, value = self.frame, binding.value
        read = Read(node, frame.file, self.execution, frame, self.tick(), owner, name, value, binding.definitions)
        self.trace.reads.append(read)
        return value

    def scope_with(self, name: str) -> Scope | None:
        scope: Scope | None = self.scope.declared.get(name, self.scope)
        while scope and name not in scope.names:
            scope = scope.outer
        return scope

    def explore(self, branches: Iterable[Callable[[], Flow]]) -> Flow:
        """Runs each branch from the present state, and merges the states that they end in."""
        outcomes: list[Outcome] = []
        began = self.tick()
        collections = self.graphs[-1].collections
        sizes = {key: len(nodes) for key, nodes in collections.items()}
        added: list[tuple[str, list[Node]]] = []
        for way, branch in enumerate(branches):
            journal = Journal((*(self.journals[-1].branches if self.journals else ()), (began, way)))
            self.journals.append(journal)
            try:
                flow = branch()
            finally:
                self.journals.pop()
            for key, nodes in collections.items():  # One branch does not see what another collects.
                added.append((key, nodes[sizes.get(key, 0) :]))
                del nodes[sizes.get(key, 0) :]
            outcomes.append((flow, journal.undo()))
        for key, nodes in added:
            collections[key] += nodes
        self._merge(outcomes, began)
        flows = [flow for flow, _ in outcomes]
        if Flow.RETURN in flows:
            self.frame.may_have_left = True
        return min(flows)

    def _merge(self, outcomes: list[Outcome], began: int) -> None:
        endings = [ended for _, ended in outcomes]
        surviving = [ended for flow, ended in outcomes if flow is not Flow.RAISE]
        staying = [ended for flow, ended in outcomes if flow < Flow.RETURN]
        local_scope = self.scope if self.frame.function else None
        for place in {place: None for ended in endings for place in ended}:
            owner, name = place
            before = owner.names.get(name)
            live = staying if owner is local_scope else surviving
            ends = [binding for ended in live if (binding := ended.get(place, before))]
            # A closure may still read a name of a branch that returned.
            ends = ends or [binding for ended in endings if (binding := ended.get(place))]
            if not ends:
                continue
            result = ends[0] if len(ends) == 1 else merged(ends)
            self.store(owner, name, result)
            if type(result.value) is Choice and not self.execution.repeats:
                self.select(result.value, began)

    def maybe(self, branch: Callable[[], Flow]) -> Flow:
        return self.explore([branch, lambda: Flow.NEXT])

    def repeatedly(self, make: Callable[[], Value]) -> Value:
        """For what happens any number of times. A second round shows what the first leaves behind."""
        runs, specials, definitions = len(self.trace.runs), len(self.trace.specials), len(self.trace.definitions)
        instances = len(self.instances)
        results: list[Value] = []
        branch = partial(_collect, make, results)
        self.maybe(branch)
        new = self.instances[instances:]
        owners = (definition.owner for definition in self.trace.definitions[definitions:])
        remembers = any(isinstance(owner, Instance) and owner not in new for owner in owners)
        opens_graph = any(special.kind in ("session", "graph") for special in self.trace.specials[specials:])
        if remembers or opens_graph or len(self.trace.runs) > runs:
            self.maybe(branch)
        return join(results)

    def either(self, makers: Iterable[Callable[[], Value]]) -> Value:
        results: list[Value] = []
        began = self.tick()
        self.explore([partial(_collect, make, results) for make in makers])
        return self.select(join(results), began)

    def select(self, value: Value, before: int = FOREVER) -> Value:
        """Notes that host code picks among these nodes, so a run that may get one need not."""
        for leaf in leaves(value):
            if isinstance(leaf, Node) and leaf.time < before:
                leaf.traits |= {"selected"}
        return value

    # New values

    def host(self, origin: str = "") -> Host:
        return Host(origin, born=self.trace.clock)

    def sequence(self, items: Iterable[Value], exact: bool = True, kind: str = "list") -> Seq:
        held, now = list(items), self.tick()
        return Seq(self.execution, self.branch, [(now, item) for item in held], [], held, exact, kind)

    def mapping(self, entries: Iterable[Entry] = ()) -> Map:
        held, now = list(entries), self.tick()
        return Map(self.execution, self.branch, [(now, entry.value) for entry in held], [], held)

    def mutate(self, holder: Holder, added: list[Value], node: ast.AST) -> bool:
        """Records a change of `holder`, and tells whether it is sure to happen."""
        mutation = Mutation(*self.here(node), holder, added)
        self.trace.mutations.append(mutation)
        holder.mutations.append(mutation)
        holder.history += [(mutation.time, value) for value in added]
        sure = holder.branch is self.branch
        if self.journals and not sure:
            for value in added:
                self.select(value, self.journals[-1].began)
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
        graph = inputs[0].graph if inputs else self.graphs[-1]
        if kind in ("tensor", "effect"):
            inputs += self.controls
            if not inputs and fields.get("writes"):
                graph = fields["writes"][0].graph
        node = Node(kind, site, self.execution, self.tick(), graph, op, inputs, frozenset(traits), **fields)
        node.scope = None if None in self.variable_scopes else "/".join(filter(None, self.variable_scopes))
        graph.nodes.append(node)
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
    present = list(dict.fromkeys(binding for binding in bindings if binding))
    if len(present) == 1:
        return present[0]
    definitions = dict.fromkeys(definition for binding in present for definition in binding.definitions)
    return Binding(join(binding.value for binding in present), tuple(definitions))
