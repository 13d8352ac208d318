"""Changes to code in place. Each is about one node of the source.

A target is a dotted name as the API table spells it, such as `tf.math.log` or `support.dropout`.
"""

from __future__ import annotations

import ast
from dataclasses import dataclass
from typing import Literal

from migrator.plan.data.models import Line
from migrator.plan.data.values import Ref, Value


@dataclass(frozen=True)
class Change:
    node: ast.AST


class Replacement(Change):
    """Something else takes the node's place. A node has at most one."""


class Wrapping(Change):
    """Something goes around the node, or around what replaces it."""


# Those that every pass can make.


class Remove(Change):
    """A statement, or an entry of a list with commas. Comments stay. A `with` that loses all items leaves its body."""


@dataclass(frozen=True)
class Insert(Change):
    lines: tuple[Line, ...]
    after: bool = False


@dataclass(frozen=True)
class Expand(Replacement):
    """A statement becomes these lines."""

    lines: tuple[Line, ...]


@dataclass(frozen=True)
class Substitute(Replacement):
    value: Value


@dataclass(frozen=True)
class Rename(Replacement):
    target: str


@dataclass(frozen=True)
class CallInstead(Replacement):
    target: str
    arguments: tuple[Value, ...] = ()


class DoNothing(Replacement):
    """A function that has no work left."""


@dataclass(frozen=True)
class RenameImport(Replacement):
    name: str
    alias: str | None


@dataclass(frozen=True)
class Record(Wrapping):
    """Only the first trace evaluates it. `frozen` is for host values, and `once` for what makes tensors or objects.

    In the general form, `built` makes a builder of it.
    """

    how: Literal["frozen", "once", "built"]
    as_list: bool = False


# Models and methods.


@dataclass(frozen=True)
class DefineModel(Change):
    """A new class and its one instance go before this statement."""

    name: str


class MakeModule(Change):
    """The author's class gets `Module` as a base."""


class MakePlainModule(Change):
    """The author's class gets `tf.Module` as a base."""


class InitializeBase(Change):
    """This `__init__` starts by calling its base's."""


@dataclass(frozen=True)
class AddParameters(Change):
    names: tuple[str, ...]
    optional: bool


@dataclass(frozen=True)
class PassTensor(Change):
    """A call of a helper passes a tensor that the helper read from outside."""

    parameter: str
    tensor: ast.Name


@dataclass(frozen=True)
class BindTensors(Wrapping):
    """The same, for a helper that a library calls back."""

    tensors: tuple[tuple[str, ast.Name], ...]


@dataclass(frozen=True)
class InitializeIterator(Replacement):
    dataset: ast.Name | None


# Sessions and runs.


@dataclass(frozen=True)
class DescribeInput(Replacement):
    """A placeholder becomes a `tf.TensorSpec`."""

    dtype: ast.expr
    shape: ast.expr | None
    name: ast.expr | None


@dataclass(frozen=True)
class FedInputs:
    """Several arguments: what a feed holds for each of these inputs."""

    inputs: tuple[Ref, ...]
    feed: ast.expr


@dataclass(frozen=True)
class Argument:
    keyword: str | None
    value: Value | FedInputs
    as_bool: bool = False
    as_array: str = ""  # of this NumPy type
    like: Ref | None = None  # converted as a feed of this input was


@dataclass(frozen=True)
class CallStep(Replacement):
    model: Ref
    step: str
    arguments: tuple[Argument, ...]
    form: str  # of the run: run, eval, global_step, scipy or freeze
    callbacks: tuple[Argument, ...] = ()  # of SciPy
    to_numpy: Literal["", "one", "each", "nested"] = ""  # how host code converts what the step gives


@dataclass(frozen=True)
class ReadValues(Replacement):
    """A run that computes nothing from inputs reads its fetches where it stands."""

    fetches: ast.expr
    how: Literal["one", "each", "unpacked", "nested", "int"]  # `nested` is whatever is not a list of tensors


@dataclass(frozen=True)
class KeepItems(Replacement):
    """A tuple or list keeps these positions. If that is one, it stands alone."""

    positions: tuple[int, ...]


class EnterNothing(Replacement):
    """An item of `with` still calls the function that made its session, and enters nothing."""


