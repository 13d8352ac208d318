"""What the program does with a tensor or another of TensorFlow's objects, where TensorFlow 2 does it otherwise."""

from __future__ import annotations

import ast
from collections.abc import Iterator, Set

from migrator.analyse.trace import Problem, Use
from migrator.analyse.values import Node, Special, Value, nodes_in, options
from migrator.api import lookup
from migrator.dataflow.facts import Facts
from migrator.dataflow.obstacles import refuse
from migrator.findings import Code
from migrator.plan.changes.api_names import EngineCall
from migrator.plan.changes.labels import is_only_a_key, is_only_shown
from migrator.plan.data import changes as change
from migrator.plan.data.changes import Change
from migrator.plan.data.values import NONE, Ref

_SUPPLIED = {
    "tf.placeholder": "Input",
    "tf.sparse_placeholder": "SparseInput",
    "tf.placeholder_with_default": "DefaultInput",
    "tf.gradients": "gradients",
    "tf.contrib.opt.ScipyOptimizerInterface": "scipy_problem",
    "tf.group": "group",
    "tf.no_op": "no_op",
    "tf.control_dependencies": "control_dependencies",
}
_BY_VALUE = "TensorFlow 2 compares their values; use `is`, or names as keys"


def supplied_calls(calls: list[EngineCall], vanished: Set[ast.AST], facts: Facts) -> Iterator[Change]:
    """Those that the support module has a counterpart for, unless the plan has found better."""
    for call in (call for call in calls if call.row.name in _SUPPLIED and call.node.func not in vanished):
        is_fixed = "default" in call.row.name and any(node.kind == "tensor" for node in facts.nodes_at[call.node])
        yield change.Rename(call.node.func, f"support.{'with_shape' if is_fixed else _SUPPLIED[call.row.name]}")


def change_members(facts: Facts) -> Iterator[Change | Problem]:
    fed = {node for run in facts.trace.runs if run.feed for node in run.fed}
    for found in facts.trace.inspections:
        node, how, in_step = found.node, found.how, facts.units.in_step(found.execution)
        tensors = [one for one in options(found.value) if isinstance(one, Node) and one.kind in ("tensor", "effect")]
        if isinstance(found.value, Special):
            yield from object_member(found, found.value, facts)
        elif (how == "name as key" or (how == "op" and tensors)) and isinstance(node, ast.Attribute):
            yield change.Substitute(node, node.value)
        elif how == "name" and tensors and not _has_own_name(found.value, tensors):
            yield _label(found, facts)
        elif how == "equality":  # Named variables, and the descriptions that host code gets, still compare by identity.
            is_constant = any(one.kind == "tensor" and not facts.is_traced(one) for one in nodes_in(found.value))
            yield from (
                [change.CompareIdentity(node)] if (is_constant or in_step) and isinstance(node, ast.Compare) else ()
            )
        elif how == "identity" and in_step and any(getattr(one, "kind", "") == "input" for one in options(found.value)):
            refuse(found, f"this tells placeholders apart by identity, and {_BY_VALUE}")
        elif how == "key" and in_step and not found.frame.speculative and getattr(found.value, "kind", "") == "input":
            refuse(found, "graph code uses a placeholder as a key; build the feed where the run is")
        elif how in ("identity", "key") and tensors and (in_step or not facts.is_traced(tensors[0])):
            if tensors[0] not in fed and not any(one.op == "part" for one in tensors):
                refuse(found, f"this tells tensors apart by identity, and {_BY_VALUE}")
        elif how == "set" and nodes_in(found.value) and not _is_tag(found, facts):
            refuse(found, "this sets an attribute on a tensor or variable; keep that value beside it instead")


def _is_tag(found: Use, facts: Facts) -> bool:
    """Whether it marks a variable with an attribute whose value nothing reads."""
    read = {getattr(node.site, "attr", None) for node in facts.trace.nodes if node.op == "part"}
    is_variable = all(node.kind == "variable" for node in nodes_in(found.value))
    return is_variable and getattr(found.node, "attr", None) not in {*read, None, "name", "trainable", "shape"}


