"""Record what TensorFlow 1.15 gives for `graphs.py` and `programs.py`, into `recorded/`.

Run it with an interpreter that has TensorFlow 1.15: `python -m tests.library.record`.
"""

import contextlib
import gzip
import importlib
import inspect
import io
import json
import os
import sys
import tempfile
from pathlib import Path

import numpy as np
import tensorflow as tf
from tensorflow.contrib.layers.python.layers import utils as layer_utils
from tensorflow.contrib.rnn.python.ops import core_rnn_cell
from tensorflow.contrib.slim import nets
from tensorflow.contrib.tensorboard.plugins import projector
from tensorflow.examples.tutorials.mnist import input_data
from tensorflow.python.util import tf_decorator

from tests.library import graphs, programs, sequence_graphs  # noqa: F401 - the last adds to GRAPHS
from tests.library.measure import pinned_draws, weighted_total

HERE = Path(__file__).parent
RECORDED = HERE / "recorded"
tf.python = sys.modules["tensorflow.python"]  # so that names under it can be spelled like the public ones
tf.contrib.rnn._linear = core_rnn_cell._linear
tf.python.ops = sys.modules["tensorflow.python.ops"]
tf.contrib.rnn._Linear = core_rnn_cell._Linear
tf.contrib.slim.nets = nets
tf.contrib.layers.utils = layer_utils
tf.contrib.tensorboard.plugins.projector = projector


def plain(value):
    return value.decode() if isinstance(value, bytes) else np.asarray(value).tolist()


def record_graph(name, function, saved):
    tf.reset_default_graph()
    inputs = {
        key: tf.placeholder(value.dtype, [None, *value.shape[1:]][: value.ndim])
        for key, value in graphs.INPUTS.items()
        if key in inspect.signature(function).parameters
    }
    feed = {tensor: graphs.INPUTS[key] for key, tensor in inputs.items()}
    with pinned_draws(tf):
        result = function(tf, **inputs)
    result = result if isinstance(result, dict) else {"outputs": result, "updates": []}
    outputs = [tf.convert_to_tensor(each) for each in tf.nest.flatten(result["outputs"])]
    penalties = tf.losses.get_regularization_losses()
    sources = [*tf.trainable_variables(), *(inputs[key] for key in sorted(inputs) if graphs.INPUTS[key].ndim > 1)]
    sources = [each for each in sources if each.dtype.is_floating]
    gradients = tf.gradients(weighted_total(tf, outputs + penalties), sources, unconnected_gradients="zero")
    fetches = {
        "outputs": outputs,
        "penalties": penalties,
        "gradients": [tf.convert_to_tensor(each) for each in gradients],
    }
    variables = tf.global_variables() + tf.local_variables()
    with tf.Session() as session:
        session.run(tf.variables_initializer(variables))
        record = {"initial": session.run(variables)}
        random = np.random.RandomState(0)
        for variable in tf.global_variables():
            shift = random.uniform(-0.4, 0.6, variable.shape)
            variable.load(session.run(variable) + shift, session)
            saved[f"{name}/{variable.op.name}"] = session.run(variable)
        record.update(session.run(fetches, feed))
        # Averages that move in place do so in each of these two runs.
        record["updates"] = session.run([result["updates"], tf.get_collection("update_ops"), outputs], feed)[0]
        record["final"] = session.run(variables)
        record["second outputs"] = session.run(outputs, feed)
    record = {key: [plain(each) for each in values] for key, values in record.items()}
    record["variables"] = [[v.name, v.dtype.base_dtype.name, v in tf.trainable_variables()] for v in variables]
    record["forms"] = [[each.dtype.base_dtype.name, each.shape.as_list() if each.shape else None] for each in outputs]
    return record


def save_checkpoint(values):
    tf.reset_default_graph()
    saver = tf.train.Saver({name: tf.Variable(value) for name, value in values.items()})
    with tf.Session() as session:
        session.run(tf.global_variables_initializer())
        saver.save(session, str(RECORDED / "weights"), write_meta_graph=False, write_state=False)


