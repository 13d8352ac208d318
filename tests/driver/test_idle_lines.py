"""Lines that no pass looks into are never parsed by libcst. They must still move, lend parts and hide names."""

import migrator

SCRIPT = """\
import tensorflow as tf

x = tf.placeholder(tf.float32)
y = x * tf.Variable(2.0)
with tf.Session() as sess:
    sess.run(tf.global_variables_initializer())
    größe  =  ( "é" , 1 )  # ü
    feed = {x: 1.0}
    print(sess.run(y, feed), größe)
"""


def migrated(text):
    result = migrator.migrate_source(text)
    assert result.ok, result.findings
    return result.text


def test_an_idle_line_keeps_its_bytes_when_its_block_moves_left():
    assert '\ngröße  =  ( "é" , 1 )  # ü\n' in migrated(SCRIPT)


def test_an_import_does_not_take_a_name_that_only_an_idle_line_has():
    script = SCRIPT + "tf.train.Saver().save(sess, 'model')\n"
    assert " as tf_Checkpoints" not in migrated(script)
    assert "Checkpoints as tf_Checkpoints" in migrated(script + "Checkpoints = 3\n")
