"""What the analysis records. The plan reads these facts, and nothing else of the analysis."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from dataclasses import dataclass, field

from migrator.analyse.sources import File
from migrator.analyse.values import Api, Function, Holder, Instance, Namespace, Node, Scope, Special, Value
from migrator.api.row import Row
from migrator.findings import Code, Finding


@dataclass(frozen=True)
class Problem:
    """A finding, still attached to its syntax."""

    file: File
    node: ast.AST
    code: Code
    message: str
    execution: Execution | None = field(default=None, compare=False)

    def finding(self) -> Finding:
        line, column = getattr(self.node, "lineno", 1), getattr(self.node, "col_offset", 0)
        return Finding(self.file.path, line, column + 1, self.code.value, self.message)


class Refusal(Exception):
    def __init__(self, *problems: Problem) -> None:
        super().__init__(problems[0].message)
        self.problems = problems


@dataclass(eq=False, repr=False, slots=True)
class Frame:
    """One call of a function, or the one run of a module."""

    file: File
    node: ast.AST
    function: Function | None = None
    call: ast.AST | None = None
    caller: Execution | None = None
    call_file: File | None = None
    direct: bool = True  # `call` names this function, as opposed to passing it to a library
    implicit: int = 0  # how many leading arguments `call` does not spell out
    instance: Instance | None = None
    speculative: bool = False  # nothing in the project makes this call
    start: int = 0
    end: int = 0
    scope: Scope | None = None
    results: list[Value] = field(default_factory=list)
    yields: list[Value] | None = None
    may_have_left: bool = False


@dataclass(eq=False, repr=False, slots=True)
class Execution:
    """One execution of a statement, or of the fetch expression of a run."""

    node: ast.AST
    frame: Frame
    parent: Execution | None
    start: int
    file: File
    graph: Special  # the default graph when it began
    end: int = 0
    skippable: bool = False  # its function may have returned earlier
    branches: tuple[tuple[int, int], ...] = ()  # for each undecided choice around it: which, and which way
    only_names: bool = False  # a `with` that affects names or placement, and nothing that a step computes
    undecided: bool = False  # its blocks may or may not run
    repeats: bool = False  # its blocks run an unknown number of times

    def chain(self) -> Iterator[Execution]:
        execution: Execution | None = self
        while execution:
            yield execution
            execution = execution.parent

    def excludes(self, other: Execution) -> bool:
        """Whether the two lie in different branches of one undecided choice."""
        taken = dict(self.branches)
        return any(taken.get(choice, branch) != branch for choice, branch in other.branches)

    def covers(self, time: int) -> bool:
        return self.start <= time <= self.end


@dataclass(eq=False, repr=False, slots=True)
class Definition:
    """One binding of a name or an attribute."""

    node: ast.AST
    file: File
    execution: Execution
    owner: Namespace
    name: str
    value: Value
    time: int


@dataclass(eq=False, repr=False, slots=True)
class Binding:
    value: Value
    definitions: tuple[Definition, ...]


@dataclass(eq=False, repr=False, slots=True)
class Event:
    node: ast.AST
    file: File
    execution: Execution
    frame: Frame
    time: int

    def problem(self, code: Code, message: str) -> Problem:
        return Problem(self.file, self.node, code, message, self.execution)


@dataclass(eq=False, repr=False, slots=True)
class Read(Event):
    owner: Namespace
    name: str
    value: Value
    definitions: tuple[Definition, ...]


@dataclass(eq=False, repr=False, slots=True)
class Mutation(Event):
    holder: Holder
    added: list[Value]


@dataclass(eq=False, repr=False, slots=True)
class Use(Event):
    """An expression gave `value`, or did something with it that `how` names."""

    value: Value
    how: str = ""


@dataclass(eq=False, repr=False, slots=True)
class ApiCall(Event):
    row: Row
    graph: Special
    seeded: bool
    keywords: tuple[str, ...]


@dataclass(eq=False, repr=False, slots=True)
class Batching(Event):
    """A call that makes batches of tensors which are not yet made by a function of their own."""

    nodes: set[Node]  # those that are computed anew for each example


@dataclass(eq=False, repr=False, slots=True)
class Freezing(Event):
    """A call that freezes the graph up to the tensors that it names."""

    # For each name, the expressions that give its tensor there. False marks one on a way that makes no such tensor.
    holders: list[dict[str, bool]]


@dataclass(eq=False, repr=False, slots=True)
class Run(Event):
    """One execution of `Session.run`, `eval` or the like."""

    form: str  # run, eval, global_step, scipy or freeze
    session: Special | None
    fetch: Value
    fetching: list[Execution]  # one for each expression that names fetches
    nodes: list[Node]
    actions: list[Special]  # initializer ops among the fetches
    feed: ast.expr | None
    keys: list[Value]  # of the feed, in order
    fed: list[Node]
    surely_fed: list[Node]
    is_deferred: bool = False  # in a callback or a generator, so it may really happen at any later time

    @property
    def line(self) -> int:
        return getattr(self.node, "lineno", 1)

    @property
    def fed_variables(self) -> list[Node]:
        return [node for node in self.fed if node.kind == "variable"]


@dataclass(eq=False, repr=False)
class LazyBuild:
    """An `if` that builds a model the first time: its body sets the attribute that its test finds unset."""

    file: File
    owner: Instance
    name: str
    bindings: dict[str, Binding]  # those that the body gave the instance
    time: int  # when it ended


@dataclass(eq=False, repr=False)
class Trace:
    executions: list[Execution] = field(default_factory=list)
    frames: list[Frame] = field(default_factory=list)
    definitions: list[Definition] = field(default_factory=list)
    reads: list[Read] = field(default_factory=list)
    mutations: list[Mutation] = field(default_factory=list)
    nodes: list[Node] = field(default_factory=list)
    specials: list[Special] = field(default_factory=list)
    runs: list[Run] = field(default_factory=list)
    api_calls: list[ApiCall] = field(default_factory=list)
    host_effects: list[Event] = field(default_factory=list)  # prints, draws, clock reads
    # Expressions that gave a node or a TensorFlow object.
    uses: list[Use] = field(default_factory=list)
    # What code did with such a value, other than computing with it: "shape", "name", "identity", "key", "test",
    # "print", or the name of a method.
    inspections: list[Use] = field(default_factory=list)
    references: dict[ast.AST, tuple[File, Api]] = field(default_factory=dict)
    externals: dict[ast.AST, tuple[File, str]] = field(default_factory=dict)
    shims: dict[ast.stmt, tuple[File, list[ast.stmt]]] = field(default_factory=dict)  # and the block that stays
    foreign_calls: set[ast.AST] = field(default_factory=set)  # calls of something that the project does not define
    stand_ins: dict[ast.AST, ast.Name] = field(default_factory=dict)  # a name for what an expression reaches unnamed
    getters: dict[ast.AST, set[ast.AST]] = field(default_factory=dict)  # properties, and what sets their attribute
    conditionals: dict[ast.IfExp, ast.AST] = field(default_factory=dict)  # each with the function that holds it
    settings: dict[str, list[int]] = field(default_factory=dict)  # when an outside object, such as FLAGS, is set
    deletions: dict[tuple[Namespace, str], list[int]] = field(default_factory=dict)
    lazy_builds: dict[tuple[ast.If, Instance], LazyBuild] = field(default_factory=dict)
    default_graph_calls: dict[ast.Call, File] = field(default_factory=dict)  # of methods that are functions too
    lazy_effects: dict[ast.expr, File] = field(default_factory=dict)  # iterators that make effects as they go
    batchings: list[Batching] = field(default_factory=list)
    freezings: list[Freezing] = field(default_factory=list)
    learning_phases: list[Use] = field(default_factory=list)  # where Keras's is asked for, or a layer needs it
    usual_branches: set[ast.stmt] = field(default_factory=set)  # the first statements of those that constants choose
    layer_calls: dict[Node, tuple[Value | None, list[Node]]] = field(default_factory=dict)  # Keras's, with the inputs
    graphs_to_freeze: dict[ast.AST, File] = field(default_factory=dict)  # calls of `write_graph` that must stay
    for_general_form: dict[ast.AST, Problem] = field(default_factory=dict)  # what only that form can do
    called_back: set[ast.AST] = field(default_factory=set)  # functions that only TensorFlow calls
    unknown_members: set[tuple[ast.AST, str]] = field(default_factory=set)  # each with the function that asks for it
    overridden: set[ast.AST] = field(default_factory=set)  # calls under `gradient_override_map` that it affects
    fetched: dict[Value, Value] = field(default_factory=dict)  # what a run gave, and what it was asked for
    backward: dict[Node, list[Node]] = field(default_factory=dict)  # what only a custom gradient of each one needs
    counted: set[ast.AST] = field(default_factory=set)  # statements whose ranges a later pass must unroll
    visited: set[ast.AST] = field(default_factory=set)
    problems: list[Problem] = field(default_factory=list)
    clock: int = 0

    def seeded_calls(self) -> set[ast.AST]:
        return {call.node for call in self.api_calls if call.seeded}
