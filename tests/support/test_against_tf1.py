"""The bundled core gives what `record.py` got from TensorFlow 1.15."""

import json
import runpy
import sys
import types
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf

from migrator.write.bundle import available, bundle

HERE = Path(__file__).parent
SHARED = types.SimpleNamespace(**runpy.run_path(str(HERE / "scenarios.py")))
RECORDED = json.loads((HERE / "data" / "scenarios.json").read_text())


@pytest.fixture(scope="module")
def api():
    module = sys.modules["bundled_support"] = types.ModuleType("bundled_support")
    exec(bundle(available()), vars(module))
    yield module
    del sys.modules["bundled_support"]


def built_model(api, name):
    x = api.Input(tf.float32, [None, 3])

    class Model(api.Module):
        @api.creates_variables
        def forward(self, x):
            with api.gradient_tape(x):
                return SHARED.SCENARIOS[name](api, x)

        @tf.function(input_signature=[x.spec], autograph=False)
        def traced(self, x):
            return api.settled(self.forward(x))

        def step(self, batch):
            return api.to_numpy(self.traced(x.tensor(batch)))

    api.reset_variables()
    model = Model()
    api.build(model.forward, x)
    return model


def assert_same(actual, expected):
    if isinstance(expected, list):
        assert isinstance(actual, list) and len(actual) == len(expected)
        for pair in zip(actual, expected, strict=True):
            assert_same(*pair)
    elif isinstance(expected, dict) and expected["dtype"].startswith("float"):
        assert (actual["dtype"], actual["shape"]) == (expected["dtype"], expected["shape"])
        tolerance = 1e-5 if expected["dtype"] == "float32" else 1e-11
        np.testing.assert_allclose(actual["values"], expected["values"], rtol=tolerance, atol=tolerance / 10)
    else:
        assert actual == expected


@pytest.mark.parametrize("name", SHARED.SCENARIOS)
def test_scenario(api, name, either_mode):
    model, expected = built_model(api, name), RECORDED[name]
    variables, initialize = api.global_variables(), api.global_variables_initializer()
    assert [one.name for one in variables] == expected["names"]
    assert [one.name for one in api.trainable_variables()] == expected["trainable"]
    api.restart_seeded_draws()
    initialize()
    assert_same(SHARED.plain([model.step(batch) for batch in SHARED.BATCHES]), expected["steps"])
    assert_same(SHARED.plain(api.to_numpy(variables)), expected["final"])
    initialize()
    assert_same(SHARED.plain(api.to_numpy(variables)), expected["initialized_again"])
    assert api.global_variables() == variables


@pytest.mark.parametrize("gradient", ["dense", "sparse"])
@pytest.mark.parametrize("label", SHARED.OPTIMIZERS)
def test_a_built_optimizer(api, label, gradient):
    (name, options), expected = SHARED.OPTIMIZERS[label], RECORDED[f"{gradient}_{label}"]
    table = tf.Variable(SHARED.TABLE.astype("float32"), name="table")
    optimizer = getattr(api, name)(0.1, **options)
    optimizer.build([table])
    for x in map(np.float32, SHARED.BATCHES):
        with tf.GradientTape() as tape:
            rows = tf.gather(table, [0, 0, len(x) - 1]) if gradient == "sparse" else table
            loss = tf.reduce_mean(tf.square(tf.matmul(x, rows, transpose_b=True) - 1))
        optimizer.step(loss, tape)
    final = dict(zip(expected["names"], expected["final"], strict=True))
    state = [table, *optimizer.variables()]
    assert {one.name for one in state} == final.keys() - {"unused:0", "global_step:0"}
    for one in state:
        assert_same(SHARED.plain(one.numpy()), final[one.name])


def test_restores_a_tf1_checkpoint_with_its_optimizer_state(api):
    built_model(api, "dense_adam")
    api.Checkpoints().restore(HERE / "data" / "dense_adam")
    assert SHARED.plain(api.to_numpy(api.global_variables())) == RECORDED["dense_adam"]["final"]


def test_a_seeded_stream_goes_on_in_another_step(api):
    model = built_model(api, "seeded_draws")
    traced = tf.function(lambda x: model.forward(x), input_signature=[tf.TensorSpec([None, 3])])

    def other(batch):
        return api.to_numpy(traced(batch))

    results = [step(batch) for step, batch in zip((model.step, other, model.step), SHARED.BATCHES, strict=True)]
    assert_same(SHARED.plain(results), RECORDED["seeded_draws"]["steps"])
