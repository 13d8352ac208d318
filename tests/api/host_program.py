"""Flags, logging and records, as a TF1 program uses them. test_host.py runs this on the support package.

Record its output with: TF1_PYTHON tests/api/host_program.py --steps=7 extra > tests/api/host_program.out
"""

import logging
import os
import sys

import tensorflow as tf

if tf.__version__.startswith("1."):
    flags, log, run_app, get_temp_dir = tf.app.flags, tf.logging, tf.app.run, tf.test.get_temp_dir
    records, compression = tf.python_io.tf_record_iterator, tf.python_io.TFRecordCompressionType
    checkpoint_exists = tf.train.checkpoint_exists
else:
    from migrator.support.flags import flags, run_app
    from migrator.support.host import TFRecordCompressionType as compression
    from migrator.support.host import checkpoint_exists, get_temp_dir
    from migrator.support.host import tf_logging as log
    from migrator.support.host import tf_record_iterator as records

FLAGS = flags.FLAGS
flags.DEFINE_integer("steps", 1, "How many")
print("before a read", FLAGS.is_parsed(), "steps" in FLAGS, FLAGS["steps"].value)
print("first read", FLAGS.steps, FLAGS.is_parsed())
flags.DEFINE_float("rate", 0.5, "How fast")
FLAGS.steps += 1
print(FLAGS.rate, FLAGS.flag_values_dict()["steps"], FLAGS.__flags["rate"].default, hasattr(FLAGS, "absent"))


def main(argv):
    print(argv[1:], FLAGS.steps)
    tf.get_logger().handlers[:] = [logging.StreamHandler(sys.stdout)]
    tf.get_logger().addFilter(lambda record: str(record.msg).startswith("step"))
    log.set_verbosity(log.INFO)
    print(log.get_verbosity(), log.DEBUG, log.WARN, log.ERROR, log.FATAL)
    for step in range(4):
        log.debug("step %d is hidden", step)
        log.log_every_n(log.INFO, "step %d, every third", 3, step)
        log.log_if(log.WARN, "step %d is odd", step % 2, step)
    log.warn("step warning")
    log.fatal("step failure, which does not exit")

    path = os.path.join(get_temp_dir(), "data")
    options = tf.io.TFRecordOptions(compression.GZIP)
    with tf.io.TFRecordWriter(path, options) as writer:
        writer.write(b"one")
        writer.write(b"")
    print(list(records(path, options)))
    open(path + "-1.index", "w").close()
    print([checkpoint_exists(path + suffix) for suffix in ("", "-1", "-2")])
    tf.io.gfile.rmtree(get_temp_dir())


run_app(argv=[*sys.argv, "--unknown"])
