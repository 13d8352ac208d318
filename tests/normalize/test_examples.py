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
READER = """\
class Reader:
    def __init__(self):
        self.scale = 2
        self.x = tf.train.slice_input_producer([[1.0, 2.0]])[0] * self.scale
    def batch(self):
        return tf.train.batch([self.x], 2)
reader = Reader()
"""


def codes_of(lines, folder):
    (folder / "main.py").write_text(PROGRAM.format(lines))
    return {finding.code for finding in migrator.migrate(folder).findings}


@pytest.mark.parametrize(
    "lines",
    [
        "out = tf.train.batch([row], 2) + row",
        "out = tf.train.batch([row], 2) + tf.train.batch([row], 1)",
        "tf.summary.scalar('row', row)\nout = tf.train.batch([row], 2), tf.summary.merge_all()",
        "seen = tf.summary.scalar('row', row)\nout = tf.train.batch([row], 2), seen",
        "ahead = tf.contrib.slim.prefetch_queue.prefetch_queue([tf.train.batch([row], 1)])\n"
        "out = ahead.dequeue() + ahead.dequeue()",
        "queue = tf.FIFOQueue(2, tf.float32)\nout = queue.dequeue()\n"
        "tf.train.add_queue_runner(tf.train.QueueRunner(queue, [queue.enqueue(row)]))\n"
        "tf.Session().run(tf.constant(1))",
        READER + "out = reader.batch() + reader.x",
        READER + "out = reader.batch() + reader.batch()",
        READER + "reader.scale = 3\nout = reader.batch()",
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


def test_a_default_path_does_not_become_a_raise(tmp_path):
    """The branch looks like an option, but the program's own constants choose it."""
    lines = "def build(mode='train'):\n    if mode == 'train':\n        tf.train.maybe_batch([row], True, 2)\n"
    assert codes_of(lines + "build()\nout = row", tmp_path) == {"TM205"}
    assert codes_of(lines + "build('test')\nout = row", tmp_path) == {"TM308"}
