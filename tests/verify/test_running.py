"""What happens around the two runs: trees, processes, failures and the command line."""

import importlib.util
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from click.testing import CliRunner

from migrator.cli import main
from migrator.driver import grouping
from migrator.errors import MigrationError
from migrator.passes.conversion import Conversion
from migrator.verify import interpreter, workspace
from migrator.verify.interpreter import Interpreter
from migrator.verify.run import Side, verify

PROGRAMS = Path(__file__).parent / "programs"
SPAWNS = """
import subprocess, sys, time
child = subprocess.Popen([sys.executable, "-c", "import time; time.sleep(300)"])
with open(sys.argv[1], "w") as file:
    file.write(str(child.pid))
time.sleep(300)
"""


@pytest.fixture
def check(tmp_path, old_python, new_python):
    def run(before, after=None, *arguments, **options):
        for name, text in (("before", before), ("after", after or before)):
            (tmp_path / name).mkdir(exist_ok=True)
            (tmp_path / name / "main.py").write_text(text)
        sides = Side(tmp_path / "before", old_python), Side(tmp_path / "after", new_python)
        return verify(*sides, ["main.py", *map(str, arguments)], **options)

    return run


def eventually(condition, seconds=10):
    deadline = time.monotonic() + seconds
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.05)
    return condition()


def is_gone(pid):
    try:
        os.kill(int(pid), 0)
        # In a container, nobody may reap an orphan.
        return sys.platform == "linux" and ") Z " in Path(f"/proc/{pid}/stat").read_text()
    except OSError:
        return True


def test_comparing_nothing_is_not_equal(check):
    verdict = check("print('done')")
    assert verdict.status == 2 and "nothing was compared" in verdict.reason


def test_failure_of_the_old_program_is_named(check):
    verdict = check("\nraise ValueError('no data')", "print(1)")
    assert verdict.status == 2 and "ValueError: no data (main.py:2)" in verdict.reason


def test_contrib_on_compat_points_to_real_tf1(check, old_python):
    verdict = check("import tensorflow as tf\nprint(len([tf.contrib]))", "print(1)")
    assert verdict.answer == "equal" if old_python.version < "2" else "--tf1-python" in str(verdict)


def test_keras_3_in_a_session_points_to_real_tf1(check, old_python):
    script = """
import tensorflow as tf
tf.keras.layers.Dense(1)
print(tf.Session().run(tf.constant(1.5)))
"""
    verdict = check(script, "print(1.5)")
    has_keras_2 = old_python.version < "2" or importlib.util.find_spec("tf_keras")
    assert verdict.answer == "equal" if has_keras_2 else verdict.status == 2 and "--tf1-python" in str(verdict)


def test_replaced_classes_still_pickle(check):
    script = """
import copy, datetime, pickle, random
import numpy as np
values = [np.random.RandomState(), random.Random(), datetime.datetime.now()]
values += [datetime.datetime.max, np.random.mtrand._rand]
numpy_state, state, now, *_ = pickle.loads(pickle.dumps(copy.deepcopy(values)))
print(numpy_state.rand(), state.random(), now.year, int(isinstance(values[-1], np.random.RandomState)))
"""
    verdict = check(script)
    assert verdict.answer == "equal" and verdict.printed[2:] == [(2017, 2017), (1, 1)], str(verdict)


def test_the_rounds_of_a_loop_draw_in_turn(check):
    before = """
import tensorflow as tf
print(tf.Session().run(tf.map_fn(lambda x: x * tf.random_uniform([]), tf.range(40.0))))
"""
    after = """
import tensorflow as tf
print(tf.function(lambda: tf.map_fn(lambda x: x * tf.random.uniform([]), tf.range(40.0)))().numpy())
"""
    assert check(before, after).answer == "equal"


