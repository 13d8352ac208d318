"""Queue pipelines whose code for one example cannot become a function are refused."""

import pytest

import migrator

PROGRAM = """\
import tensorflow as tf
scale = 2
row, = tf.train.slice_input_producer([[1.0, 2.0]], num_epochs=1)
{}
with tf.Session() as sess:
    sess.run(tf.local_variables_initializer())
    tf.train.start_queue_runners()
    print(sess.run(out))
"""


def codes_of(lines, folder):
    (folder / "main.py").write_text(PROGRAM.format(lines))
    return {finding.code for finding in migrator.migrate(folder).findings}


@pytest.mark.parametrize(
    "lines",
    [
        "out = tf.train.batch([row], 2) + row",
        "out = tf.train.batch([row], 2) + tf.train.batch([row], 1)",
        "tf.summary.scalar('row', row)\nout = tf.train.batch([row], 2)",
        "row = row * scale\nscale = 3\nout = tf.train.batch([row], 2)",
        "out = tf.train.batch([row], tf.placeholder_with_default(2, []))",
        "out = tf.train.batch_join([[row], [row * 2]], 2)",
        "def twice(x):\n    return tf.train.batch([x * 2], 2)\nout = twice(row)",
        "def sized(x):\n    return tf.train.batch([x], x.get_shape().ndims + 1)\nout = sized(row)",
    ],
)
def test_refused(lines, tmp_path):
    assert codes_of(lines, tmp_path) == {"TM205"}


def test_the_plain_case_is_not(tmp_path):
    assert codes_of("row = row * scale\nout = tf.train.batch([row], 2)", tmp_path) == set()
