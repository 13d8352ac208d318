"""Each graph in `graphs.py`, replayed in steps as migrated code is, against what TensorFlow 1.15 gave."""

import inspect
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf

from migrator.support.checkpoints import Checkpoints
from migrator.support.collections import get_collection
from migrator.support.gradients import gradient_tape
from migrator.support.inputs import Input
from migrator.support.replay import creates_variables
from migrator.support.steps import build
from migrator.support.updates import run_updates
from tests.calling import call_with
from tests.library import sequence_graphs  # noqa: F401 - it adds to GRAPHS
from tests.library.graphs import GRAPHS, INPUTS
from tests.library.measure import pinned_draws, weighted_total

# Tracing the gradients of their loops takes seconds each.


class Model:
    def __init__(self, v1, function):
        self.v1, self.function = v1, function
        self.feed = {key: INPUTS[key] for key in sorted(inspect.signature(function).parameters) if key != "tf"}
        self.inputs = {
            key: Input(value.dtype, [None, *value.shape[1:]][: value.ndim]) for key, value in self.feed.items()
        }
        self.built = build(self.graph, self.inputs)["outputs"]

    @creates_variables
    def graph(self, inputs):
        result = self.function(self.v1, **inputs)
        result = result if isinstance(result, dict) else {"outputs": result, "updates": []}
        return {**result, "outputs": [tf.convert_to_tensor(each) for each in tf.nest.flatten(result["outputs"])]}

    def run(self, step):
        return call_with(step, [self.inputs], self.feed)

    @tf.function(autograph=False)
    @creates_variables
    def evaluate(self, inputs):
        floats = [each for each in inputs.values() if each.dtype.is_floating and each.shape.rank > 1]
        with gradient_tape(floats) as tape:
            outputs = self.graph(inputs)["outputs"]
            penalties = get_collection("regularization_losses")
            total = weighted_total(tf, outputs + penalties)
        gradients = tape.gradient(total, get_collection("trainable_variables") + floats, unconnected_gradients="zero")
        return {"outputs": outputs, "penalties": penalties, "gradients": list(map(tf.convert_to_tensor, gradients))}

    @tf.function(autograph=False)
    @creates_variables
    def update(self, inputs):
        updates = self.graph(inputs)["updates"]
        run_updates(get_collection("update_ops"))
        return [update() for update in updates]


def assert_close(actual, expected, what):
    assert len(actual) == len(expected), what
    for index, (value, wanted) in enumerate(zip(actual, expected, strict=True)):
        if isinstance(wanted, str):
            assert value.decode() == wanted
        else:
            assert np.shape(value) == np.shape(wanted), f"{what} {index}"
            tolerance = 2e-5 * max(1, np.abs(wanted).max(initial=0))
            np.testing.assert_allclose(value, wanted, rtol=0, atol=tolerance, err_msg=f"{what} {index}")


@pytest.mark.parametrize("name", GRAPHS)
def test_graph_matches_tf1(name, v1, recorded, mode):
    expected = recorded["graphs"][name]
    with pinned_draws(tf):
        model = Model(v1, GRAPHS[name])
        variables = v1.global_variables() + v1.local_variables()
        assert [[v.name, v.dtype.name, v.is_trained] for v in variables] == expected["variables"]
        assert_close([v.numpy() for v in variables], expected["initial"], "initial value")
        for index, (output, (dtype, shape)) in enumerate(zip(model.built, expected["forms"], strict=True)):
            assert output.dtype.name == dtype, index
            assert output.shape.is_subtype_of(tf.TensorShape(shape)), f"output {index} has lost its static shape"

        if saved := {f"{name}/{v.op.name}": v for v in v1.global_variables()}:
            Checkpoints(saved).restore(str(Path(__file__).parent / "recorded/weights"))
        for what, values in model.run(model.evaluate).items():
            assert_close(values, expected[what], what)
        assert_close(model.run(model.update), expected["updates"], "updates")
        assert_close([v.numpy() for v in variables], expected["final"], "final value")
        assert_close(model.run(model.evaluate)["outputs"], expected["second outputs"], "second outputs")
    assert len(v1.global_variables() + v1.local_variables()) == len(variables)
