"""Record what TensorFlow 1.15 gives for each scenario. Run it with that version's Python: `python record.py`."""

import json
import os

import tensorflow as tf
from scenarios import BATCHES, SCENARIOS, plain

DATA = os.path.join(os.path.dirname(os.path.abspath(__file__)), "data")


class Api:
    """TensorFlow 1 under the support package's names."""

    variable = tf.Variable
    identity_initializer = tf.initializers.identity
    xavier_initializer = staticmethod(tf.contrib.layers.xavier_initializer)
    contrib_variance_scaling_initializer = staticmethod(tf.contrib.layers.variance_scaling_initializer)
    create_train_op = staticmethod(tf.contrib.training.create_train_op)
    slim_create_train_op = staticmethod(tf.contrib.slim.learning.create_train_op)
    optimize_loss = staticmethod(tf.contrib.layers.optimize_loss)

    def __getattr__(self, name):
        name = name.replace("seeded_", "")
        places = [(tf.train, name + "Optimizer"), (tf, name), (tf.train, name), (tf.nn, name), (tf.initializers, name)]
        places.append((tf.contrib.opt, name + "Optimizer"))
        return next(getattr(*place) for place in places if hasattr(*place))


def record(scenario, checkpoint=None):
    tf.reset_default_graph()
    x = tf.placeholder(tf.float32, [None, 3])
    results = scenario(Api(), x)
    flat = tf.nest.flatten(results)
    variables = tf.global_variables()
    initialize = [tf.global_variables_initializer(), tf.local_variables_initializer()]

    def step(batch):
        values = iter(session.run([one for one in flat if one is not None], {x: batch}))
        return tf.nest.pack_sequence_as(results, [None if one is None else next(values) for one in flat])

    with tf.Session() as session:
        session.run(initialize)
        steps = [step(batch) for batch in BATCHES]
        final = session.run(variables)
        if checkpoint:
            tf.train.Saver().save(session, checkpoint, write_meta_graph=False, write_state=False)
        for one in variables + tf.local_variables():  # In one run, an initial value could read another's old value.
            session.run(one.initializer)
        return {
            "steps": plain(steps),
            "names": [one.name for one in variables],
            "trainable": [one.name for one in tf.trainable_variables()],
            "final": plain(final),
            "initialized_again": plain(session.run(variables)),
        }


if __name__ == "__main__":
    assert tf.__version__.startswith("1.15"), tf.__version__
    lines = [json.dumps(name) + ": " + json.dumps(record(scenario)) for name, scenario in SCENARIOS.items()]
    with open(os.path.join(DATA, "scenarios.json"), "w") as file:
        file.write("{\n" + ",\n".join(lines) + "\n}\n")
    record(SCENARIOS["dense_adam"], os.path.join(DATA, "dense_adam"))
