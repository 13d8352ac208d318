"""Names that are migrated, used in ways that are not."""

import pytest

import migrator

PROGRAM = """\
import tensorflow as tf
layers, K = tf.keras.layers, tf.keras.backend
x = tf.placeholder(tf.float32, [None, 2])
{}
sess = tf.Session()
sess.run(tf.global_variables_initializer())
print(sess.run(out, {{x: [[1, 2]]}}))
"""
OWN_LAYER = "class Own(layers.Layer):\n    def call(self, inputs):\n        return inputs\n"
OVERRIDE = "with tf.get_default_graph().gradient_override_map({}):\n    out = {}"


@pytest.mark.parametrize(
    ("lines", "code"),
    [
        ("net = layers.Dense(1)\nout = net(x)\nnet.trainable = False", "TM209"),
        (f"{OWN_LAYER}net = Own()\nout = net(x)\nnet.trainable = False", "TM209"),
        ("net = tf.keras.Sequential([layers.Dense(1)])\nout = net(x)\nnet.compile('sgd', 'mse')", "TM209"),
        ("net = layers.Dense(1)\nout = net(x)\nprint(net.get_weights())", "TM209"),
        ("out = layers.Dropout(0.5)(x, training=None) * tf.cast(K.learning_phase(), tf.float32)", "TM209"),
        ("out = layers.LSTM(1, stateful=True)(x[None])", "TM203"),
        (OVERRIDE.format("{'Relu': 'Identity'}", "tf.nn.relu_layer(x, [[1.], [1.]], [0.])"), "TM210"),
        (OVERRIDE.format("{'Mul': 'Add'}", "x * x"), "TM210"),
        (OVERRIDE.format("{'Sign': 'Later'}", "tf.sign(x)"), "TM210"),
        ("out = tf.contrib.lookup.index_table_from_tensor(tf.as_string(x[0])).size()", "TM203"),
        (
            "class Own(tf.train.AdamOptimizer):\n    def _apply_dense(self, grad, var):\n        return var\n"
            "out = Own().minimize(x * tf.Variable(1.0))",
            "TM202",
        ),
    ],
)
def test_refused(lines, code, tmp_path):
    (tmp_path / "main.py").write_text(PROGRAM.format(lines))
    result = migrator.migrate(tmp_path)
    assert not result.changes and code in {finding.code for finding in result.findings}