def _has_own_name(value: Value, tensors: list[Node]) -> bool:
    """Whether it is an update op from a collection, or was picked from among variables."""
    if any(isinstance(option, Node) and option.kind == "variable" for option in options(value)):
        return any("selected" in tensor.traits for tensor in tensors)
    members = [member for tensor in tensors for member in tensor.inputs]
    is_collected = all(tensor.op == "collection" for tensor in tensors)
    return is_collected and all(member.kind == "effect" and "postpones" in member.traits for member in members)


def name_in_collection(found: Use) -> Change | None:
    """For `.name` or `.op.name` of a tensor whose name the support module keeps."""
    if not isinstance(found.node, ast.Attribute) or not all(map(_is_named_by_its_collection, options(found.value))):
        return None
    tensor, of_op = _named_tensor(found.node)
    return change.CallInstead(found.node, f"support.collected_{'op_' * of_op}name", (tensor,))


def names_in_collections(facts: Facts) -> list[Change]:
    names = (name_in_collection(found) for found in facts.trace.inspections if found.how == "name")
    return [one for one in names if one]


def _named_tensor(name: ast.Attribute) -> tuple[ast.expr, bool]:
    """With whether the name is that of its op."""
    owner = name.value
    return (owner.value, True) if isinstance(owner, ast.Attribute) and owner.attr == "op" else (owner, False)


def _label(found: Use, facts: Facts) -> Change:
    if isinstance(found.node, ast.Attribute) and is_only_a_key(found.node, found.file, facts):
        others = [
            other for other in facts.trace.inspections if other.how.startswith("name") and other.file is found.file
        ]
        keys = (
            one for one in others if isinstance(one.node, ast.Attribute) and is_only_a_key(one.node, one.file, facts)
        )
        if all(getattr(value, "kind", "") == "tensor" for one in keys for value in options(one.value)):
            return change.CallInstead(found.node, "support.tensor_key", (found.node.value,))
    if kept := name_in_collection(found):
        return kept
    if isinstance(found.node, ast.Attribute) and is_only_shown(found.node, found.file, facts, set()):
        return change.LabelTensor(found.node, *_named_tensor(found.node))
    message = "tensors have no stable names in TensorFlow 2; pass the name that this needs as a string"
    refuse(found, message, Code.GRAPH_API)


def _is_named_by_its_collection(value: Value) -> bool:
    """Whether it comes from a collection of summaries, weighted losses or the penalties of variables."""
    if isinstance(value, Node) and value.op == "part" and value.inputs:
        value = value.inputs[0]
    if not isinstance(value, Node) or not value.op.endswith(("collection", "get_losses", "regularization_losses")):
        return False
    return all(one.kind == "variable" or one.op.startswith(("tf.summary.", "tf.losses.")) for one in value.inputs)


def object_member(found: Use, special: Special, facts: Facts) -> Iterator[Change | Problem]:
    row = lookup(found.how.removeprefix("row ")) if found.how.startswith("row ") else None
    match special.kind, found.how, found.node:
        case "dimension", "value", ast.Attribute(owner):
            yield change.Substitute(found.node, owner)
        case "dimension", "value", ast.Call(args=[owner, _]):
            yield change.Substitute(found.node, owner)
        case "getter", _, ast.Call():
            yield change.Rename(found.node, "tf.compat.dimension_value")
        case "dimension", how, ast.Attribute(owner) if how.endswith("_with"):
            yield change.Convert(owner, "support.Size")
        case _, _, ast.Attribute(owner) if row:
            yield change.CallInstead(found.node, row.target, (owner,))
        case "iterator", "initializer", ast.Attribute():
            yield change.InitializeIterator(found.node, facts.trace.stand_ins.get(found.node))
        case "iterator", "make_initializer", ast.Call(func=ast.Attribute(owner) as method):
            yield change.Substitute(method, Ref(owner, ("initialize",)))
        case "graph", "gradient_override_map", ast.Call(args=[given]):
            yield change.CallInstead(found.node, "support.gradient_override_map", (given,))
        case "session", "list_devices", ast.Call():
            yield change.CallInstead(found.node, "tf.config.list_logical_devices")
        case "device", _, ast.Call():
            yield change.CallInstead(found.node, "tf.device", (NONE,))
            message = "TensorFlow 2 takes no function as a device, so it places these ops itself; see `tf.distribute`"
            yield found.problem(Code.DROPPED, message)
        case "config", "set", _:
            yield change.Remove(found.file.statement_of(found.node))