def test_a_loop_without_draws_may_need_its_rounds_to_overlap(check):
    before = """
import tensorflow as tf
w, seen = tf.Variable(2.0), tf.Variable(0.0, trainable=False)
loss = tf.reduce_sum(tf.scan(lambda total, x: tf.tanh(total * w) + x, tf.range(3.0), tf.constant(1.0)))
with tf.control_dependencies([seen.assign(loss)]):
    train = tf.train.GradientDescentOptimizer(1.0).minimize(loss)
sess = tf.Session()
sess.run(tf.global_variables_initializer())
sess.run(train)
print("%.4f" % sess.run(w))
"""
    assert check(before, "print(1.8363)").answer == "equal"


def test_seeding_again_repeats_the_draws_on_both_sides(check):
    before = """
import tensorflow as tf
for number, seed in enumerate([1, 2, 1]):
    with tf.Graph().as_default(), tf.Session() as sess:
        tf.set_random_seed(seed)
        for _ in range(number):
            tf.constant(0)
        print(sess.run(tf.random_normal([])))
"""
    after = """
import tensorflow as tf
for seed in [1, 2, 1]:
    tf.random.set_seed(seed)
    print(tf.random.normal([]).numpy())
"""
    verdict = check(before, after)
    assert verdict.answer == "equal", str(verdict)
    assert verdict.printed[0] == verdict.printed[2] != verdict.printed[1]


ONE_MODEL_AFTER_ANOTHER = """
import tensorflow as tf
weights = []
for _ in range(3):
    weights.append(tf.Variable(tf.random_normal([2])))
    with tf.Session() as sess:
        sess.run(tf.global_variables_initializer())
        print(sess.run(weights[-1].assign_add({})))
"""
PORT_OF_EACH_MODEL = """
import tensorflow as tf
weights = []
for _ in range(3):
    weights.append(tf.Variable(tf.random.normal([2])))
    for earlier in {}:
        earlier.assign(tf.random.normal([2]))
    print(weights[-1].assign_add({}).numpy())
"""


@pytest.mark.parametrize(
    ("added", "started_again", "answer"),
    [
        ("[1.0, 1.0]", "[]", "equal"),
        ("[1.0, 1.0]", "weights[:-1]", "equal"),
        ("tf.add_n([tf.ones(2), *weights[:-1]])", "weights[:-1]", "equal"),
        ("tf.add_n([tf.ones(2), *weights[:-1]])", "[]", "different"),
    ],
)
def test_earlier_models_must_start_again_only_if_the_new_session_uses_them(check, added, started_again, answer):
    verdict = check(ONE_MODEL_AFTER_ANOTHER.format(added), PORT_OF_EACH_MODEL.format(started_again, added))
    assert verdict.answer == answer, str(verdict)


def test_restored_variable_needs_no_initial_value(check):
    before = """
import tensorflow as tf
w = tf.Variable(tf.random_normal([2]), name="w")
with tf.Session() as sess:
    sess.run(w.assign([1.0, 2.0]))
    print(sess.run(w + tf.random_normal([2])))
"""
    after = """
import tensorflow as tf
w = tf.Variable(tf.random.normal([2]), name="w")
w.assign([1.0, 2.0])
print((w + tf.random.normal([2])).numpy())
"""
    assert str(check(before, after)).startswith("equal: 1 variable")


def test_one_wrong_element_of_a_large_variable_shows(check):
    before = """
import tensorflow as tf
w = tf.Variable(tf.zeros([100000]), name="w")
with tf.Session() as sess:
    sess.run(w.initializer)
    sess.run(tf.scatter_add(w, [70010], [1.0]))
"""
    after = """
import tensorflow as tf
w = tf.Variable(tf.zeros([100000]), name="w")
w.scatter_add(tf.IndexedSlices([1.0], [70011]))
"""
    assert "w differs at the end" in check(before, after).reason


