"""Runs the examples of docs/after-migrating.md in each folder given, and prints what they gave as JSON.

Usage: examples.py PAGE first|second FOLDER... The second process starts from the files that the first one wrote.
"""

import copy
import functools
import importlib
import json
import os
import re
import runpy
import sys
from pathlib import Path

import numpy as np
import tensorflow as tf

X = np.float32([[1, 2, 3], [0, -1, 1], [2, 0, -2], [1, 1, 0]]) / 2
Y = np.float32([[1], [0], [-1], [2]])
NUDGE = np.float32([[0.01, 0, 0]])


def example(title, **names):
    section = Path(sys.argv[1]).read_text().partition(f"## {title}\n")[2]
    path = Path(title.replace(" ", "_") + ".py")  # AutoGraph reads a function's source from its file.
    path.write_text(re.search(r"```python\n(.*?)```", section, re.DOTALL)[1])
    return runpy.run_path(str(path.resolve()), {"tf": tf, "copy": copy, "x": X, "y": Y, **names})


def network_class():
    for name in ("network", "tf_support"):
        sys.modules.pop(name, None)
    sys.path[0] = os.getcwd()
    return importlib.import_module("network").Network


@functools.cache
def strategy():
    """Two strategies in one process mix up their collective ops."""
    return tf.distribute.MirroredStrategy(["CPU:0", "CPU:1"])


def first():
    network = network_class()
    model = example("Save a checkpoint", Network=network)["model"]
    example("Export a SavedModel", model=model)
    found = {"predictions": model.predict(X)}
    lite = tf.lite.Interpreter(model_content=example("Convert to TensorFlow Lite", model=model)["lite_model"])
    (found["lite"],) = lite.get_signature_runner()(x=X).values()
    used = example("Use a step in your own code", model=model)
    found["slope"] = np.sum(used["slopes"][:, 0])
    found["difference"] = (np.sum(model.predict(X + NUDGE)) - np.sum(model.predict(X - NUDGE))) / 0.02
    found["mapped"] = next(iter(used["mapped"]))
    found["has_gradient"] = [one is not None for one in used["gradients"]]
    found["twin_loss"] = example("Copy a model", model=model)["twin_loss"]
    network().train_step(X, Y)
    found["after_others_trained"] = model.predict(X)
    found["next_losses"] = [model.train_step(X, Y) for _ in range(2)]
    return found


def second():
    found = {"loaded": example("Load it without the source")["predictions"]}
    network = network_class()
    resumed = example("Resume", Network=network)
    found["resumed_losses"] = [resumed["loss"], resumed["model"].train_step(X, Y)]
    model = example("Train on several devices", Network=network, strategy=strategy())["model"]
    copies = [strategy().experimental_local_results(one) for one in model.variables]
    found["are_equal"] = [len(pair) == 2 and np.array_equal(*pair) for pair in copies]
    found["steps_taken"] = [one for one in model.variables if "beta1_power" in one.name]
    return found


if __name__ == "__main__":
    (processor,) = tf.config.list_physical_devices("CPU")
    tf.config.set_logical_device_configuration(processor, [tf.config.LogicalDeviceConfiguration()] * 2)
    results = {}
    for folder in map(Path, sys.argv[3:]):
        os.chdir(folder)
        results[folder.name] = {"first": first, "second": second}[sys.argv[2]]()
    print(json.dumps(results, default=lambda value: np.asarray(tf.identity(value)).tolist()))
