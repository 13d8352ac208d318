"""Arguments of managed sessions that change their names."""

import pytest

import migrator

GRAPH = """\
import tensorflow as tf
start = tf.placeholder(tf.float32, [])
w = tf.Variable(0.0)
init = tf.assign(w, start)
train_op = tf.train.GradientDescentOptimizer(0.1).minimize(w * w, tf.train.get_or_create_global_step())
"""


@pytest.mark.parametrize(
    "call",
    ["tf.train.Supervisor({}).prepare_or_wait_for_session()", "tf.contrib.slim.learning.train(train_op, None, {})"],
)
def test_the_initial_feed_gets_the_support_modules_name(call):
    result = migrator.migrate_source(GRAPH + call.format("init_op=init, init_feed_dict={start: 2.0}") + "\n")
    assert result.ok, result.findings
    assert "init_feed={start: 2.0}" in result.text and "init_feed: Mapping" in result.support
