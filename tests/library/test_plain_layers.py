"""Layers with variables of their own, against the scoped ones that `test_graphs.py` holds to TensorFlow 1.15."""

import numpy as np
import pytest
import tensorflow as tf

from migrator.support.library.plain_layers import BatchNormLayer, ConvLayer, DenseLayer
from migrator.support.updates import run_updates
from tests.library.measure import pinned_draws

IMAGES = tf.constant(np.random.default_rng(0).normal(size=[2, 5, 4, 3]), tf.float32)
ROWS = IMAGES[:, 0, 0]
CASES = {
    "dense": (lambda: DenseLayer(3, 2, tf.tanh), lambda v1, x: v1.layers.dense(x, 2, tf.tanh)),
    "no bias": (lambda: DenseLayer(3, 2, use_bias=False), lambda v1, x: v1.layers.dense(x, 2, use_bias=False)),
    "contrib": (
        lambda: DenseLayer(3, 2, tf.nn.relu, name="fully_connected", parts=("weights", "biases")),
        lambda v1, x: v1.contrib.layers.fully_connected(x, 2),
    ),
    "conv": (lambda: ConvLayer(3, 2, (3, 2), 2, "same"), lambda v1, x: v1.layers.conv2d(x, 2, (3, 2), 2, "same")),
    "norm": (lambda: BatchNormLayer(3), lambda v1, x: v1.layers.batch_normalization(x)),
}


def assert_same_variables(layer, v1):
    ours, theirs = ({one.name: one.numpy() for one in side} for side in (layer.variables, v1.global_variables()))
    assert ours.keys() == theirs.keys()
    for name in ours:
        np.testing.assert_allclose(ours[name], theirs[name], rtol=1e-6, err_msg=name)


@pytest.mark.parametrize("name", CASES)
def test_names_initial_values_and_outputs(v1, name):
    make, scoped = CASES[name]
    with pinned_draws(tf):
        layer, expected = make(), scoped(v1, IMAGES)
    assert_same_variables(layer, v1)
    np.testing.assert_allclose(layer(IMAGES), expected, rtol=1e-6)


@pytest.mark.parametrize("x", [IMAGES, ROWS], ids=["fused", "plain"])
def test_batch_norm_moves_its_averages_only_when_told(v1, x):
    layer = BatchNormLayer(3, momentum=0.5)
    expected = v1.layers.batch_normalization(x, momentum=0.5, training=True)
    np.testing.assert_allclose(layer(x, training=True), expected, rtol=1e-6)
    assert_same_variables(layer, v1)
    layer(x, training=True, update=True)
    run_updates(v1.get_collection("update_ops"))
    assert_same_variables(layer, v1)
