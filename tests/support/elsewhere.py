"""What must hold in a process that did not train the models. It runs beside `forms.py`, and prints its results."""

import json
import sys

import numpy as np
import tensorflow as tf

tf.config.set_logical_device_configuration(
    tf.config.list_physical_devices("CPU")[0], [tf.config.LogicalDeviceConfiguration()] * 2
)
x, y = (np.float32(part) for part in json.loads(sys.argv[1]))
results = {"exported": {}, "resumed": {}, "replicas": {}}

for name in sys.argv[2:]:  # before the source is imported
    loaded = tf.saved_model.load(f"{name}/exported")
    if name == "fed":
        value = loaded.run({"x": x, "y": y, "scale": tf.constant(2.0), "mix": None}, train=True)
    else:
        value = loaded.train_step(x, y)
    results["exported"][name] = float(value)

import forms  # noqa: E402
import tf_support  # noqa: E402

for name, make in forms.MODELS.items():
    with tf_support.VariableStore().as_default():
        model = make()
        status = tf.train.Checkpoint(model=model).read(f"{name}/checkpoint")
        results["resumed"][name] = [float(model.train_step(x, y)) for _ in range(3)]
        status.assert_consumed()

strategy = tf.distribute.MirroredStrategy(["CPU:0", "CPU:1"])
halves = strategy.experimental_distribute_values_from_function(
    lambda context: tuple(tf.constant(np.split(part, 2)[context.replica_id_in_sync_group]) for part in (x, y))
)


def distributed(model):
    def replica_step(x, y):
        return model.train_step.python_function(x, y)

    return tf.function(lambda: strategy.run(replica_step, halves))


for name in ("plain", "layered", "late", "scoped", "outside", "recurrent"):
    with tf_support.VariableStore().as_default():
        with strategy.scope():
            model = forms.MODELS[name]()
        tf.train.Checkpoint(model=model).read(f"{name}/checkpoint").expect_partial()
        step = distributed(model)
        losses = [float(strategy.reduce("MEAN", step(), None)) for _ in range(3)]
        parts = [strategy.experimental_local_results(one) for one in model.variables]
        equal = all(len(pair) == 2 and np.array_equal(*pair) for pair in parts)
        results["replicas"][name] = {"equal": equal, "losses": losses}

print(json.dumps(results))
