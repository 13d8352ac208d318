"""Layer helpers as TF1 projects write them. Each is called as `(inputs, size, name)`."""

from __future__ import annotations

from dataclasses import dataclass

INITIALIZERS = (
    "tf.random_normal_initializer(stddev=0.3)",
    "tf.truncated_normal_initializer(stddev=0.3)",
    "tf.random_uniform_initializer(-0.5, 0.5)",
    "tf.glorot_uniform_initializer()",
    "None",
)
INITIAL_VALUES = (
    "tf.random_normal({shape}, stddev=0.3)",
    "tf.truncated_normal({shape}, stddev=0.3)",
    "tf.random_uniform({shape}, -0.5, 0.5)",
    "np.random.uniform(-0.5, 0.5, {shape}).astype(np.float32)",
)


@dataclass(frozen=True)
class Layer:
    """In `code`, INITIALIZER and VALUE stand for a choice from the tables above."""

    name: str
    code: str
    call: str
    can_share: bool = False
    collects: str = ""


LAYERS = (
    Layer(
        "add_layer",
        """def add_layer(inputs, size):
    shape = [int(inputs.shape[1]), size]
    weights = tf.Variable(VALUE)
    biases = tf.Variable(tf.zeros([size]) + 0.1)
    return tf.matmul(inputs, weights) + biases""",
        "@add_layer({inputs}, {size})",
    ),
    Layer(
        "linear",
        """def linear(inputs, size, scope=None):
    with tf.variable_scope(scope or "linear"):
        w = tf.get_variable("w", [inputs.get_shape()[1], size], initializer=INITIALIZER)
        b = tf.get_variable("b", [size], initializer=tf.constant_initializer(0.1))
        return tf.matmul(inputs, w) + b""",
        '@linear({inputs}, {size}, "{name}")',
        can_share=True,
    ),
    Layer(
        "fc",
        """def weight_variable(shape):
    initial = VALUE
    return tf.Variable(initial, name="weights")


def fc(inputs, size, name, bias=True):
    with tf.name_scope(name):
        out = tf.matmul(inputs, weight_variable([inputs.get_shape().as_list()[-1], size]))
        if bias:
            out += tf.Variable(tf.constant(0.1, shape=[size]), name="bias")
    return out""",
        '@fc({inputs}, {size}, "{name}")',
    ),
    Layer(
        "decayed",
        """def decayed(inputs, size, name, wd=0.01):
    with tf.variable_scope(name):
        kernel = tf.get_variable("kernel", [inputs.shape[-1].value, size], initializer=INITIALIZER)
        if wd is not None:
            tf.add_to_collection("losses", tf.nn.l2_loss(kernel) * wd)
    return tf.matmul(inputs, kernel)""",
        '@decayed({inputs}, {size}, "{name}")',
        can_share=True,
        collects='tf.add_n(tf.get_collection("losses"))',
    ),
    Layer(
        "regularized",
        """def regularized(inputs, size, name):
    shape = [inputs.get_shape().as_list()[1], size]
    w = tf.get_variable(name + "_w", shape, initializer=INITIALIZER, regularizer=lambda t: 0.01 * tf.nn.l2_loss(t))
    return tf.matmul(inputs, w)""",
        '@regularized({inputs}, {size}, "{name}")',
        can_share=True,
        collects="tf.reduce_sum(tf.get_collection(tf.GraphKeys.REGULARIZATION_LOSSES))",
    ),
    Layer(
        "Dense",
        """class Dense(object):
    def __init__(self, n_in, n_out, name):
        self.vars = {}
        shape = [n_in, n_out]
        with tf.variable_scope(name + "_vars"):
            self.vars["weights"] = tf.Variable(VALUE, name="weights")
            self.vars["bias"] = tf.Variable(tf.zeros([n_out]), name="bias")

    def __call__(self, inputs):
        return tf.nn.bias_add(tf.matmul(inputs, self.vars["weights"]), self.vars["bias"])""",
        '@Dense({width}, {size}, "{name}")({inputs})',
    ),
)
