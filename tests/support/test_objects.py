"""The models of `forms.py`, used as any TensorFlow 2 program would use them."""

import copy
import gc
import importlib
import json
import re
import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf

from migrator.write import support_file

HERE = Path(__file__).parent
X = np.float32([[1, 2, 3], [0, -1, 1], [2, 0, -2], [1, 1, 0]]) / 2
Y = np.float32([[1], [0], [-1], [2]])
NAMES = ["plain", "layered", "late", "scoped", "outside", "recurrent", "fed"]
each_model = pytest.mark.parametrize("name", NAMES)
pytestmark = pytest.mark.xdist_group("objects")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """`forms.py`, and the support module that the tool would write for it."""
    folder = tmp_path_factory.mktemp("forms")
    texts = [Path(shutil.copy(HERE / name, folder)).read_text() for name in ("forms.py", "elsewhere.py")]
    (folder / "tf_support.py").write_text(support_file.written("tf_support", ["VariableStore", "to_numpy"], texts))
    return folder


@pytest.fixture(scope="module")
def forms(folder):
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(folder)
        yield importlib.import_module("forms")
    del sys.modules["forms"], sys.modules["tf_support"]


def make(forms, name):
    with sys.modules["tf_support"].VariableStore().as_default():
        return forms.MODELS[name]()


def losses(model, count=3):
    return [float(model.train_step(X, Y)) for _ in range(count)]


def float_variables():
    gc.collect()
    alive = (one for one in gc.get_objects() if issubclass(type(one), tf.Variable) and hasattr(one, "_handle"))
    return {id(one): one for one in alive if one.dtype.is_floating}


@pytest.fixture(scope="module")
def trained(forms):
    """Each model after two steps, and the variables that came to be meanwhile."""
    models = {}
    for name in NAMES:
        before, model = float_variables(), make(forms, name)
        losses(model, 2)
        models[name] = model, [one for key, one in float_variables().items() if key not in before]
    return models


@pytest.fixture(scope="module")
def elsewhere(folder, trained):
    """The next three losses here, and what another process made of the saved models."""
    here = {}
    for name, (model, _) in trained.items():
        tf.train.Checkpoint(model=model).write(folder / name / "checkpoint")
        tf.saved_model.save(model, folder / name / "exported")
        here[name] = losses(model)
    command = [sys.executable, "elsewhere.py", json.dumps([X.tolist(), Y.tolist()]), *NAMES]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return here, json.loads(done.stdout)


@each_model
def test_a_checkpoint_holds_every_variable(trained, name):
    model, made = trained[name]
    held = {id(one) for one in tf.train.TrackableView(model).descendants()}
    assert len(made) >= 2 and [one.name for one in made if id(one) not in held] == []
    assert {id(one) for one in made} <= {id(one) for one in model.variables}


@each_model
def test_another_process_resumes_with_the_same_steps(elsewhere, name):
    here, there = elsewhere
    assert there["resumed"][name] == pytest.approx(here[name], rel=1e-6)


@each_model
def test_a_saved_model_runs_without_its_source(elsewhere, name):
    here, there = elsewhere
    assert there["exported"][name] == pytest.approx(here[name][0], rel=1e-6)


@pytest.mark.parametrize("name", NAMES[:6])
def test_replicas_stay_equal(elsewhere, name):
    here, there = elsewhere
    assert there["replicas"][name]["equal"]
    if name not in ("layered", "scoped"):  # Batch norm sees half a batch there.
        assert there["replicas"][name]["losses"] == pytest.approx(here[name], rel=1e-4)


@pytest.mark.parametrize("name", [name for name in NAMES if name != "outside"])
def test_a_copy_trains_alike_and_apart(trained, name):
    model, _ = trained[name]
    twin, before = copy.deepcopy(model), np.asarray(model.predict(X))
    ahead = losses(twin)
    np.testing.assert_array_equal(model.predict(X), before)
    assert losses(model) == pytest.approx(ahead, rel=1e-6)


@pytest.mark.parametrize("name", ["plain", "late", "scoped"])
def test_a_second_instance_is_independent_and_takes_the_first_ones_checkpoint(forms, name, tmp_path):
    with sys.modules["tf_support"].VariableStore().as_default():  # so its variables have other names
        first, second = forms.MODELS[name](), forms.MODELS[name]()
    before = np.asarray(second.predict(X))
    losses(first)
    np.testing.assert_array_equal(second.predict(X), before)
    tf.train.Checkpoint(model=second).read(tf.train.Checkpoint(model=first).write(tmp_path / "first")).expect_partial()
    np.testing.assert_array_equal(second.predict(X), first.predict(X))
    assert losses(second) == pytest.approx(losses(first), rel=1e-6)


