"""Losses and metrics: written out, or from `tf.losses`, `tf.metrics` and `tf.contrib`."""

from __future__ import annotations

from tests.generated.model import Node
from tests.generated.writer import GraphWriter, Loss, Network

_WRITTEN_OUT = (
    "tf.reduce_mean(tf.square({out} - {target}))",
    "tf.reduce_mean(tf.nn.softmax_cross_entropy_with_logits_v2(labels={target}, logits={out}))",
    "tf.reduce_mean(tf.nn.sigmoid_cross_entropy_with_logits(labels={target}, logits={out}))",
    "tf.reduce_mean(tf.reduce_sum(tf.squared_difference({out}, {target}), reduction_indices=[1]))",
)
# The start of a call, and weights that differ by row.
_CALLS = (
    ("mean_squared_error({target}, {out}", "{target}"),
    ("huber_loss(labels={target}, predictions={out}, delta=0.5", "{target}[:, :1] + 0.5"),
    ("log_loss({target}, tf.sigmoid({out})", "{target}[:, :1]"),
    ("sigmoid_cross_entropy({target}, {out}, label_smoothing=0.1", "{target} + 0.5"),
    ("softmax_cross_entropy(onehot_labels={target}, logits={out}", "{target}[:, 0]"),
    ("sparse_softmax_cross_entropy(tf.argmax({target}, 1), {out}", "{target}[:, 1] + 0.5"),
)
_CONTRIB_CALLS = ("softmax_cross_entropy({out}, {target}", "mean_squared_error({out}, {target}")
_REDUCTIONS = ("MEAN", "SUM_OVER_BATCH_SIZE", "SUM_BY_NONZERO_WEIGHTS")


def _from_library(writer: GraphWriter) -> str:
    choose = writer.choose
    if "contrib" in writer.parts and choose.one_in(3):
        return f"tf.contrib.losses.{choose.among(_CONTRIB_CALLS)}{choose.perhaps('weights=0.5')})"
    call, weights = choose.among(_CALLS)
    options = choose.perhaps(
        f"weights={choose.pick(weights, writer.amount(0.5))}",
        f"reduction=tf.losses.Reduction.{choose.among(_REDUCTIONS)}",
        'scope="fit"',
    )
    return f"tf.losses.{call}{options})"


def add_loss(writer: GraphWriter, network: Network) -> None:
    choose, start, y = writer.choose, len(writer.lines), writer.y
    out, scopes = network.outputs[0], {other.scope for other in writer.networks}
    if len(network.outputs) > 1 and choose.one_in(2):
        out = writer.value("gap", f"{out} - 0.3 * {network.outputs[1]}", network.outputs)
    is_collected = writer.uses("losses")
    code = _from_library(writer) if is_collected else choose.among(_WRITTEN_OUT)
    code, needs, reaches = code.replace("{out}", str(out)).replace("{target}", str(y)), [out, y], {network.scope}
    parents, penalty = list(needs), network.collects
    if is_collected:
        writer.collected_losses.append(Loss(Node(parents=[out, y]), network, [out, y], {network.scope}))
    if is_collected and choose.one_in(2):
        writer.lines.append(code)
        code = choose.pick("tf.losses.get_total_loss()", "tf.add_n(tf.losses.get_losses())")
        needs = [node for loss in writer.collected_losses for node in loss.needs]
        parents, reaches = [*needs, Node(reads=frozenset(scopes))], scopes
    elif penalty or choose.one_in(5):
        if penalty and writer.uses("collections"):
            penalty = f'tf.losses.get_regularization_loss("{network.scope}{choose.pick("/", "")}")'
        reaches = scopes if penalty else reaches
        penalty = penalty or f"{writer.amount(0.01)} * tf.add_n([tf.nn.l2_loss(v) for v in {network.variables}])"
        parents.append(Node(reads=frozenset(scopes)))
        if '"losses"' in penalty:  # `tf.losses` adds to the collection of that name too.
            needs = [*needs, *(node for loss in writer.collected_losses for node in loss.needs)]
            parents += needs
        code += f" + {penalty}"
    loss = writer.value("loss", code, parents)
    writer.numbers.append(loss)
    writer.graph.losses.append(loss)
    writer.losses.append(Loss(loss, network, needs, reaches))
    if choose.one_in(2):
        hits = writer.define("correct", f"tf.equal(tf.argmax({out}, 1), tf.argmax({y}, 1))", [out, y])
        writer.numbers.append(writer.value("accuracy", f"tf.reduce_mean(tf.cast({hits}, tf.float32))", [hits]))
    if choose.one_in(3):
        writer.nest(start, 'with tf.name_scope("loss"):')


def add_metric(writer: GraphWriter) -> None:
    out, y = writer.graph.outputs[0], writer.y
    code = writer.choose.pick(
        f"tf.metrics.mean({out})",
        f"tf.metrics.mean_squared_error({y}, {out})",
        f"tf.metrics.accuracy(tf.argmax({y}, 1), tf.argmax({out}, 1))",
    )
    totals = frozenset([name := writer.fresh("metric")])
    value, update = Node(name, reads=totals), Node(f"{name}_update", [out, y], writes=totals)
    writer.lines.append(f"{value}, {update} = {code}")
    writer.graph.values.append(value)
    writer.graph.effects.append(update)
    writer.graph.has_locals = True
