"""A training step as the tool writes it, against `Session.run` on the same TensorFlow, and against XLA."""

from __future__ import annotations

import runpy
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import tensorflow as tf

import migrator

SOURCE = """\
import numpy as np
import tensorflow as tf

x = tf.placeholder(tf.float32, [None, {inputs}])
y = tf.placeholder(tf.float32, [None, 1])
hidden = x
for width in {widths}:
    w = tf.Variable(tf.random_normal([int(hidden.shape[1]), width], stddev=0.05))
    hidden = tf.nn.relu(tf.matmul(hidden, w) + tf.Variable(tf.zeros([width])))
head = tf.Variable(tf.zeros([int(hidden.shape[1]), 1]))
loss = tf.reduce_mean(tf.square(tf.matmul(hidden, head) - y))
train_op = tf.train.{optimizer}Optimizer(0.001).minimize(loss)
sess = tf.Session()
sess.run(tf.global_variables_initializer())


def train(features, labels):
    _, value = sess.run([train_op, loss], {{x: features, y: labels}})
    return value


train(np.zeros([1, {inputs}]), np.zeros([1, 1]))
"""
MODELS = {
    "MLP 512-512-512-1, SGD": {"inputs": 512, "widths": [512, 512], "optimizer": "GradientDescent"},
    "MLP 512-512-512-1, Adam": {"inputs": 512, "widths": [512, 512], "optimizer": "Adam"},
    "tiny 2-4-1, SGD": {"inputs": 2, "widths": [4], "optimizer": "GradientDescent"},
}
_BATCH, _ROUNDS, _STEPS = 128, 60, 10

Step = Callable[[np.ndarray, np.ndarray], float]


def _load(path: Path, text: str) -> Step:
    path.write_text(text)
    return runpy.run_path(str(path))["train"]


def _in_session(folder: Path, source: str) -> Step:
    tf.compat.v1.disable_resource_variables()  # As in TensorFlow 1, whose variables are the faster in a session.
    try:
        with tf.Graph().as_default():
            return _load(folder / "old.py", source.replace("import tensorflow", "import tensorflow.compat.v1"))
    finally:
        tf.compat.v1.enable_resource_variables()


def _migrated(folder: Path, source: str, jit: bool) -> Step:
    result = migrator.migrate_source(source)
    if not result.ok or "autograph=False" not in result.text:
        raise SystemExit(f"the benchmark's model did not become a step: {result.findings}")
    text = result.text.replace("autograph=False", "autograph=False, jit_compile=True")
    (folder / "tf_support.py").write_text(result.support)
    sys.path.insert(0, str(folder))
    try:
        return _load(folder / "new.py", text if jit else result.text)
    finally:
        sys.path.remove(str(folder))
        del sys.modules["tf_support"]


def _seconds(step: Step, batch: tuple[np.ndarray, np.ndarray], count: int) -> float:
    start = time.perf_counter()
    for _ in range(count):
        step(*batch)
    return (time.perf_counter() - start) / count


def steps(scratch: Path) -> Iterator[str]:
    for number, (title, model) in enumerate(MODELS.items()):
        source, folder = SOURCE.format(**model), scratch / str(number)
        folder.mkdir()
        sides = [_in_session(folder, source), _migrated(folder, source, False), _migrated(folder, source, True)]
        random = np.random.default_rng(0)
        batch = random.random((_BATCH, model["inputs"]), "float32"), random.random((_BATCH, 1), "float32")
        _, first, first_xla = (_seconds(side, batch, 1) for side in sides)  # The script ran another batch size.
        rounds = [[_seconds(side, batch, _STEPS) for side in sides] for _ in range(_ROUNDS)]
        session, step, xla = np.percentile(rounds, 10, axis=0)
        yield f"{title}: {step / session:.2f} of Session.run's {session * 1e3:.2f} ms; with XLA {xla / session:.2f}"
        yield f"  the first step on a new batch size: {first * 1e3:.1f} ms; with XLA {first_xla * 1e3:.0f} ms"