def record_digits():
    tf.reset_default_graph()
    with tempfile.TemporaryDirectory() as folder:
        programs.write_digits(folder)
        return programs.read_digits(tf, input_data.read_data_sets, folder)


def record_summaries():
    tf.reset_default_graph()
    with tf.Session() as session:
        merged = session.run(programs.summarize(tf, tf.constant(programs.SUMMARIZED)))
    return [programs.describe(tf.Summary.FromString(each)) for each in merged]


def record_datasets():
    """Two passes over each dataset, with the iterator initialized before each."""
    tf.reset_default_graph()
    passes = {}
    with tf.Session() as session:
        for name, dataset in programs.datasets(tf).items():
            iterator = dataset.make_initializable_iterator()
            element, passes[name] = iterator.get_next(), [[], []]
            for elements in passes[name]:
                session.run(iterator.initializer)
                with contextlib.suppress(tf.errors.OutOfRangeError):
                    while True:
                        elements.append([each.tolist() for each in tf.nest.flatten(session.run(element))])
    return passes


def record_scipy():
    tf.reset_default_graph()
    point = [tf.Variable(each) for each in programs.BANANA_START]
    loss, losses, steps = programs.banana(tf, point), [], []
    optimizer = tf.contrib.opt.ScipyOptimizerInterface(loss, options={"maxiter": 8})
    with tf.Session() as session:
        session.run(tf.global_variables_initializer())
        optimizer.minimize(session, None, [loss], lambda x: steps.append(x.tolist()), losses.append)
        return {"losses": losses, "steps": steps, "point": [plain(each) for each in session.run(point)]}


def record_report():
    tf.reset_default_graph()
    tf.layers.dense(tf.ones([1, 2]), 3)
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        totals = tf.contrib.slim.model_analyzer.analyze_vars(tf.trainable_variables(), print_info=True)
    return [list(totals), printed.getvalue()]


def resolve(name):
    """A private module may not have been imported yet."""
    try:
        return eval(name)
    except AttributeError:
        module, _, member = name.replace("tf", "tensorflow", 1).rpartition(".")
        return getattr(importlib.import_module(module), member)


def record_signatures():
    """Parameters and plain defaults, for the names in `names.txt`."""
    signatures = {}
    for name in (HERE / "names.txt").read_text().split():
        function = resolve(name)
        function = function if inspect.isclass(function) else tf_decorator.unwrap(function)[1]
        signatures[name] = [
            [each.name, each.default if isinstance(each.default, (int, float, str, type(None))) else "..."]
            for each in inspect.signature(function).parameters.values()
            if each.kind == each.POSITIONAL_OR_KEYWORD
        ]
    return signatures


def main():
    if not tf.__version__.startswith("1.15"):
        sys.exit("this needs TensorFlow 1.15")
    os.makedirs(RECORDED, exist_ok=True)
    saved = {}
    record = {
        "graphs": {name: record_graph(name, function, saved) for name, function in graphs.GRAPHS.items()},
        "digits": record_digits(),
        "words": programs.learn_words(tf),
        "paths": programs.best_paths(tf),
        "projector": str(programs.configure_projector(tf)),
        "summaries": record_summaries(),
        "datasets": record_datasets(),
        "scipy": record_scipy(),
        "report": record_report(),
        "signatures": record_signatures(),
    }
    save_checkpoint(saved)
    processor = tf.contrib.learn.preprocessing.VocabularyProcessor(6).fit(programs.DOCUMENTS)
    processor.save(str(RECORDED / "vocabulary.pickle"))
    with gzip.GzipFile(RECORDED / "values.json.gz", "wb", mtime=0) as file:
        file.write(json.dumps(record, sort_keys=True).encode())


if __name__ == "__main__":
    main()
