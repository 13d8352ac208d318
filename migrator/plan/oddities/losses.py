"""Parts of a loss that a training run skipped: TensorFlow 1 evaluated only what the gradient read."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from migrator.analyse.trace import Problem, Run
from migrator.analyse.values import COLLECTIONS, Node, upstream
from migrator.dataflow.effects import acts
from migrator.dataflow.facts import Facts
from migrator.dataflow.obstacles import place_of, problem_at
from migrator.dataflow.subgraphs import must_be_fed
from migrator.findings import Code

_GRADIENTS = ("minimize", "compute_gradients", "tf.gradients")
_SUMS = (
    *("tf.identity", "tf.add", "tf.add_n", "tf.subtract", *COLLECTIONS),
    *("tf.losses.get_losses", "tf.losses.get_total_loss"),
    "tf.python.ops.control_flow_ops.with_dependencies",
)


def skipped_terms(facts: Facts) -> Iterator[Problem]:
    for run in facts.distinct_runs:
        everything = upstream(run.nodes, run.fed)
        if not any(node.op in _GRADIENTS for node in everything):
            continue
        fed_sites = {node.site for node in run.fed}
        noticed = {node for node in everything if node.site not in fed_sites and (acts(node) or must_be_fed(node))}
        for node in sorted(noticed - _evaluated(run, everything), key=lambda node: node.time):
            cause = f"the run at {place_of(run)} skipped this, as it only took the gradient of the loss"
            now = "now it needs a value" if node.kind == "input" else "now it acts each time"
            yield problem_at(node, f"{cause}; {now}, unless you take it out of that loss", Code.ODD_RUN)


def _evaluated(run: Run, everything: set[Node]) -> set[Node]:
    gradients = {node for node in everything if node.op in _GRADIENTS}
    read = [node for gradient in gradients for node in _read_by(gradient)]
    return upstream([*run.nodes, *read], {*run.fed, *gradients})


def _read_by(gradient: Node) -> Iterator[Node]:
    """The gradient of a sum goes on into the terms that hold its variables, and reads nothing of the sum itself."""
    varying = _varying(gradient)
    yield from (node for node in gradient.inputs if node not in varying)
    pending = varying.intersection(gradient.inputs)
    while pending:
        varying.remove(node := pending.pop())
        if _is_sum(node):
            pending.update(varying.intersection(node.inputs))
        else:
            yield node


def _varying(gradient: Node) -> set[Node]:
    """The tensors that depend on what the gradient is taken with respect to."""
    nodes = sorted(upstream(gradient.inputs), key=lambda node: node.time)
    trainable = (node for node in nodes if node.kind == "variable" and "untrainable" not in node.traits)
    found = set(gradient.sources or trainable)
    for node in nodes:
        if node.kind == "tensor" and node.op != "tf.stop_gradient" and not found.isdisjoint(node.inputs):
            found.add(node)
    return found


def _is_sum(node: Node) -> bool:
    """A constant factor may stand before it."""
    if node.op == "operator" and isinstance(node.site, ast.BinOp | ast.AugAssign | ast.UnaryOp):
        is_scaled = isinstance(node.site.op, ast.Mult) and sum(one.kind != "effect" for one in node.inputs) == 1
        return is_scaled or isinstance(node.site.op, ast.Add | ast.Sub | ast.USub)
    return node.op in _SUMS
