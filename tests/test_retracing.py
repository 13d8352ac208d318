"""A migrated step is traced once, whatever is fed to it."""

import runpy
import sys

import numpy as np
import pytest
import tensorflow as tf

import migrator

SOURCE = """\
import tensorflow as tf

x = tf.placeholder(tf.float32, [None, 2])
rate = tf.placeholder(tf.float32, [])
scale = tf.placeholder_with_default(1.0, [])
w = tf.Variable([[1.0], [2.0]])
loss = scale * tf.reduce_sum(tf.matmul(x, w))
train_op = tf.train.GradientDescentOptimizer(rate).minimize(loss)
sess = tf.Session()
sess.run(tf.global_variables_initializer())


def train(batch, number):
    return sess.run([train_op, loss], {x: batch, rate: number, scale: number + 1})[1]


def evaluate(batch):
    return sess.run(loss, {x: batch})


train([[0, 0]], 0.0)
evaluate([[0, 0]])
"""


def test_a_new_batch_size_or_python_number_causes_no_trace(tmp_path, monkeypatch):
    result = migrator.migrate_source(SOURCE)
    assert result.ok, result.findings
    (tmp_path / "main.py").write_text(result.text)
    (tmp_path / "tf_support.py").write_text(result.support)
    monkeypatch.syspath_prepend(tmp_path)
    traces, matmul = [], tf.matmul  # Python runs this call in each trace, and at no other time.
    monkeypatch.setattr(tf, "matmul", lambda *arguments: traces.append(1) or matmul(*arguments))
    try:
        program = runpy.run_path(str(tmp_path / "main.py"))
    finally:
        sys.modules.pop("tf_support", None)
    assert 2 <= len(traces) <= 3  # One for each step, and at most one that creates the variables.
    traces.clear()

    total = 3.0  # of the weights
    for size, number in [(1, 0.5), (3, 0.25), (7, 1), (2, np.float64(0.125))]:
        for batch in (np.ones((size, 2)), np.ones((size, 2), "int32"), [[1, 1]] * size):
            assert program["evaluate"](batch) == pytest.approx(size * total)
            assert program["train"](batch, number) == pytest.approx((number + 1) * size * total)
            total -= 2 * number * (number + 1) * size
    assert traces == []
