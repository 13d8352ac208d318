"""Layers from `tf.layers` and `tf.contrib`."""

from __future__ import annotations

from tests.generated.layers import INITIALIZERS, Layer
from tests.generated.model import Node
from tests.generated.writer import GraphWriter

_PENALTIES = (
    "tf.losses.get_regularization_loss()",
    "tf.add_n(tf.losses.get_regularization_losses())",
    "sum(tf.get_collection(tf.GraphKeys.REGULARIZATION_LOSSES))",
)
_CONVOLUTION = """def convolved(inputs, size, name):
    with tf.variable_scope(name):
        net = tf.layers.conv1d(tf.expand_dims(inputs, -1), 2, 2, padding="same", activation=tf.tanh)
        net = tf.layers.POOL_pooling1d(net, 2, 1)
        return tf.layers.dense(tf.layers.flatten(net), size, kernel_initializer=INITIALIZER)"""
_ARG_SCOPE = """def slim_block(inputs, size, name):
    slim = tf.contrib.slim
    with slim.arg_scope([slim.conv2d, slim.fully_connected], activation_fn=tf.tanh, weights_regularizer=REGULARIZER):
        with tf.variable_scope(name):
            net = slim.conv2d(inputs[:, :, None, None], 2, [2, 1])
            net = slim.flatten(slim.POOL_pool2d(net, [2, 1], stride=1))
            return slim.fully_connected(net, size, activation_fn=None)"""


def _regularizer(writer: GraphWriter, in_place: bool) -> str:
    """A helper in another scope cannot read the graph's own locals."""
    scale = writer.amount(0.02) if in_place or writer.host and writer.host.name else "0.02"
    if writer.uses("contrib"):
        return f"tf.contrib.layers.{writer.choose.pick('l2', 'l2', 'l1')}_regularizer(float({scale}))"
    return f"lambda w: {scale} * tf.nn.l2_loss(w)"


def core_layer(writer: GraphWriter, in_place: bool) -> Layer:
    choose = writer.choose
    if choose.one_in(5):
        code = _CONVOLUTION.replace("POOL", choose.pick("max", "average"))
        return Layer("convolved", code, '@convolved({inputs}, {size}, "{name}")', can_share=True)
    options = choose.perhaps(f"kernel_initializer={choose.among(INITIALIZERS)}", 'name="{name}"')
    options += choose.pick("", "", ", use_bias=False", ", bias_initializer=tf.constant_initializer(0.1)")
    collects = choose.pick("", choose.among(_PENALTIES))
    options += f", kernel_regularizer={_regularizer(writer, in_place)}" if collects else ""
    call = choose.pick(
        "tf.layers.dense({inputs}, {size}OPTIONS)",
        "tf.layers.dense(inputs={inputs}, units={size}OPTIONS)",
        "tf.layers.Dense({size}OPTIONS)({inputs})",
        "tf.layers.Dense({size}OPTIONS).apply({inputs})",
    )
    return Layer("", "", call.replace("OPTIONS", options), can_share=True, collects=collects)


def contrib_layer(writer: GraphWriter, in_place: bool) -> Layer:
    choose = writer.choose
    if choose.one_in(4):
        code = _ARG_SCOPE.replace("POOL", choose.pick("max", "avg"))
        code = code.replace("REGULARIZER", _regularizer(writer, in_place=False))
        return Layer("slim_block", code, '@slim_block({inputs}, {size}, "{name}")', True, choose.among(_PENALTIES))
    slim, collects = writer.slim(), choose.pick("", choose.among(_PENALTIES))
    options = choose.pick(", activation_fn=None", ", activation_fn=tf.tanh") + choose.perhaps(
        'scope="{name}"',
        "weights_initializer=tf.contrib.layers."
        + choose.pick("xavier_initializer()", "variance_scaling_initializer()"),
        "biases_initializer=" + choose.pick("None", "tf.constant_initializer(0.1)"),
    )
    options += f", weights_regularizer={_regularizer(writer, in_place)}" if collects else ""
    call = choose.pick(
        "SLIM.fully_connected({inputs}, {size}",
        "SLIM.fully_connected({inputs}, num_outputs={size}",
        "SLIM.repeat({inputs}, 2, SLIM.fully_connected, {size}",
        "SLIM.stack({inputs}, SLIM.fully_connected, [3, {size}]",
    )
    return Layer("", "", f"{call.replace('SLIM', slim)}{options})", can_share=True, collects=collects)


def normalized(writer: GraphWriter, hidden: Node, scope: str) -> Node:
    """`hidden` after a normalization. A wide epsilon keeps a batch of three rows from magnifying rounding."""
    choose, reads = writer.choose, frozenset([scope])
    if "contrib" in writer.parts and choose.one_in(4):
        return writer.value(
            "normed", f"{writer.slim()}.layer_norm({hidden} + [0.0, 1.0, 2.0, 3.0])", [hidden], reads=reads
        )
    training, needs = writer.training()
    averages, is_in_place = frozenset([writer.fresh("averages")]), False
    if "layers" in writer.parts and not writer.uses("contrib"):
        options = choose.perhaps("momentum=0.8", "scale=False", f'name="{writer.fresh("bn")}"')
        code = f"tf.layers.batch_normalization({hidden}, epsilon=0.1, training={training}{options})"
    else:
        is_in_place = choose.one_in(2)
        options = choose.perhaps("decay=0.8", "scale=True", "fused=False") + ", updates_collections=None" * is_in_place
        code = f"{writer.slim()}.batch_norm({hidden}, epsilon=0.1, is_training={training}{options})"
    if not is_in_place:
        # The fused op, and any cond, also reads the scale and the offset.
        writer.update_ops.append(Node(parents=[hidden, *needs], reads=reads, writes=averages))
    return writer.value("normed", code, [hidden, *needs], reads=reads, writes=averages if is_in_place else frozenset())


def dropped(writer: GraphWriter, hidden: Node) -> Node:
    training, needs = writer.training()
    code = f"tf.layers.dropout({hidden}, rate=0.25, training={training})"
    if "layers" not in writer.parts or writer.uses("contrib"):
        code = f"{writer.slim()}.dropout({hidden}, keep_prob=0.75, is_training={training})"
    writer.graph.has_dropout = True
    return writer.value("dropped", code, [hidden, *needs])
