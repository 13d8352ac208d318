"""What TensorFlow 1's variables and ops did besides computing."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from migrator.analyse.trace import Problem
from migrator.analyse.values import Node, Special, Value, leaves, nodes_in, upstream
from migrator.dataflow.facts import Facts
from migrator.dataflow.obstacles import place_of, problem_at
from migrator.dataflow.stages import Dataflow
from migrator.findings import Code

_VIEWS = ("tf.identity", "tf.stop_gradient", "tf.reshape", "tf.convert_to_tensor", "read_value", "value")
_HIDING = ("DropoutWrapper", "ResidualWrapper", "DeviceWrapper")
_MAY_MAKE_NO_OP = ("tf.cast", "tf.convert_to_tensor", "tf.to_")


def shared_memory(flow: Dataflow) -> Iterator[Problem]:
    """A view of a variable that is taken before an assignment, and used after it."""
    views = [node for node in flow.facts.trace.nodes if node.op in _VIEWS and _is_view(node)]
    for subgraph in flow.subgraphs if views else ():
        for view in (view for view in views if view in subgraph.nodes):
            for write in (node for node in subgraph.nodes if view.inputs[0] in node.writes and "valued" in node.traits):
                before = upstream([write])
                users = (user for user in flow.facts.consumers[view] if user in subgraph.nodes and user not in before)
                if view in before and (view in subgraph.its_run.nodes or any(users)):
                    cause = "in TensorFlow 1 this shared its variable's memory, so it showed the assignment"
                    yield problem_at(view, f"{cause} at {place_of(write)}; now it keeps the earlier value", Code.ODD_OP)


def _is_view(node: Node) -> bool:
    return [one.kind for one in node.inputs] == ["variable"] and "use_resource" not in node.execution.file.text


def compared_types(facts: Facts) -> Iterator[Problem]:
    for found in facts.trace.inspections:
        if getattr(found.node, "attr", "") == "dtype" and getattr(found.value, "kind", "") == "variable":
            test = found.file.parents[found.node]
            sides = [test.left, *test.comparators] if isinstance(test, ast.Compare) else []
            if sides and not any(word in ast.unparse(test) for word in ("_ref", "is None", "is not None")):
                cause = "in TensorFlow 1 a variable's dtype was a reference type, which equals no plain one"
                yield found.problem(Code.ODD_OP, f"{cause}; now it is the plain type, so check what this selects")


def weights_behind_wrapper(facts: Facts) -> Iterator[Problem]:
    for use in facts.trace.uses:
        name = getattr(use.file.parents.get(use.node), "attr", "")
        if name.endswith(("weights", "variables")) and _has_wrapper(use.value):
            cause = "TensorFlow 1.15 did not list the variables of a cell within a wrapper"
            yield use.problem(Code.ODD_OP, f"{cause}; now they are listed, so check what this selects")


def _has_wrapper(cell: Value) -> bool:
    if not isinstance(cell, Special) or cell.kind != "cell":
        return False
    return (cell.row is not None and cell.row.name.endswith(_HIDING)) or any(map(_has_wrapper, leaves(*cell.held)))


def dependencies_without_op(flow: Dataflow) -> Iterator[Problem]:
    facts = flow.facts
    for block in (block for blocks in flow.schedule.blocks.values() for block in blocks if block.execution):
        assert block.execution
        made = [node for node in facts.between(facts.trace.nodes, block.execution) if node.time > block.time]
        acts = any(node.kind == "effect" for node in upstream(nodes_in(*block.held)))
        if acts and made and all(node.op.startswith(_MAY_MAKE_NO_OP) for node in made):
            cause = "if the tensor has this type already, TensorFlow 1 made no op here, and never ran the dependencies"
            yield problem_at(made[0], f"{cause}; now they run", Code.ODD_OP)
