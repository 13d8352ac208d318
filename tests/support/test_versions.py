"""Migrating more of a project that already has a support module.

`data/release-0.1.0` is that release's output, with the checkpoint that one run of it wrote. The expected losses are
TensorFlow 1.15's.
"""

import runpy
import shutil
import sys
from pathlib import Path

import pytest
import tensorflow as tf

import migrator
from migrator.support.inputs import Input
from migrator.support.released import feeding_variables, pick, takes
from migrator.support.store import variable
from migrator.write.bundle import available
from migrator.write.support_file import HEADER, VERSION, version, written

RELEASED = Path(__file__).parent / "data" / "release-0.1.0"
FIRST_LOSSES, RESUMED_LOSSES = [9.0, 7.289999], [5.7659416, 4.4300222]
LATER = """\
import tensorflow as tf

x = tf.placeholder(tf.float32, [None, 2])
with tf.variable_scope("later"):
    w = tf.get_variable("w", [2, 1], initializer=tf.ones_initializer())
loss = tf.reduce_mean(tf.square(tf.matmul(x, w)))
optimizer = tf.train.AdamOptimizer(0.1)
train_op = optimizer.minimize(loss)
with tf.Session() as sess:
    sess.run(tf.global_variables_initializer())
    for _ in range(2):
        print(sess.run([train_op, loss], {x: [[1, 2]]})[1])
"""


@pytest.fixture
def project(tmp_path, monkeypatch):
    shutil.copytree(RELEASED, tmp_path, dirs_exist_ok=True)
    for path in tmp_path.glob("*.py.txt"):
        path.rename(path.with_suffix(""))
    (tmp_path / "later.py").write_text(LATER)
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    return tmp_path


@pytest.fixture
def printed(capsys):
    def run(script):
        try:
            runpy.run_path(script)
        finally:
            for name in ("tf_support", "tf_support_2", "layers"):
                sys.modules.pop(name, None)
        return pytest.approx([float(line) for line in capsys.readouterr().out.split()], rel=1e-5)

    return run


def migrated(project):
    result = migrator.migrate(project)
    for change in result.changes:
        (project / change.path).write_bytes(change.after)
    return result


def edit(project, old="epsilon: Any = 1e-8", new="epsilon: Any = 1e-9"):
    text = (project / "tf_support.py").read_text()
    assert old in text
    (project / "tf_support.py").write_text(text.replace(old, new))


def test_a_released_module_is_replaced_whole_and_its_checkpoints_restore(project, printed):
    result = migrated(project)
    assert result.ok and [change.path for change in result.changes] == ["later.py", "tf_support.py"]
    text = (project / "tf_support.py").read_text()
    assert text.startswith(HEADER) and version(text) == VERSION and "class _SlotOptimizer" not in text
    assert printed("train.py") == RESUMED_LOSSES and printed("later.py") == FIRST_LOSSES


def test_a_new_module_serves_the_old_code_that_comes_to_import_it():
    text = written("tf_support", ["GradientDescent"], [(RELEASED / "layers.py.txt").read_text()])
    assert "def get_variable(" in text and "def ones_initializer(" in text


def test_every_name_that_released_code_could_import_still_exists():
    assert set(RELEASED.with_name("names-0.1.0.txt").read_text().split()) <= available()


def test_a_released_step_takes_a_feed_and_a_fed_variable(either_mode):
    x, weight = Input(tf.float32, [None]), variable(2.0)

    @takes(x)
    @tf.function
    def step(x, wanted):
        return pick(wanted, scaled=x * weight, total=tf.reduce_sum(x))

    assert step(feed={x: [1, 2]}, wanted={"sum": "total"}) == {"sum": 3}
    assert feeding_variables(step)(feed={x: [1, 2], weight: 5}, wanted="scaled").tolist() == [5, 10]
    assert step([1, 2], "scaled").tolist() == [2, 4]


@pytest.mark.parametrize(
    "change",
    [
        (),
        ("class Adam(", "# Ours.\nclass Adam("),
        ("import numpy as np", "# Ours.\nimport numpy as np"),
        ("tf2-migrate. Keep", "tf2-migrate. Support version 99. Keep"),
    ],
    ids=["code", "comment", "comment on an import", "later version"],
)
def test_a_module_that_cannot_be_replaced_is_left_alone(project, change):
    edit(project, *change)
    assert [change.path for change in migrated(project).changes] == ["later.py", "tf_support_2.py"]


def test_programs_on_two_versions_both_run(project, printed):
    edit(project)
    assert migrated(project).ok
    assert printed("train.py") == RESUMED_LOSSES and printed("later.py") == FIRST_LOSSES


def test_one_program_never_gets_two_modules(project):
    edit(project)
    (project / "train.py").unlink()
    (project / "later.py").write_text(f"import layers\n{LATER}")
    result = migrated(project)
    assert not result.ok and not result.changes
    assert any("runs with layers.py, which imports tf_support.py" in finding.message for finding in result.findings)


def test_a_later_run_adds_the_methods_that_it_mentions_and_keeps_edits(project, printed):
    for name in ("tf_support.py", "train.py", "layers.py"):
        (project / name).unlink()
    migrated(project)
    assert "def get_slot_names" not in (project / "tf_support.py").read_text()
    edit(project, "Keras's optimizers give other numbers.", "Ours.")
    (project / "slots.py").write_text(LATER + "print(len(optimizer.get_slot_names()))\n")
    assert migrated(project).ok
    text = (project / "tf_support.py").read_text()
    assert "Ours." in text and text.count("class Optimizer(") == 1
    assert printed("slots.py") == [*FIRST_LOSSES, 2]