@each_model
def test_a_step_works_inside_another_function(trained, name):
    model, _ = trained[name]

    @tf.function(autograph=False)
    def slope(x):
        with tf.GradientTape() as tape:
            tape.watch(x)
            total = tf.reduce_sum(model.predict(x))
        return total, tape.gradient(total, x)

    total, gradient = slope(tf.constant(X))
    nudge = np.float32([[0.01, 0, 0]])
    change = np.sum(model.predict(X + nudge)) - np.sum(model.predict(X - nudge))
    assert float(total) == pytest.approx(np.sum(model.predict(X)), rel=1e-5)
    assert np.sum(gradient[:, 0]) == pytest.approx(change / 0.02, rel=0.02, abs=1e-3)
    before = np.asarray(model.predict(X))
    tf.function(lambda: model.train_step(tf.constant(X), tf.constant(Y)), autograph=False)()
    assert not np.array_equal(model.predict(X), before)


@pytest.mark.parametrize("name", NAMES[:-1])
def test_a_step_works_under_a_tape(trained, name):
    model, _ = trained[name]
    with tf.GradientTape() as tape:
        total = tf.reduce_sum(model.predict(X))
    assert any(gradient is not None for gradient in tape.gradient(total, model.trainable_variables))


@each_model
def test_a_step_is_a_function_that_is_traced_once(forms, name):
    model = make(forms, name)
    for rows in (1, 2, 4):
        model.train_step(X[:rows].astype(float), Y[:rows].tolist())
    step = model.run if name == "fed" else model.train_step
    assert isinstance(step, tf.types.experimental.PolymorphicFunction)
    assert step.experimental_get_tracing_count() == 1


@each_model
def test_functions_can_be_switched_off(forms, trained, name, tmp_path):
    model, twin = trained[name][0], make(forms, name)
    tf.train.Checkpoint(model=twin).read(tf.train.Checkpoint(model=model).write(tmp_path / "a")).expect_partial()
    # TensorFlow converts no argument then, so a bare `input_signature` needs tensors.
    batch = (X.astype(float), Y.tolist()) if name == "fed" else map(tf.constant, (X, Y))
    x, y = batch
    tf.config.run_functions_eagerly(True)
    try:
        eager = [float(twin.train_step(x, y)) for _ in range(3)]
    finally:
        tf.config.run_functions_eagerly(False)
    assert eager == pytest.approx(losses(model), rel=1e-4)


@pytest.mark.parametrize("name", ["layered", "scoped", "recurrent"])
def test_tflite_converts_the_prediction(trained, name):
    model, _ = trained[name]
    function = model.predict.get_concrete_function()
    if name == "recurrent":  # TFLite's loops need a known batch size.
        function = tf.function(model.predict.python_function).get_concrete_function(tf.TensorSpec(X.shape))
    converted = tf.lite.TFLiteConverter.from_concrete_functions([function], model).convert()
    (value,) = tf.lite.Interpreter(model_content=converted).get_signature_runner()(x=X).values()
    np.testing.assert_allclose(value, model.predict(X), atol=1e-5)


def test_a_state_and_an_intermediate_tensor_are_inputs(forms, trained, either_mode):
    model, _ = trained["recurrent"]
    zeros = forms.LSTMStateTuple(tf.zeros([4, 2]), tf.zeros([4, 2]))
    hidden, state = sys.modules["tf_support"].to_numpy(model.go_on(X, zeros))
    np.testing.assert_allclose(model.from_hidden(hidden), model.predict(X), atol=1e-6)
    assert isinstance(state, forms.LSTMStateTuple) and not np.allclose(model.go_on(X, state)[0], hidden)


def test_a_feed_may_leave_out_inputs_and_hold_sparse_ones(forms, either_mode):
    model, inputs = make(forms, "fed"), forms.inputs
    doubled = model.predict(X).numpy()
    for rows in (1, 2):
        mix = ([[row, 3] for row in range(rows)], [2] * rows, (rows, 4))
        feed = {(inputs["x"], inputs["scale"]): (X, 1), inputs["mix"]: mix}
        np.testing.assert_allclose(model.run(forms.as_tensors(inputs, feed), train=False), doubled[[3] * rows], 1e-6)
    assert model.run.experimental_get_tracing_count() == (0 if tf.config.functions_run_eagerly() else 2)
    with pytest.raises(ValueError, match="shape"):
        forms.as_tensors(inputs, {inputs["x"]: Y})


def test_the_examples_of_the_docs_run(forms, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    blocks = re.findall(r"```python\n(.*?)```", (HERE.parents[1] / "docs" / "support.md").read_text(), re.DOTALL)
    (tmp_path / "examples.py").write_text("\n".join(blocks))
    model = runpy.run_path("examples.py")["model"]
    assert model.optimizer.powers["beta1"].numpy() == pytest.approx(0.9**2)
    assert len(tf.saved_model.load("exported").train_step.concrete_functions) == 1
