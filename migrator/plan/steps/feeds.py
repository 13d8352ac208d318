"""Whether a step takes the same tensors at every run, and how a run can hand them over."""

from __future__ import annotations

import ast
from dataclasses import replace
from functools import cache

from migrator.analyse.graph_names import GraphNames
from migrator.analyse.sources import argument, dotted_parts, walk
from migrator.analyse.trace import Run
from migrator.analyse.values import (
    Choice,
    Const,
    Host,
    Map,
    Node,
    Seq,
    Value,
    is_none,
    leaves,
    nodes_in,
    options,
    stands_for_many,
)
from migrator.dataflow.facts import Facts
from migrator.dataflow.obstacles import refuse
from migrator.dataflow.syntax import has_call
from migrator.findings import Code
from migrator.plan.data.changes import Argument, FedInputs
from migrator.plan.data.values import NONE, Container, Ref
from migrator.plan.steps.graph import Key, StepGraph, StepInput
from migrator.plan.steps.inputs import VARYING_INPUTS, exists_at, is_visible_at, local_names
from migrator.plan.steps.runs import StepCall

DENSE = "tf.placeholder"
_DEFAULT = "tf.placeholder_with_default"
# A signature converts to these whatever a feed did.
_LENIENT = ("float", "float16", "float32", "float64", "double", "half", "string", "complex64", "complex128")
# For these it rejects Python numbers of another kind, which a feed converted. Each with the kind that passes.
_STRICT = {"bool": bool} | dict.fromkeys(("int8", "int16", "int32", "int64", "uint8", "uint16"), int)


def check_arguments(step: StepGraph) -> None:
    """A plain `tf.function` must be able to take them."""
    for run in (subgraph.its_run for subgraph in step.subgraphs if subgraph.its_run.fed_variables):
        refuse(run, "this feeds a variable; assign it before the run, or use a placeholder", Code.UNKNOWN_FEED)
    for given in (given for given in step.inputs.values() if not all(map(_is_nest, given.values))):
        advice = "keep the placeholders in a list or dict of their own"
        refuse(given.read, f"`{given.read.name}` holds both placeholders and other objects; {advice}")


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
    """Whether each run gives it a tensor for each input, and nothing else."""
    if step.host_parameters or not all(given.description for given in step.inputs.values()):
        return False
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


def arguments_for(
    call: StepCall, parameters: tuple[str, ...], old: tuple[Argument, ...], facts: Facts
) -> tuple[tuple[Argument, ...], set[Key]] | None:
    """The arguments of a step with a signature, and the inputs whose descriptions they mention. None if none fit."""
    step, run = call.own, call.own.run
    if run.form == "freeze":
        return _frozen_inputs(step, facts), set()
    keys, at_run = (
        dict(zip(parameters, step.inputs, strict=True)),
        {key: _at_run(step, key, facts) for key in step.inputs},
    )
    if call.feed is None:
        described = tuple(filter(None, at_run.values()))
        if len(described) < len(at_run):
            return None
        return _from_feed(described, run), set(at_run)
    arguments, mentioned = [], set()
    given = {one.keyword or parameters[at]: one for at, one in enumerate(old)}
    for name in {**given, **keys}:
        key, one = keys[name], given.get(name)
        (node, *_), description = step.inputs[key].values, at_run[key]
        dtype = _dtype(node)
        if one and dtype in ("float32", "float64") and _may_get_matrix(node, facts):
            arguments.append(Argument(one.keyword, one.value, as_array=dtype))
        elif one and isinstance(one.value, ast.expr) and (dtype in _LENIENT or _fits(one.value, dtype, run, facts)):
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
    call: StepCall, parameters: tuple[str, ...], old: tuple[Argument, ...], facts: Facts
) -> tuple[Argument, ...]:
    """The same for a step without a signature. Each input is None if it has no value, and converts it otherwise."""
    step, run, size = call.own, call.own.run, len(call.feed or ())
    if run.form == "freeze":
        return _frozen_inputs(step, facts)
    keys = dict(zip(parameters, step.inputs, strict=False))

    def description(key: Key, is_fed: bool) -> Ref:
        given, found = step.inputs[key], _at_run(step, key, facts)
        if found is None:
            refuse(run, f"this run has no name for the input `{given.name}`; pass it to this function")
        if not is_fed and not _always_exists(given, step, facts):
            refuse(run, f"some inputs of this run {VARYING_INPUTS}")
        return found

    if call.feed is None:
        return *_from_feed(tuple(description(key, False) for key in step.inputs), run), *old
    fed = {one.keyword or parameters[at]: one for at, one in enumerate(old[:size])}
    arguments = []
    for name in {**fed, **keys}:
        values = [option for value in step.inputs[keys[name]].values for option in options(value)]
        if name not in fed and all(map(_is_none_unless_fed, values)):
            arguments.append(Argument(name, NONE))
        else:
            arguments.append(replace(fed.get(name, Argument(name, NONE)), like=description(keys[name], name in fed)))
    return *arguments, *old[size:]


