"""Three TensorFlow 1 models that differ only in how they compute `prediction` from `self.x`."""

import textwrap

_CLASS = """\
import tensorflow as tf


class Network:
    def __init__(self, features=3):
{reset}        self.x = tf.placeholder(tf.float32, [None, features])
        self.y = tf.placeholder(tf.float32, [None, 1])
{body}
        self.loss = tf.reduce_mean(tf.square(self.prediction - self.y))
        self.train_op = tf.train.AdamOptimizer(0.1).minimize(self.loss)
        self.sess = tf.Session()
        self.sess.run(tf.global_variables_initializer())

    def fit(self, x, y):
        _, loss = self.sess.run([self.train_op, self.loss], {{self.x: x, self.y: y}})
        return loss

    def guess(self, x):
        return self.sess.run(self.prediction, {{self.x: x}})
"""
_BODIES = {
    "plain": """
        self.w = tf.Variable(tf.random_normal([features, 1]))
        self.b = tf.Variable(0.5)
        self.prediction = tf.tanh(tf.matmul(self.x, self.w)) + self.b
    """,
    "scoped": """
        def layer(inputs, units, name):
            with tf.variable_scope(name):
                return tf.matmul(inputs, tf.get_variable("w", [int(inputs.shape[1]), units]))

        with tf.variable_scope("net"):
            hidden = tf.tanh(tf.layers.batch_normalization(layer(self.x, 4, "hidden")))
            self.prediction = layer(hidden, 1, "out")
    """,
    "recurrent": """
        cell = tf.nn.rnn_cell.LSTMCell(2)
        outputs, _ = tf.nn.dynamic_rnn(cell, self.x[:, :, None], dtype=tf.float32)
        self.prediction = tf.layers.dense(outputs[:, -1], 1)
    """,
}
SOURCES = {
    name: _CLASS.format(
        reset="" if name == "plain" else "        tf.reset_default_graph()\n",  # so that a second instance can be made
        body=textwrap.indent(textwrap.dedent(body).strip(), " " * 8),
    )
    for name, body in _BODIES.items()
}
