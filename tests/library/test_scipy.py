"""SciPy's search takes the path that it took under TensorFlow 1."""

import numpy as np
import tensorflow as tf

from migrator.support.library.scipy_optimizer import scipy_minimize
from tests.library import programs


def test_losses_steps_and_result(recorded):
    point, losses, steps = [tf.Variable(each) for each in programs.BANANA_START], [], []

    def loss_and_gradients():
        with tf.GradientTape() as tape:
            loss = programs.banana(tf, point)
        gradients = [None if each is None else each.numpy() for each in tape.gradient(loss, point)]
        return loss.numpy(), gradients, [loss.numpy()]

    options = {"options": {"maxiter": 8}, "loss_callback": losses.append, "step_callback": steps.append}
    scipy_minimize(loss_and_gradients, point, **options)
    expected = recorded["scipy"]
    np.testing.assert_allclose(losses, expected["losses"], rtol=1e-8)
    np.testing.assert_allclose(steps, expected["steps"], rtol=1e-8)
    for variable, value in zip(point, expected["point"], strict=True):
        np.testing.assert_allclose(variable, value, rtol=1e-8)
