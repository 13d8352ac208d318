"""A layer that one model leaves out costs the plainer forms only if something reads its averages."""

import pytest

import migrator

MODELS = """\
import sys
import tensorflow as tf

class Model:
    def __init__(self, use_deep, kind):
        self.graph = tf.Graph()
        with self.graph.as_default():
            self.x = tf.placeholder(tf.float32, [None, 2])
            w = tf.Variable([[1.0, 0.5], [0.2, 0.3]])
            wide = tf.matmul(self.x, w)
            deep = tf.contrib.layers.batch_norm(wide, updates_collections=None)
            if use_deep:
                out = wide + deep
            else:
                out = wide
            if kind == "square":
                self.loss = tf.reduce_mean(tf.square(out))
            elif kind == "absolute":
                self.loss = tf.reduce_mean(tf.abs(out))
            self.loss += tf.nn.l2_loss(w)
            self.train = tf.train.GradientDescentOptimizer(0.01).minimize(self.loss)
            self.variables = tf.global_variables()
            self.saver = tf.train.Saver()
            self.sess = tf.Session()
            self.sess.run(tf.global_variables_initializer())

    def fit(self):
        self.sess.run(self.train, {self.x: [[1, 2], [3, 5]]})
        LAST_LINE

Model(True, sys.argv[1]).fit()
Model(False, sys.argv[1]).fit()
"""


@pytest.mark.parametrize(
    ("last_line", "codes"),
    [
        ("pass", []),
        ("print(self.sess.run(self.variables))", ["TM440"]),
        ("self.saver.save(self.sess, './model')", ["TM440"]),
    ],
    ids=["unread", "fetched", "saved"],
)
def test_only_averages_that_are_read_need_the_general_form(last_line, codes):
    result = migrator.migrate_source(MODELS.replace("LAST_LINE", last_line))
    assert [finding.code for finding in result.findings] == codes
    assert all("for some models and not for others" in finding.message for finding in result.findings)
