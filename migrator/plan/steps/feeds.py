"""Whether a step takes the same tensors at every run, and how a run can hand them over."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from dataclasses import replace

from migrator.analyse.sources import argument, dotted_parts, walk
from migrator.analyse.trace import Execution, Run
from migrator.analyse.values import (
    Choice,
    Class,
    Const,
    Host,
    Map,
    Node,
    Scope,
    Seq,
    Value,
    leaves,
    nodes_in,
    options,
    stands_for_many,
)
from migrator.dataflow.effects import GROUPS
from migrator.dataflow.facts import Facts
from migrator.dataflow.stages import Dataflow
from migrator.dataflow.syntax import has_call
from migrator.plan.data.changes import Argument, FedInputs
from migrator.plan.data.values import NONE, Ref
from migrator.plan.steps.fetches import Fetches
from migrator.plan.steps.graph import Key, StepGraph, StepInput
from migrator.plan.steps.runs import StepCall

DENSE = "tf.placeholder"
_DEFAULT = "tf.placeholder_with_default"
# A signature converts to these whatever a feed did.
_LENIENT = ("float", "float16", "float32", "float64", "double", "half", "string", "complex64", "complex128")
# For these it rejects Python numbers of another kind, which a feed converted. Each with the kind that passes.
_STRICT = {"bool": bool} | dict.fromkeys(("int8", "int16", "int32", "int64", "uint8", "uint16"), int)


def takes_only_tensors(step: StepGraph, fetches: Fetches, flow: Dataflow) -> bool:
    """Whether a plain `tf.function` can take its arguments and give its results."""
    if step.host_parameters or step.selector or not all(given.description for given in step.inputs.values()):
        return False
    runs = [subgraph.its_run for subgraph in step.subgraphs]
    if any(run.fed_variables or run.form == "scipy" for run in runs):
        return False
    returned = (value for part in fetches.parts if part.how == "value" for value in part.values)
    is_nest = all(_is_nest(value) for given in step.inputs.values() for value in given.values)
    return is_nest and not any(_may_be_update(node, flow) for node in nodes_in(*returned))


def _is_nest(value: Value) -> bool:
    """Of tensors and constants, in containers that TensorFlow can flatten."""
    if isinstance(value, Seq):
        return value.kind != "set" and all(map(_is_nest, value.items))
    if isinstance(value, Map):
        are_named = all(isinstance(getattr(entry.key, "value", None), str) for entry in value.entries)
        return are_named and all(_is_nest(entry.value) for entry in value.entries)
    if isinstance(value, Choice):
        return all(map(_is_nest, value.options))
    return isinstance(value, Const) or (isinstance(value, Node) and value.kind != "variable")


def has_fixed_inputs(step: StepGraph) -> bool:
    """Whether each run gives it a tensor for each input."""
    if any(step.is_fed(key) and not step.is_surely_fed(key) for key in step.inputs):
        return False
    runs = _own_runs(step)
    for given in step.inputs.values():
        if not all(map(_is_fixed_nest, given.values)):
            return False
        for node in (node for node in nodes_in(*given.values) if not _has_default(node)):
            wanting = (run for at, run in enumerate(runs) if node in run.fed or _is_taken(node, given, at, runs))
            if not all(node in run.surely_fed for run in wanting):
                return False
    return True


def _own_runs(step: StepGraph) -> list[Run]:
    """Without those of other calls that share the step, whose inputs it does not list."""
    return [subgraph.its_run for subgraph in step.subgraphs if subgraph.its_run.node is step.run.node]


def _is_taken(node: Node, given: StepInput, at: int, runs: list[Run]) -> bool:
    """An input has one value for each subgraph, or one for all."""
    return len(given.values) != len(runs) or node in leaves(given.values[at])


def _is_fixed_nest(value: Value) -> bool:
    if isinstance(value, Seq):
        return value.exact and all(map(_is_fixed_nest, value.items))
    if isinstance(value, Map):
        return value.exact and all(_is_fixed_nest(entry.value) for entry in value.entries)
    return isinstance(value, Node) and not stands_for_many(value) and "optional" not in value.traits


def _has_default(node: Node) -> bool:
    return node.kind == "input" and node.op == _DEFAULT and not node.inputs


def _may_be_update(node: Node, flow: Dataflow) -> bool:
    """A postponed effect is an object, which a `tf.function` cannot return."""
    is_postponed = node.site in flow.schedule.postponed or "postpones" in node.traits or node.op == "collection"
    # A group that is kept as a value is such an object even if its members have acted.
    is_postponed = is_postponed or flow.schedule.is_postponed(node) or node.op in GROUPS
    return (node.kind != "variable" and is_postponed) or (
        node.op == "part" and any(_may_be_update(whole, flow) for whole in node.inputs[:1])
    )


def arguments_for(
    call: StepCall, parameters: tuple[str, ...], old: tuple[Argument, ...], facts: Facts
) -> tuple[tuple[Argument, ...], set[Key]] | None:
    """The arguments of a step with a signature, and the inputs whose descriptions they mention. None if none fit."""
    step, run = call.own, call.own.run
    keys, at_run = dict(zip(parameters, step.inputs, strict=True)), {key: _at_run(step, key) for key in step.inputs}
    if call.feed is None:
        described = tuple(filter(None, at_run.values()))
        if not run.feed or not described or len(described) < len(at_run):
            return None
        return (Argument(None, FedInputs(described, run.feed)),), set(at_run)
    arguments, mentioned = [], set()
    given = {one.keyword or parameters[at]: one for at, one in enumerate(old)}
    for name in {**given, **keys}:
        key, one = keys[name], given.get(name)
        (node, *_), description = step.inputs[key].values, at_run[key]
        dtype = _dtype(node)
        if one and isinstance(one.value, ast.expr) and (dtype in _LENIENT or _fits(one.value, dtype, run, facts)):
            arguments.append(one)
        elif one and dtype in _STRICT:
            arguments.append(Argument(one.keyword, one.value, as_array="bool_" if dtype == "bool" else dtype))
        elif not one and isinstance(default := _default(node), ast.Constant):
            arguments.append(Argument(name, default))
        elif description and (one or isinstance(node, Node) and _has_default(node)):
            mentioned.add(key)
            arguments.append(replace(one, like=description) if one else Argument(name, description.then("default")))
        else:
            return None
    return tuple(arguments), mentioned


def converted_arguments(
    call: StepCall, parameters: tuple[str, ...], old: tuple[Argument, ...]
) -> tuple[Argument, ...] | None:
    """The same for a step without a signature. Each input is None if it has no value, and converts it otherwise."""
    step, run = call.own, call.own.run
    at_run = {name: _at_run(step, key) for name, key in zip(parameters, step.inputs, strict=True)}
    inputs = dict(zip(parameters, step.inputs.values(), strict=True))
    if call.feed is None:
        described = tuple(one for name, one in at_run.items() if one and _always_exists(inputs[name], step))
        is_whole = described and len(described) == len(at_run)
        return (Argument(None, FedInputs(described, run.feed)),) if run.feed and is_whole else None
    given = {one.keyword or parameters[at]: one for at, one in enumerate(old)}
    arguments = []
    for name in {**given, **at_run}:
        description, values = at_run[name], [option for value in inputs[name].values for option in options(value)]
        if name not in given and all(map(_is_none_unless_fed, values)):
            arguments.append(Argument(name, NONE))
        elif description and (name in given or _always_exists(inputs[name], step)):
            arguments.append(replace(given.get(name, Argument(name, NONE)), like=description))
        else:
            return None
    return tuple(arguments)


def _is_none_unless_fed(value: Value) -> bool:
    is_bare = isinstance(value, Node) and value.op != _DEFAULT and not value.traits & {"nest", "many"}
    return is_bare or (isinstance(value, Const) and value.value is None)


def _always_exists(given: StepInput, step: StepGraph) -> bool:
    """A model may make an input only for some of its options."""
    around = {outer for subgraph in step.subgraphs for outer in subgraph.its_run.execution.chain()}
    chains = (outer for made in given.read.definitions for outer in made.execution.chain())
    is_sure = not any(outer.undecided and outer not in around for outer in chains)
    return is_sure and len(given.values) >= len(_own_runs(step))


def _default(node: Value) -> ast.expr | None:
    if isinstance(node, Node) and node.op == _DEFAULT and isinstance(node.site, ast.Call):
        return argument(node.site, 0, "input")
    return None


def _dtype(node: Value) -> str:
    """Of a dense placeholder, where its call spells that out."""
    if isinstance(default := _default(node), ast.Constant):
        return {float: "float32", int: "int32", bool: "bool"}.get(type(default.value), "")
    if not isinstance(node, Node) or node.op != DENSE or not isinstance(node.site, ast.Call):
        return ""
    match argument(node.site, 0, "dtype"):
        case ast.Constant(str(name)):
            return name
        case ast.Attribute(attr=name) as whole if len(dotted_parts(whole)) > 1:
            return name
    return ""


def _fits(given: ast.expr, dtype: str, run: Run, facts: Facts) -> bool:
    """Whether it surely holds numbers of the right kind, or is an array."""
    if dtype not in _STRICT:
        return False
    if all(isinstance(part, ast.Constant | ast.List | ast.Tuple) for part in walk(given)):
        return all(type(part.value) is _STRICT[dtype] for part in walk(given) if isinstance(part, ast.Constant))
    executions = facts.executions[run.file.statement_of(given)]
    reads = [read for one in executions for read in facts.between(facts.trace.reads, one) if read.node is given]
    values = [value for read in reads for value in options(read.value)]
    return bool(values) and all(
        type(value.value) is _STRICT[dtype]
        if isinstance(value, Const)
        else isinstance(value, Host) and not value.whole and value.origin.startswith("numpy.")
        for value in values
    )


def _at_run(step: StepGraph, key: Key) -> Ref | None:
    """How the place of the run can name the description of an input."""
    description, receiver = step.inputs[key].description, step.receiver
    if description and description.root == "self":
        is_plain = not isinstance(receiver.root, ast.AST) or not has_call(receiver.root)
        return receiver.then(*description.path) if is_plain else None
    runs = [subgraph.its_run.execution for subgraph in step.subgraphs]
    return description if description and all(is_visible_at(description, step, run) for run in runs) else None


def is_visible_at(description: Ref, step: StepGraph, where: Execution) -> bool:
    """Whether its first name means the same there as in the step's class."""
    name = description.first_name
    inner = (node for part in walk(where.node) if isinstance(part, ast.comprehension) for node in walk(part.target))
    if where.file is not step.cls.file or any(getattr(node, "id", "") == name for node in inner):
        return False
    here, there = (next(_binders(name, scope), None) for scope in (where.frame.scope, step.cls.scope))
    return here is there


def _binders(name: str, scope: Scope | None) -> Iterator[ast.AST | None]:
    while scope:
        if name in scope.names and not isinstance(scope, Class):
            yield scope.frame.node if scope.frame else None
        scope = scope.outer