def test_trees_stay_as_they_were_even_where_data_is_linked(check, tmp_path, monkeypatch):
    monkeypatch.setattr(workspace, "COPY_BUDGET", 0)
    (tmp_path / "beside.txt").write_text("7")
    for side in ("before", "after"):
        (tmp_path / side / "data").mkdir(parents=True)
        for name in ("a", "b", "c"):
            (tmp_path / side / "data" / name).write_text("1")
    script = """
import os, pathlib, sys
import tensorflow as tf
print(os.path.islink("data/a"), open("../beside.txt").read())
with open("data/a", "a") as file:
    file.write("2")
with tf.io.gfile.GFile("data/b", "w") as file:
    file.write("3")
pathlib.Path("data/c").write_text("4")
pathlib.Path(sys.argv[1]).write_text("5")
print(*(open("data/" + name).read() for name in "abc"), open("log").read())
"""
    verdict = check(script, script, tmp_path / "before/log")
    assert [before for before, _ in verdict.printed] == [7, 12, 3, 4, 5] and verdict.answer == "equal"
    for side in ("before", "after"):
        assert sorted(os.listdir(tmp_path / side)) == ["data", "main.py"]
        assert [path.read_text() for path in (tmp_path / side / "data").iterdir()] == ["1"] * 3


def test_absolute_path_into_the_tree_is_not_written(check, tmp_path):
    verdict = check(f"open({str(tmp_path / 'before/log')!r}, 'w')")
    assert verdict.status == 2 and not (tmp_path / "before/log").exists()


def test_time_out_leaves_no_process(check, tmp_path):
    verdict = check(SPAWNS, SPAWNS, tmp_path / "pid", timeout=2)
    assert verdict.status == 2 and "--steps" in str(verdict)
    assert eventually(lambda: is_gone((tmp_path / "pid").read_text()))


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
def test_ending_the_command_leaves_no_process(tmp_path, ending):
    (tmp_path / "tree").mkdir()
    (tmp_path / "tree/main.py").write_text(SPAWNS)
    tree, pid = str(tmp_path / "tree"), tmp_path / "pid"
    with subprocess.Popen(
        [sys.executable, "-m", "migrator", "verify", tree, tree, "--", "main.py", str(pid)],
        cwd=Path(__file__).parents[2],
        env={**os.environ, "TMPDIR": str(tmp_path)},
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # A background job inherits it as ignored.
    ) as command:
        started = eventually(lambda: pid.exists() and pid.read_text(), 120)
        command.send_signal(ending)
        assert started and b"Traceback" not in command.communicate()[1]
    assert eventually(lambda: is_gone(pid.read_text()))


def test_python_without_tensorflow_is_named(tmp_path):
    python = tmp_path / "python"
    python.write_text(f'#!/bin/sh\nexec "{sys.executable}" -S -E "$@"\n')
    python.chmod(0o755)
    with pytest.raises(MigrationError, match="cannot run TensorFlow .*No module named"), Interpreter(python) as bare:
        assert bare.version


@pytest.mark.skipif("TF1_PYTHON" not in os.environ, reason="TF1_PYTHON does not name a Python with TensorFlow 1.15")
def test_real_tf1_as_the_old_side():
    sides = [str(PROGRAMS / "draws" / side) for side in ("before", "after")]
    result = CliRunner().invoke(main, ["verify", *sides, "--tf1-python", os.environ["TF1_PYTHON"], "--", "main.py"])
    assert result.exit_code == 0 and result.stdout.startswith("equal"), result.output


@pytest.mark.parametrize(("port", "status"), [("print(1.0)\n", 0), ("print(2.0)\n", 1), ("import absent\n", 2)])
def test_apply_verify_writes_only_what_is_equal(tmp_path, monkeypatch, old_python, new_python, port, status):
    monkeypatch.setattr(interpreter, "Interpreter", lambda python, old=False: old_python if old else new_python)
    monkeypatch.setattr(Interpreter, "close", lambda self: None)
    monkeypatch.setattr(grouping, "convert", lambda *_, **__: Conversion(changed={"main.py": port}))
    (tmp_path / "tree").mkdir()
    script, original = tmp_path / "tree/main.py", "import tensorflow\nprint(2 / 2)\n"
    script.write_text(original)
    arguments = ["apply", str(script.parent), "--verify", "--report", str(tmp_path / "r.html"), "--", "main.py"]
    result = CliRunner().invoke(main, arguments)
    assert result.exit_code == status, result.output
    assert script.read_text() == (original if status else port)
    assert "Running your code" in result.stderr and (tmp_path / "r.html").exists()
