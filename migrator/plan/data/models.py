"""Models, their methods, and the lines of those."""

from __future__ import annotations

import ast
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Literal

from migrator.plan.data.values import Ref, Value


@dataclass(frozen=True)
class Move:
    """A statement of the source, with its comments. It leaves its old place."""

    statement: ast.stmt
    only_if: str = ""  # the attribute that says whether the program came by its old place
    returned: bool = False  # the method returns its value, instead of assigning it


@dataclass(frozen=True)
class Unset:
    """Binds to None the locals that the next statement sets only under a condition."""

    names: tuple[str, ...]


@dataclass(frozen=True)
class Assign:
    target: Ref
    value: Value
    snapshot: Literal["", "list", "copy", "deepcopy"] = ""  # how to keep a value that changes later
    instead_of: ast.stmt | None = None  # a statement that goes, and whose comments this line takes


@dataclass(frozen=True)
class CallMethod:
    """None stands for an argument that the caller lacks, or a result that it ignores."""

    model: Ref
    method: str
    arguments: tuple[str | None, ...]
    results: tuple[str | None, ...]
    returned: bool = False


@dataclass(frozen=True)
class DefaultIfUnfed:
    name: str
    default: str


@dataclass(frozen=True)
class Evaluate:
    """An expression of the source, for what it does."""

    expression: ast.expr


@dataclass(frozen=True)
class RunUpdates:
    """Makes postponed effects act."""

    updates: tuple[Value, ...]


@dataclass(frozen=True)
class RunInitializer:
    initializer: ast.expr
    feed: ast.expr | None


@dataclass(frozen=True)
class Tape:
    body: tuple[Line, ...]
    is_plain: bool  # a `tf.GradientTape` that is passed on; otherwise one that the support module finds
    watched: tuple[str, ...] = ()


@dataclass(frozen=True)
class Build:
    """Traces a method without running it, so that its variables exist. `results` get descriptions of its tensors."""

    model: Ref
    method: str
    inputs: tuple[Ref, ...] = ()
    results: tuple[Ref, ...] = ()
    is_for_host: bool = False  # the author's code reads some of the results, and not only further builds


@dataclass(frozen=True)
class SetSignature:
    """Makes a step a `tf.function`, once the descriptions of its inputs exist."""

    model: Ref
    step: Step


@dataclass(frozen=True)
class Reset:
    """Forgets the variables, as a new graph did, or one of the things that a new session started afresh."""

    what: Literal["graph", "initialization", "draws", "iterators"]


@dataclass(frozen=True)
class Return:
    values: tuple[Value, ...]
    settles: bool = False  # postponed effects among them run first


Line = (
    Move | Unset | Assign | CallMethod | DefaultIfUnfed | Evaluate | RunUpdates | RunInitializer | Tape | Build | Reset
) | (Return | SetSignature)


def all_lines(lines: tuple[Line, ...]) -> Iterator[Line]:
    for line in lines:
        yield line
        if isinstance(line, Tape):
            yield from all_lines(line.body)


@dataclass(frozen=True)
class Method:
    name: str
    parameters: tuple[str, ...]
    body: tuple[Line, ...]
    mentions: Mapping[ast.AST, Value] = field(hash=False)  # what these expressions of the source become inside it
    creates_variables: bool = False


# A `tf.TensorSpec`, the support module's `Input`, or whatever nest of those.
InputForm = Literal["spec", "input", "nest"]
# Where a step's signature is. An `open` step's inputs vary, so its callers convert them. One that is only built, or is
# not traced, has none.
SignaturePlace = Literal["decorator", "attribute", "open", "none"]


@dataclass(frozen=True)
class Input:
    """A tensor that a step takes."""

    description: Ref | None  # of its type and shape; None if the call passes that
    form: InputForm = "input"


@dataclass(frozen=True)
class Step(Method):
    """A method that host code calls or builds. Its first parameters are its inputs."""

    inputs: tuple[Input, ...] = ()
    runs: tuple[ast.AST, ...] = ()  # the calls that it replaces
    trains: bool = False
    is_traced: bool = False
    signature: SignaturePlace = "none"
    defined_as: str = ""  # the name of its method, where an attribute has its own name
    skips: tuple[str, ...] = ()  # the effects that its code builds and its runs do not ask for
    has_own_stream: bool = False  # of random numbers


@dataclass(frozen=True)
class State:
    """Something with variables that a model's code makes."""

    kind: Literal["variable", "layer", "optimizer"]
    name: str  # the author's name for it, or else that of the function which makes it
    site: ast.AST


@dataclass(frozen=True)
class Model:
    name: str
    node: ast.stmt  # the author's class, or the statement in whose place a new class goes
    instance: str  # the name of a new class's one instance; empty for the author's class
    state: tuple[State, ...]
    flags: tuple[str, ...]
    setup: tuple[Line, ...]  # of a new class's `__init__`
    methods: tuple[Method, ...]
    needs_support_base: bool = True
    is_global: bool = False  # a function makes the instance, and others use it

    @property
    def steps(self) -> tuple[Step, ...]:
        return tuple(method for method in self.methods if isinstance(method, Step) and method.runs)


def moved_by(models: Iterable[Model]) -> set[ast.AST]:
    bodies = (body for model in models for body in (model.setup, *(method.body for method in model.methods)))
    return {line.statement for body in bodies for line in all_lines(body) if isinstance(line, Move)}
