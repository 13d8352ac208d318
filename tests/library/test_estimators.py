"""What the fixtures cannot show of estimators: exports, TensorFlow 1's files, and shuffled input."""

import inspect
import json
import shutil
import sys
import types
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf

import migrator
from migrator.api.library import estimators
from tests.engine_double import make_tree
from tests.library.conftest import support_names

FOLDER = Path(__file__).with_name("estimator")
EXPORTERS = "".join(
    f"tf.estimator.{name}\n" for name in ("BestExporter", "FinalExporter", "TrainSpec", "train_and_evaluate")
)
RECORDED = json.loads((FOLDER / "recorded.json").read_text())


@pytest.fixture(scope="module")
def program():
    """The migrated `program.py`, with its support module."""
    result = migrator.migrate_source((FOLDER / "program.py.txt").read_text() + EXPORTERS)
    assert result.ok, result.findings
    with pytest.MonkeyPatch.context() as patch:
        support = types.ModuleType("tf_support")
        patch.setitem(sys.modules, support.__name__, support)
        exec(result.support, vars(support))
        exec(result.text, names := {"__name__": "program"})
        yield names


@pytest.mark.parametrize("kind", ["custom", "canned"])
def test_a_folder_of_tensorflow_1_resumes_and_exports_the_same_signatures(program, kind, tmp_path):
    shutil.copytree(FOLDER / kind, tmp_path / "run")
    scores, exported = program["resume"](kind, str(tmp_path / "run"))
    assert scores == pytest.approx(RECORDED[kind]["scores"], rel=1e-4)
    predictor = support_names()["SavedModelPredictor"](exported)
    (key,) = predictor.feed_tensors
    assert (
        predictor({key: program["request"](kind)}).keys()
        == RECORDED[kind]["served"]["serving_default"]["outputs"].keys()
    )
    signatures = tf.saved_model.load(exported.decode()).signatures
    assert sorted(signatures) == sorted(RECORDED[kind]["served"])
    for name, expected in RECORDED[kind]["served"].items():
        (key,) = expected["inputs"]
        outputs = signatures[name](**{key: tf.constant(program["request"](kind))})
        assert sorted(outputs) == sorted(expected["outputs"])
        for label, values in expected["outputs"].items():
            found = outputs[label].numpy()
            if found.dtype == object:
                assert found.astype(str).tolist() == values
            else:
                np.testing.assert_allclose(found, values, rtol=1e-4)


@pytest.mark.parametrize(
    "row", [row for row in estimators.ROWS if row.name.startswith("tf.") and row.params], ids=lambda row: row.name
)
def test_a_row_has_the_parameters_of_tensorflow_1_and_its_target_their_defaults(row):
    old = RECORDED["signatures"][row.name]
    assert all(name == known for name, known in zip(row.params, old, strict=False) if "*args" not in row.params)
    assert "*args" in row.params or len(row.params) >= len(old)
    package, _, target = row.target.partition(".")
    new = inspect.signature(support_names()[target]).parameters if package == "support" else {}
    for name in old.keys() & new.keys():
        assert old[name] in ("...", new[name].default) or not old[name], name


@pytest.mark.parametrize("kind", ["custom", "canned"])
def test_the_latest_model_is_a_module_with_all_that_tensorflow_1_saved(program, kind, tmp_path):
    estimator = program["make"](kind, str(tmp_path / "run")).train(program["input_fn"], steps=3)
    path = tf.train.Checkpoint(model=estimator.model).write(str(tmp_path / "own"))
    saved, old = tf.train.load_checkpoint(path), tf.train.load_checkpoint(str(FOLDER / kind))
    values = [saved.get_tensor(key) for key in saved.get_variable_to_shape_map() if key.endswith("VARIABLE_VALUE")]
    expected = [old.get_tensor(name) for name in old.get_variable_to_shape_map()]
    assert sorted(np.shape(one) for one in values) == sorted(np.shape(one) for one in expected)


def test_exporters_keep_the_best_the_latest_and_the_final_model(program, tmp_path):
    support, receive = sys.modules["tf_support"], program["receive"]
    config = support.RunConfig(str(tmp_path), save_checkpoints_steps=1)
    never = support.BestExporter(serving_input_receiver_fn=receive, compare_fn=lambda best, current: False)
    exporters = [
        never,
        support.LatestExporter("latest", receive, exports_to_keep=1),
        support.FinalExporter("final", receive),
    ]
    specs = (
        support.TrainSpec(program["input_fn"], 2),
        support.EvalSpec(program["input_fn"], 1, None, None, exporters, 0, 0),
    )
    _, exports = support.train_and_evaluate(support.Estimator(program["model_fn"], config=config), *specs)
    assert [one is not None for one in exports] == [False, True, True]
    assert [len(list((tmp_path / "export" / one.name).iterdir())) for one in exporters] == [1, 1, 1]


def test_shuffled_arrays_keep_their_rows_together_and_each_epoch_whole():
    from migrator.support.library.estimator.arrays import numpy_input_fn

    rows = np.arange(50)
    next_batch = tf.function(numpy_input_fn({"x": rows}, -rows, 20, 2, shuffle=True)).get_concrete_function()
    batches = [next_batch() for _ in range(5)]
    seen = np.concatenate([features["x"] for features, _ in batches])
    assert sorted(seen) == sorted([*rows, *rows]) and (np.diff(seen) != 1).sum() > 50
    assert all((features["x"] == -labels).numpy().all() for features, labels in batches)
    with pytest.raises(tf.errors.OutOfRangeError):
        next_batch()


@pytest.mark.parametrize(
    ("line", "code"),
    [
        ("tf.Session().run(tf.constant(1))", "TM204"),
        ("tf.estimator.RunConfig(train_distribute=strategy)", "TM203"),
        ("tf.data.Dataset.range(2).make_initializable_iterator().initializer", "TM204"),
        ("class Peek(tf.train.SessionRunHook):\n  def end(self, session): session.run(self.loss)", "TM204"),
        ("import tensorflow_hub\ntensorflow_hub.Module('words')", "TM303"),
        ("import prettytensor\ndef model_fn(features): prettytensor.wrap(tf.abs(features))", "TM303"),
        ("import scores\ndef model_fn(features): scores.f1(tf.abs(features))", "TM303"),
        ("tf.estimator.BoostedTreesClassifier([], 1)", "TM204"),
    ],
)
def test_what_the_trainer_cannot_do_is_refused(line, code, tmp_path):
    text = f"import tensorflow as tf\ntf.estimator.LinearRegressor([])\n{line}\n"
    result = migrator.migrate(make_tree(tmp_path, {"main.py": text}))
    assert not result.changes and {finding.code for finding in result.findings} == {code}


def test_an_estimator_and_a_session_can_share_a_file_that_both_change_alike(tmp_path):
    files = {
        "net.py": "import tensorflow as tf\ndef logits(x):\n    return tf.log(tf.layers.dense(x, 2))\n",
        "train.py": """import tensorflow as tf, net
tf.estimator.Estimator(lambda features, mode: tf.estimator.EstimatorSpec(mode, net.logits(features)))
""",
        "serve.py": """import tensorflow as tf, net
x = tf.placeholder(tf.float32, [None, 3])
y = net.logits(x)
with tf.Session() as sess:
    tf.train.Saver().restore(sess, "run/model.ckpt")
    print(sess.run(y, {x: [[1, 2, 3]]}))
""",
    }
    result = migrator.migrate(make_tree(tmp_path, files))
    assert result.ok and {change.path for change in result.changes} == {*files, "tf_support.py"}