# Variables and scopes.


@dataclass(frozen=True)
class Call:
    """Of a target, or of a part of the source. Without arguments, it is only named."""

    callee: str | ast.expr
    arguments: tuple[Operand, ...] | None
    keywords: tuple[tuple[str, Operand], ...] = ()


Operand = Value | Call | int


@dataclass(frozen=True)
class Construct(Replacement):
    """A call that needed the store becomes one that makes a plain object."""

    call: Call


@dataclass(frozen=True)
class MakeLayer(Construct):
    """In the set-up, this call makes a layer for inputs of `width`. In a method, it applies that layer to `inputs`."""

    width: ast.expr
    inputs: ast.expr


@dataclass(frozen=True)
class NameVariable(Change):
    """A `tf.Variable` gets the name that TensorFlow 1 made up for it."""

    name: str


@dataclass(frozen=True)
class BuildOptimizer(Wrapping):
    """A new optimizer makes its state for these variables."""

    variables: Value


@dataclass(frozen=True)
class Defer(Wrapping):
    """An initial value becomes a function, which is called when the variable needs a value."""

    is_redrawn: bool = False


class FirstTraceOnly(Wrapping):
    """A statement of host work in graph code."""


@dataclass(frozen=True)
class UpdateVariable(Replacement):
    method: str
    variable: ast.expr
    value: ast.expr
    indices: ast.expr | None = None
    is_postponed: bool = False


class RebindToResult(Replacement):
    """`v += 1` bound the name to a new tensor, which TensorFlow 2's variables reject."""


@dataclass(frozen=True)
class EnterGraph(Replacement):
    """`with tf.Session(graph=g):` also made `g` the default graph."""

    graph: ast.expr


# The order of effects.


@dataclass(frozen=True)
class Postpone(Wrapping):
    bound: tuple[ast.AST, ...]  # names that change before it acts
    copied: tuple[ast.AST, ...]  # those of them whose container is filled further


@dataclass(frozen=True)
class Apply(Wrapping):
    """A function is passed through the target before it is called."""

    target: str


class DeferCall(Wrapping):
    """A call that acts is only described, with its arguments as they are now."""


@dataclass(frozen=True)
class Skippable(Wrapping):
    label: str
    otherwise: Value | None = None  # what later code gets in place of a skipped expression


@dataclass(frozen=True)
class OwnRecord(Wrapping):
    """A statement that some steps pass over keeps what it makes apart from what its neighbours make."""

    label: str


@dataclass(frozen=True)
class Guard(Wrapping):
    """A statement runs only if its step has these tensors. Otherwise its targets become None."""

    tensors: tuple[ast.AST, ...]
    targets: tuple[ast.AST, ...]


class PassTape(Change):
    """An optimizer gets the step's tape."""


@dataclass(frozen=True)
class TakeStep(Replacement):
    """`minimize` becomes the `step` of an optimizer that knows its variables, with the step's tape."""

    loss: ast.expr
    global_step: ast.expr | None


class Watch(Wrapping):
    """A gradient is taken with respect to this tensor."""


# API names.


@dataclass(frozen=True)
class ChangeArguments(Change):
    """The templates are those of the API table."""

    keywords: tuple[tuple[ast.expr, str], ...]
    defaults: tuple[tuple[str, str], ...]


@dataclass(frozen=True)
class ConvertArgument(Wrapping):
    template: str


@dataclass(frozen=True)
class Convert(Wrapping):
    """A host value passes through a function."""

    target: str


@dataclass(frozen=True)
class MethodToFunction(Replacement):
    target: str


@dataclass(frozen=True)
class LabelTensor(Replacement):
    """A tensor's name that is only shown. An eager tensor has none."""

    tensor: ast.expr
    of_op: bool


class CompareIdentity(Replacement):
    """`==` between tensors."""


@dataclass(frozen=True)
class KeepBranch(Replacement):
    """A check of TensorFlow's version becomes the block that 1.15 took."""

    block: tuple[ast.stmt, ...]


@dataclass(frozen=True)
class Stub(Replacement):
    """A statement becomes a comment. The last of its block has a message, and is followed by a `raise`."""

    message: str
