import os

import pytest
import tensorflow as tf

from migrator.support import checkpoints
from migrator.support.checkpoints import Checkpoints, list_variables, load_variable
from migrator.support.store import variable


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_round_trip_by_name():
    w = variable([1.0, 2.0], name="a.S/w")
    path = Checkpoints().save("models/é", variable(7))
    assert path == tf.train.latest_checkpoint("models") == "models/é-7"
    assert list_variables("models") == [("a.S/w", [2])] and load_variable(path, w.name).tolist() == [1, 2]
    other = tf.Variable([0.0, 0.0])
    Checkpoints({"a.S/w": other}).restore(path)
    assert other.numpy().tolist() == [1, 2]


def test_deletes_only_its_own_old_files():
    variable(1.0)
    Checkpoints().save("m", 0)
    saver = Checkpoints(max_to_keep=2)
    for step in (1, 2, 3, 3):
        saver.save("m", step)
    assert sorted(name for name in os.listdir() if name.endswith("index")) == ["m-0.index", "m-2.index", "m-3.index"]
    assert saver.last_checkpoints == ["m-2", "m-3"]
    assert list(tf.train.get_checkpoint_state(".").all_model_checkpoint_paths) == ["./m-2", "./m-3"]


@pytest.mark.parametrize(
    ("name", "value", "path", "error"),
    [
        ("missing", 0.0, "m", tf.errors.NotFoundError),
        ("b", [0.0], "m", tf.errors.InvalidArgumentError),
        ("b", 0, "m", tf.errors.InvalidArgumentError),
        ("b", 0.0, "absent", ValueError),
        ("b", 0.0, None, ValueError),
    ],
)
def test_a_failed_restore_changes_nothing(name, value, path, error):
    Checkpoints([variable(1.0, name="a"), variable(1.0, name="b")]).save("m")
    a = tf.Variable(0.0)
    with pytest.raises(error):
        Checkpoints({"a": a, name: tf.Variable(value)}).restore(path)
    assert a.numpy() == 0


def test_a_newer_format_is_refused(monkeypatch):
    saver = Checkpoints([variable(1.0)])
    with monkeypatch.context() as patch:
        patch.setattr(checkpoints, "CHECKPOINT_FORMAT", 2)
        saver.save("m")
    with pytest.raises(ValueError, match="format 2"):
        saver.restore("m")