def _frozen_inputs(step: StepGraph, facts: Facts) -> tuple[Argument, ...]:
    """The arguments of `freeze_step`: each input's description under its TF1 name, and the names of the outputs."""
    described, names_in = {}, cache(lambda graph: GraphNames(graph, facts.trace))
    for key, given in step.inputs.items():
        values = [one for value in given.values for one in options(value) if not is_none(one)]
        names = {names_in(one.graph).of(one) if isinstance(one, Node) and one.op == DENSE else None for one in values}
        if len(names) != 1 or not (name := names.pop()) or not (description := _at_run(step, key, facts)):
            refuse(step.run, f"cannot tell what the frozen graph must call its input `{given.name}`")
        described[name] = description
    assert isinstance(step.run.node, ast.Call)
    inputs = Container("dict", tuple(described.values()), tuple(described))
    return Argument(None, inputs), Argument(None, step.run.node.args[2])


def _from_feed(inputs: tuple[Ref, ...], run: Run) -> tuple[Argument, ...]:
    """A feed that the step takes nothing from is evaluated only if that may have an effect."""
    assert run.feed
    return (Argument(None, FedInputs(inputs, run.feed)),) if inputs or has_call(run.feed) else ()


def _is_none_unless_fed(value: Value) -> bool:
    is_bare = isinstance(value, Node) and value.op != _DEFAULT and not value.traits & {"nest", "many"}
    return is_bare or (isinstance(value, Const) and value.value is None)


def _always_exists(given: StepInput, step: StepGraph, facts: Facts) -> bool:
    """A model may make an input only for some of its options."""
    runs, nodes = _own_runs(step), set(nodes_in(*given.values))
    if len(given.values) < len(runs):
        return False
    is_fed = all(not nodes.isdisjoint(run.surely_fed) for run in runs)
    return is_fed or exists_at(given, [run.execution for run in runs], facts)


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


def _may_get_matrix(node: Value, facts: Facts) -> bool:
    """SciPy's `todense` gives an `np.matrix`. If that has been given a third axis, a signature drops it again."""
    shape = argument(node.site, 1, "shape") if isinstance(node, Node) and isinstance(node.site, ast.Call) else None
    has_three_axes = isinstance(shape, ast.List | ast.Tuple) and len(shape.elts) == 3
    return has_three_axes and any(".todense(" in file.text for file in {frame.file for frame in facts.trace.frames})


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


def _at_run(step: StepGraph, key: Key, facts: Facts) -> Ref | None:
    """How the place of the run can name the description of an input."""
    given, receiver, runs = step.inputs[key], step.receiver, _own_runs(step)
    if (description := given.description) is None:
        return given.at_run
    if description.root == "self":
        if not (isinstance(receiver.root, ast.AST) and has_call(receiver.root)):
            return receiver.then(*description.path)
    elif all(is_visible_at(description, step, run.execution) for run in runs):
        return description
    values = given.values if len(set(given.values)) > 1 else given.values[:1] * len(runs)
    if len(values) != len(runs) or any(map(stands_for_many, values)):
        return None
    names = set.intersection(*(local_names(value, run, facts) for value, run in zip(values, runs, strict=True)))
    return Ref(min(names)) if names else None
