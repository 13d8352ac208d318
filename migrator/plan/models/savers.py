"""Savers over plain variables. They must hold just what TensorFlow 1's held, for its files to restore."""

from __future__ import annotations

import ast

from migrator.analyse.sources import argument
from migrator.analyse.values import Choice, Node, Special, upstream
from migrator.api.rules.rule import names
from migrator.dataflow.syntax import has_spread, is_literal
from migrator.plan.data.changes import Call, Change, Construct, Operand
from migrator.plan.models.classes import ModelClasses
from migrator.plan.models.holdings import Holdings
from migrator.plan.models.layers import LAYERS
from migrator.plan.models.names import Names
from migrator.plan.models.trained import KnownOptimizers, is_sure
from migrator.plan.models.widths import ELEMENTWISE
from migrator.plan.replay.recording import has_slots

_OPTIONS = ("reshape", "max_to_keep", "keep_checkpoint_every_n_hours", "pad_step_number", "save_relative_paths")
# Each gives a gradient to all its float operands.
_SMOOTH = names("""
    matmul add subtract multiply divide add_n negative square sqrt exp log pow abs maximum minimum squared_difference
    reduce_sum reduce_mean reduce_max reshape transpose concat stack squeeze expand_dims gather clip_by_value
    nn.bias_add nn.conv2d nn.max_pool nn.avg_pool nn.dropout nn.l2_loss nn.embedding_lookup nn.xw_plus_b
    nn.softmax_cross_entropy_with_logits_v2 nn.sigmoid_cross_entropy_with_logits losses.mean_squared_error
    layers.dropout layers.flatten layers.max_pooling2d layers.average_pooling2d
""")
_THROUGH_LOGITS = names("""
    nn.softmax_cross_entropy_with_logits nn.sparse_softmax_cross_entropy_with_logits losses.softmax_cross_entropy
    losses.sparse_softmax_cross_entropy
""")
_ARITHMETIC = (ast.Add, ast.Sub, ast.Mult, ast.Div, ast.Pow, ast.MatMult, ast.USub)


def plain_savers(classes: ModelClasses, optimizers: KnownOptimizers, holdings: Holdings) -> list[Change] | None:
    """None if one of them needs the store."""
    changes: dict[ast.AST, Change] = {}
    for saver in (special for special in holdings.facts.trace.specials if special.kind == "saver"):
        call = saver.site
        if not isinstance(call, ast.Call) or has_spread(call) or len(call.args) > 1:
            return None
        options = tuple((str(one.arg), one.value) for one in call.keywords if one.arg != "var_list")
        variables = _variables(saver, call, classes, optimizers, holdings)
        if variables is None or not all(name in _OPTIONS for name, _ in options):
            return None
        change = Construct(call, Call("support.VariableCheckpoints", (variables,), options))
        if changes.setdefault(call, change) != change:
            return None
    return list(changes.values())


def _variables(
    saver: Special, call: ast.Call, classes: ModelClasses, optimizers: KnownOptimizers, holdings: Holdings
) -> Operand | None:
    facts, execution = holdings.facts, saver.execution
    outer = facts.outermost(execution)
    if not execution or not outer or not saver.graph or facts.units.in_step(execution):
        return None
    variables = [node for node in saver.graph.nodes if node.kind == "variable"]
    # Otherwise the numbers in their names depend on the way that the program takes.
    if any(not is_sure(node.execution, execution) or node.time > saver.time for node in variables):
        return None
    if any(one.repeats for node in variables for one in node.execution.chain()):
        return None
    if (listed := argument(call, 0, "var_list")) and not is_literal(listed, None):
        return listed
    model = holdings.flow.deps.model[outer]
    known = [cls for owner, cls in classes.of_run.values() if owner == model]
    if not known or execution.frame is not outer.frame or holdings.redefines(model, "variables"):
        return None
    if not variables or holdings.variables(model, saver.time) != set(variables):
        return None
    return known[0].this.then("variables") if _has_exact_slots(saver, model, optimizers, holdings) else None


def _has_exact_slots(saver: Special, model: object, optimizers: KnownOptimizers, holdings: Holdings) -> bool:
    """TensorFlow 1 made slots when it built the update, for the variables with a gradient. It named them by scope."""
    facts = holdings.facts
    made = [one for one in facts.trace.specials if one.kind == "optimizer" and one.graph is saver.graph]
    stateful = list(filter(has_slots, made))
    if not stateful:
        return True
    optimizer, updates = stateful[0], optimizers.updates.get(stateful[0], [])
    if len(stateful) > 1 or optimizer.site not in optimizers.by_site or len(updates) > 1:
        return False
    (update,), scopes = updates, Names(facts)
    assert saver.execution
    outer = facts.outermost(update.execution)
    if not outer or holdings.flow.deps.model[outer] != model:
        return False
    if update.time > saver.time or not is_sure(update.execution, saver.execution):
        return False
    if scopes.around(update.execution) or scopes.around(optimizer.execution):
        return False
    trained = optimizers.with_state[optimizer]
    return all("untrainable" not in node.traits for node in trained) and trained <= _with_gradient(update, holdings)


def _with_gradient(update: Node, holdings: Holdings) -> set[Node]:
    """The variables that surely get one."""
    facts, reached = holdings.facts, upstream([update])
    units = {facts.outermost(node.execution) for node in reached if node.kind == "tensor"}
    has_choices = any(isinstance(use.value, Choice) for unit in units if unit for use in facts.uses[unit])
    is_ordered = any(special.kind == "controls" for special in facts.trace.specials)
    if has_choices or is_ordered or any(node.traits & {"many", "selected"} for node in reached):
        return set()
    stops = {node for node in reached if not _passes_gradient(node) or not is_sure(node.execution, update.execution)}
    return upstream(update.inputs[:1], stops)


def _passes_gradient(node: Node) -> bool:
    if node.op == "operator":
        return isinstance(getattr(node.site, "op", None), _ARITHMETIC)
    if node.op in _THROUGH_LOGITS:  # Labels get none, and have no variables if only one operand does.
        return sum(any(one.kind == "variable" for one in upstream([tensor])) for tensor in node.inputs) == 1
    return node.op in _SMOOTH or node.op in ELEMENTWISE or node.op in LAYERS
