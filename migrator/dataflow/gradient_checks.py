"""Refuses the runs whose gradients a tape would send along other paths than TensorFlow 1 did."""

from __future__ import annotations

from collections.abc import Set

from migrator.analyse.trace import Run
from migrator.analyse.values import Node, options, upstream
from migrator.dataflow.facts import Facts
from migrator.dataflow.forms import Forms
from migrator.dataflow.obstacles import refuse
from migrator.dataflow.subgraphs import Subgraph, offered_tensors
from migrator.findings import Code

_STILL_WITHOUT_GRADIENT = (".AdamOptimizer", ".AdagradOptimizer", ".GradientDescentOptimizer")
_NO_GRADIENT_PASSES = ("tf.stop_gradient", "tf.less", "tf.greater", "tf.equal")


def check_fed_tensors(run: Run, subgraph: Subgraph) -> None:
    """TensorFlow 1 sent gradients through a fed tensor into the variables above it. A step's argument has none."""
    fed = offered_tensors(run)
    for gradient in (node for node in subgraph.nodes if "gradient" in node.traits) if fed else ():
        tensors = fed & upstream([gradient])
        stops = [node for node in upstream(tensors) if node.op == "tf.stop_gradient"]
        variables = (node for node in upstream(tensors, stops) if node.kind == "variable")
        if any(not gradient.sources or variable in gradient.sources for variable in variables):
            advice = "wrap the tensor in `tf.stop_gradient`, or give the optimizer a `var_list` without them"
            refuse(run, f"this trains variables through a tensor that it also feeds; {advice}", Code.UNKNOWN_FEED)


def check_assigned_values(nodes: Set[Node], facts: Facts) -> None:
    """In TensorFlow 1 the result of an assignment had no gradient. Now it is a read of the variable, which has one."""
    valued = (node for node in nodes if "valued" in node.traits and "postpones" not in node.traits)
    assignments = {node for node in valued if any(map(_may_be_trained, node.writes))}
    stops = {node for node in nodes if node.kind == "effect" or node.op.startswith(_NO_GRADIENT_PASSES)}
    for gradient in (node for node in nodes if "gradient" in node.traits) if assignments else ():
        for user in sorted(upstream(gradient.inputs, stops) - stops, key=lambda node: node.time):
            for taken in assignments.intersection(user.inputs):
                is_operand = any(taken in options(use.value) for use in facts.between(facts.trace.uses, user.execution))
                if is_operand and (not gradient.sources or not set(taken.writes).isdisjoint(gradient.sources)):
                    advice = "wrap it in `tf.stop_gradient`, or make the variable with `trainable=False`"
                    refuse(user, f"this would train a variable through the result of its assignment; {advice}")


def _may_be_trained(variable: Node) -> bool:
    return "untrainable" not in variable.traits and "int" not in Forms().dtype(variable)


def check_rows_in_branches(nodes: Set[Node], facts: Facts) -> None:
    """A branch that TensorFlow 1 did not take gave all rows a zero gradient, and some optimizers then move them."""
    trained = {one for node in nodes if node.op in ("minimize", "apply_gradients") for one in node.writes}
    choices = [node for node in nodes if node.op in ("tf.cond", "tf.case")] if trained else []
    optimizers = (one.row.name for one in facts.trace.specials if one.kind == "optimizer" and one.row)
    if not choices or all(name.endswith(_STILL_WITHOUT_GRADIENT) for name in optimizers):
        return
    for node in sorted(nodes, key=lambda node: node.time):
        takes_rows = node.op.endswith(("embedding_lookup", "gather")) and node.inputs and node.inputs[0] in trained
        if takes_rows and any(choice.started < node.time < choice.time for choice in choices):
            refuse(node, "this takes rows of a trained variable inside a branch; look them up before the `cond`")
