"""`--fallback compat`: the text that it writes, which programs it moves, and that they give TF 1.15's numbers."""

import functools
import importlib
import os
import re
import subprocess
import sys
from pathlib import Path
from textwrap import dedent

import pytest
from click.testing import CliRunner

import migrator
from migrator.cli import main
from migrator.driver import grouping
from migrator.driver.blame import Refused
from migrator.fallback import places
from migrator.findings import Finding
from migrator.verify.compare import compare
from tests.verify.fixture import FOLDER, ending, load

TF = "import tensorflow as tf\n"
V1 = "import tensorflow.compat.v1 as tf\n"
OFF = "tf.disable_v2_behavior()\n"
KERAS = 'import os\n\nos.environ["TF_USE_LEGACY_KERAS"] = "1"  # Read when TensorFlow loads.\n\n'
AS_WRITTEN = (
    """tf.config.optimizer.set_experimental_options({"disable_meta_optimizer": True})  # Keeps TF1's gradients.\n"""
)
REFUSED = "tf.train.SessionManager()\n"
NATIVE = "with tf.Session() as sess:\n    print(sess.run(helper.double(tf.constant(1.0))))\n"


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


@pytest.fixture
def migrate(tmp_path):
    """Gives the result and the new texts, having checked that a second run changes nothing."""

    def run(**files):
        write(tmp_path, {f"{name}.py": text for name, text in files.items()})
        result = migrator.migrate(tmp_path, fallback="compat")
        result.write()
        again = migrator.migrate(tmp_path, fallback="compat")
        assert again.diff() == ""
        assert compat_entries(again) == compat_entries(result)
        return result, {path.stem: path.read_text() for path in tmp_path.glob("*.py")}

    return run


def compat_entries(result):
    return [program.entry for program in result.programs if program.status == "compat"]


def statuses(result):
    return {program.entry.removesuffix(".py"): program.status for program in result.programs}


def messages(result, code):
    return "\n".join(finding.message for finding in result.findings if finding.code == code)


REWRITES = {
    "plain": (TF, V1 + OFF),
    "a comment stays": ("import tensorflow as tf  # 1.x\n", "import tensorflow.compat.v1 as tf  # 1.x\n" + OFF),
    "already on compat.v1": (V1 + OFF, V1 + OFF),
    "several modules": ("import sys, tensorflow as tf\n", V1 + OFF + "import sys; import tensorflow.compat.v1 as tf\n"),
    "settings stay first": (
        f"import os\nos.environ['CUDA_VISIBLE_DEVICES'] = ''\n{TF}",
        f"import os\nos.environ['CUDA_VISIBLE_DEVICES'] = ''\n{V1}{OFF}",
    ),
    "public modules": (
        TF + "from tensorflow import nn, train as t\n",
        V1 + OFF + "from tensorflow.compat.v1 import nn, train as t\n",
    ),
    "contrib in the core": (
        TF + "a = tf.contrib.data.map_and_batch(f, 2)\nb = tf.contrib.framework.nest.flatten(a)\n",
        V1 + OFF + "a = tf.data.experimental.map_and_batch(f, 2)\nb = tf.nest.flatten(a)\n",
    ),
    "xavier": (
        TF + "a = tf.contrib.layers.xavier_initializer(seed=1)\n",
        V1 + OFF + "a = tf.glorot_uniform_initializer(seed=1)\n",
    ),
    "a flag as a size": (
        TF + "def f(n, noisy=True):\n    shape = [n, noisy]\n    return tf.get_variable('v', shape=shape)\n",
        V1 + OFF + "def f(n, noisy=True):\n    shape = [n, int(noisy)]\n    return tf.get_variable('v', shape=shape)\n",
    ),
    "a name in a text": (
        TF + "__import__\nfind('tf.train.AdamOptimizer', 'tf.add', kind == 'tf.log')\n",
        V1 + OFF + AS_WRITTEN + "__import__\nfind('tf.compat.v1.train.AdamOptimizer', 'tf.add', kind == 'tf.log')\n",
    ),
    "tensorboard's summaries": (
        TF + "from tensorboard import summary\nfrom tensorboard.summary import pr_curve\n",
        V1 + OFF + "from tensorboard.summary import v1 as summary\nfrom tensorboard.summary.v1 import pr_curve\n",
    ),
    "cells": (
        TF + "from tensorflow.contrib import rnn\nrnn.static_rnn(rnn.GRUCell(2), x)\n",
        KERAS + V1 + OFF + "from tensorflow.compat.v1.nn import rnn_cell as rnn\ntf.nn.static_rnn(rnn.GRUCell(2), x)\n",
    ),
    "slim": (
        TF + "slim = tf.contrib.slim\nslim.conv2d(x, 2, 3)\n",
        KERAS + V1 + "import tf_slim\n" + OFF + "slim = tf_slim\nslim.conv2d(x, 2, 3)\n",
    ),
    "a private module": (
        TF + "from tensorflow.python.framework import ops\nops.reset_default_graph()\n",
        V1 + OFF + "tf.reset_default_graph()\n",
    ),
    "a private member that moved": (
        TF + "from tensorflow.python.ops.array_ops import stack\n",
        V1 + OFF + "from tensorflow.compat.v1 import stack\n",
    ),
    "contrib that is private now": (
        TF + "from tensorflow.contrib.staging import StagingArea\nStagingArea([tf.int32])\n",
        V1 + OFF + "from tensorflow.python.ops.data_flow_ops import StagingArea\nStagingArea([tf.int32])\n",
    ),
    "flags": (
        TF + "from tensorflow.app import flags\nfrom tensorflow.python.platform.flags import FLAGS\n",
        V1 + OFF + "from tensorflow.compat.v1 import flags\nFLAGS = tf.flags.FLAGS\n",
    ),
    "output of tf_upgrade_v2": (
        TF + "tf.compat.v1.log(tf.nn.moments(x=x, axes=0), tf.strings.split(input=x))\n",
        V1 + OFF + "tf.compat.v1.log(tf.nn.moments(x=x, axes=0), tf.strings.split(input=x))\n",
    ),
    "keywords that only TF2 has": (
        TF + "tf.image.resize(x, size, antialias=True)\n",
        V1 + OFF + "tf.compat.v2.image.resize(x, size, antialias=True)\n",
    ),
    "a version shim": (
        TF + "try:\n    a = tf.pack\nexcept AttributeError:\n    a = tf.stack\n",
        V1 + OFF + "try:\n    a = tf.pack\nexcept AttributeError:\n    a = tf.stack\n",
    ),
    "names from before 1.0": (
        TF + "tf.mul(tf.pack(a), tf.select(c, t=a, e=b))\ntf.image_summary('x', a, max_images=2)\n",
        V1 + OFF + "tf.multiply(tf.stack(a), tf.where(c, x=a, y=b))\ntf.summary.image('x', a, max_outputs=2)\n",
    ),
    "the order from before 1.0": (
        TF + "é = tf.concat(1, tf.split(0, 2, a))\ntf.nn.sigmoid_cross_entropy_with_logits(a, targets=b)\n",
        V1
        + OFF
        + "é = tf.concat(axis=1, values=tf.split(axis=0, num_or_size_splits=2, value=a))\n"
        + "tf.nn.sigmoid_cross_entropy_with_logits(logits=a, labels=b)\n",
    ),
    "a docstring stays first": (
        f'"""Doc."""\nfrom __future__ import division\n{TF}tf.layers.dense(x, 1)\n',
        f'"""Doc."""\nfrom __future__ import division\n{KERAS}{V1}{OFF}tf.layers.dense(x, 1)\n',
    ),
}


@pytest.mark.parametrize("case", REWRITES)
def test_rewrite(case, migrate):
    before, after = REWRITES[case]
    result, texts = migrate(main=before + REFUSED)
    assert texts["main"] == after + REFUSED
    assert statuses(result) == {"main": "compat"} and result.ok
    assert ("tf_keras" in messages(result, "TM406")) == (KERAS in after)
    assert ("tf_slim" in messages(result, "TM406")) == ("tf_slim" in after)


@pytest.mark.parametrize(
    ("line", "advice"),
    [
        ("tf.estimator.BaselineClassifier(f)", "Estimators are gone"),
        ("tf.contrib.learn.RunConfig()", "Estimators are gone"),
        ("tf.contrib.memory_stats.BytesLimit()", "no counterpart"),
        ("tf.contrib.crf.crf_log_likelihood(a, b, c)", "transition_params"),
        ("tf.scalar_summary('a', x, name='b')", "Call tf.summary.scalar"),
        ("tf.nn.seq2seq.rnn_decoder(a, b, c)", "no counterpart"),
        ("import tensorlayer as tl", "no release"),
        ("tf.contrib.distributions.Poisson(1.0)", "tensorflow_probability"),
        ("from tensorflow.contrib.rnn import *", "by name"),
        ("import keras", "Keras 3"),
    ],
)
def test_what_compat_v1_lacks_is_refused(line, advice, migrate):
    source = f"{TF}{REFUSED}{line}\n"
    result, texts = migrate(main=source)
    assert texts == {"main": source} and statuses(result) == {"main": "refused"} and not result.ok
    [finding] = [finding for finding in result.findings if finding.code == "TM211"]
    assert finding.line == 3 and advice in finding.message


@pytest.mark.parametrize("call", ["util.make_tensor_proto(1)", "slim.get_unique_variable('w')"])
def test_its_own_renames_do_not_change_the_next_verdict(call, migrate):
    result, _ = migrate(main=f"{TF}print(tf.contrib.{call})\n")
    assert result.ok and result.changes


def test_a_mended_program_becomes_native(migrate):
    source = TF + "w = tf.get_variable('w', [1], regularizer=tf.contrib.layers.l2_regularizer(0.1))\n"
    _, texts = migrate(main=source + REFUSED)
    result, texts = migrate(main=texts["main"].replace(REFUSED, ""))
    assert statuses(result) == {"main": "migrated"}
    assert "compat" not in texts["main"] and "tf_slim" not in texts["main"]


def test_what_mends_a_package_goes_when_the_program_becomes_native(migrate):
    source = TF + "x = tf.contrib.layers.batch_norm(tf.ones([2, 2]))\n"
    _, texts = migrate(main=source + REFUSED)
    assert "BatchNormalization=tf.layers.BatchNormalization" in texts["main"]
    result, texts = migrate(main=texts["main"].replace(REFUSED, ""))
    assert statuses(result) == {"main": "migrated"} and "import_module" not in texts["main"]


def test_upgraded_code_keeps_the_meanings_of_tensorflow_2(migrate):
    rest = "tf.compat.v1.disable_v2_behavior()\ntf.compat.v1.train.SessionManager()\n"
    _, texts = migrate(main=f"{TF}{rest}tf.where(c, tf.exp(x), y)\n")
    assert texts["main"] == f"{V1}{rest}tf.compat.v2.where(c, tf.exp(x), y)\n"


def test_v2_is_off_before_a_module_builds_its_graph(migrate):
    model = TF + "x = tf.placeholder(tf.float32)\n" + REFUSED
    _, texts = migrate(main="import sys\nimport model\n", model=model)
    assert texts == {"main": f"import sys\n{V1}{OFF}import model\n", "model": model.replace(TF, V1)}


def test_a_users_own_tf_keeps_its_meaning(migrate):
    _, texts = migrate(main="import model\ntf = 3\n", model=TF + REFUSED)
    assert texts["main"] == "import tensorflow.compat.v1 as tf1\ntf1.disable_v2_behavior()\nimport model\ntf = 3\n"


def test_a_file_shared_with_a_native_program_serves_both(migrate, tmp_path):
    helper = TF + "def double(x):\n    return tf.add(x, x)\n"
    head = TF + "import helper\n"
    result, texts = migrate(helper=helper, new=head + NATIVE, old=head + "tf.train.maybe_batch\n" + NATIVE)
    assert statuses(result) == {"new": "migrated", "old": "compat"} and texts["helper"] == helper
    runs = [
        subprocess.Popen([sys.executable, name], cwd=tmp_path, stdout=subprocess.PIPE) for name in ("new.py", "old.py")
    ]
    assert [run.communicate()[0].strip() for run in runs] == [b"2.0", b"2.0"]


@pytest.mark.parametrize(("call", "expected"), [("load", "compat"), ("title", "migrated")])
def test_a_module_that_only_pythonpath_finds_decides_with_its_user(call, expected, migrate):
    store = "def title():\n    return 'x'\ndef load():\n    _make()\ndef _make():\n    tf.log(1.0, name='x')\n"
    user = f"import store\nstore.{call}()\nprint(tf.Session().run(tf.constant(1.0)))\n"
    files = {"src/store": TF + store, "src/owner": f"{TF}import store\n{REFUSED}", "tools/user": TF + user}
    result, _ = migrate(**files)
    assert statuses(result)["tools/user"] == expected
    assert ("add src to `sys.path`" in "".join(map(str, result.findings))) == (call == "load")


def test_a_module_that_only_pythonpath_finds_must_be_able_to_move(migrate):
    store = TF + "def cell(x):\n    return tf.contrib.rnn.GridLSTMCell(x)\n"
    files = {"src/store": store, "tools/user": TF + "import store\ntf.Session().run(store.cell(tf.constant(1)))\n"}
    result, _ = migrate(**files)
    assert statuses(result)["tools/user"] == "refused" and "GridLSTMCell" in messages(result, "TM211")


def test_a_module_that_a_setting_names_moves_with_its_loader(migrate):
    loader = TF + "from importlib import import_module\nNET = 'nets.small.build'\n" + REFUSED
    net = TF + "def build(x):\n    return tf.log(x)\n"
    result, _ = migrate(**{"main": loader, "nets/small": net, "nets/other": net})
    assert statuses(result) == {"main": "compat", "nets/small": "compat", "nets/other": "migrated"}


def test_a_program_tied_to_a_refused_one_moves_with_it(migrate):
    helper = TF + "def double(x):\n    return tf.log(x)\n"
    head = TF + "import helper\n"
    result, texts = migrate(helper=helper, new=head + NATIVE, old=head + REFUSED)
    assert statuses(result) == {"new": "compat", "old": "compat"} and texts["helper"] == helper.replace(TF, V1)


def test_a_program_that_cannot_move_holds_back_its_files(migrate):
    head = TF + "import helper\n"
    files = {
        "helper": TF + "log = tf.log\n",
        "old": head + REFUSED,
        "stuck": head + "tf.estimator.BaselineClassifier(f)\n",
    }
    result, texts = migrate(**files)
    assert texts == files and set(statuses(result).values()) == {"refused"}
    assert "the refused stuck.py depends on" in messages(result, "TM211")


@pytest.mark.parametrize(
    ("call", "importing", "cause"),
    [("tf.nn.dropout(x, 0.9)", "import helper", "another meaning"), ("tf.add(x, x)", "from helper import *", "takes")],
)
def test_a_file_shared_with_tensorflow_2_code_must_mean_the_same(call, importing, cause, migrate):
    files = {
        "helper": f"{TF}def f(x):\n    return {call}\n",
        "new": "import helper\n",
        "old": f"{TF}{importing}\n{REFUSED}",
    }
    result, texts = migrate(**files)
    assert texts == files and cause in messages(result, "TM211")


def test_the_mnist_reader_comes_from_the_support_module(migrate):
    source = dedent("""\
        import tensorflow as tf
        from tensorflow.examples.tutorials.mnist import input_data
        tf.set_random_seed(1)
        mnist = input_data.read_data_sets("data")
    """)
    result, texts = migrate(main=source + REFUSED)
    assert texts["main"].startswith(f"{V1}from tf_support import read_data_sets\n{OFF}tf.set_random_seed(1)\n")
    assert "def read_data_sets(" in texts["tf_support"] and "`seed`" in messages(result, "TM406")


@pytest.mark.parametrize(("source", "status"), [(REFUSED, 0), ("tf.estimator.BaselineClassifier(f)\n", 1)])
def test_exit_status(source, status, tmp_path):
    write(tmp_path, {"main.py": TF + source})
    assert CliRunner().invoke(main, ["apply", str(tmp_path), "--fallback", "compat"]).exit_code == status


@pytest.mark.parametrize("name", ["fetch-by-reflection", "restore-by-name", "uninitialized-read"])
def test_numbers_match_tensorflow_1(name, new_python, tmp_path, monkeypatch):
    monkeypatch.setattr(grouping, "attempt", lambda *_: Refused([Finding("main.py", 1, 1, "TM304", "refused")]))
    fixture = load(FOLDER / name)
    result = migrator.migrate(fixture.source, fallback="compat")
    assert result.ok and compat_entries(result)
    for (old, _), new in zip(
        fixture.recorded(), fixture.run(new_python, tmp_path.resolve(), result.changes), strict=True
    ):
        assert new.how == "finished", new.error
        verdict = compare(old, ending(new), fixture.tolerance)
        assert verdict.answer == "equal", str(verdict)


def test_the_summary_says_whether_the_fallback_would_take_a_program(tmp_path):
    write(tmp_path, {"a.py": TF + REFUSED, "b.py": TF + REFUSED + "tf.contrib.memory_stats.BytesLimit()\n"})
    output = CliRunner().invoke(main, ["scan", str(tmp_path)]).output
    assert re.search(r"a.py\n.*\n +--fallback compat would move it.*\n.*b.py\n.*\n.*would not take it", output)


def test_contrib_and_gradients_give_the_numbers_of_tensorflow_1(migrate, tmp_path):
    """`in_a_graph.out` is what TensorFlow 1.15.5 printed for the program."""
    here = Path(__file__).parent
    result, texts = migrate(main=(here / "in_a_graph.txt").read_text())
    assert statuses(result) == {"main": "compat"}
    assert all(re.search(rf"(def|class) {name}\b", texts["tf_support"]) for name in places.STATELESS)
    printed = subprocess.check_output([sys.executable, "main.py"], cwd=tmp_path, text=True)
    expected = (here / "in_a_graph.out").read_text()
    assert list(map(float, printed.split())) == pytest.approx(list(map(float, expected.split())), rel=1e-4, abs=1e-6)


def test_every_core_place_exists():
    v1 = importlib.import_module(places.V1)
    for place in places.MOVED.values():
        if not places.needs_tf_keras(place):
            assert functools.reduce(getattr, place.removeprefix(f"{places.V1}.").split("."), v1) is not None


def test_layers_cells_and_slim_run_with_the_packages_that_are_named(migrate, tmp_path):
    if not all(map(importlib.util.find_spec, ("tf_keras", "tf_slim"))):
        pytest.skip("needs tf_keras and tf_slim")
    source = dedent(f"""\
        import tensorflow as tf
        from tensorflow.contrib import rnn, slim
        tf.train.maybe_batch
        x = slim.fully_connected(tf.layers.dense(tf.ones([1, 2]), 2), 2)
        rnn.static_rnn(rnn.BasicRNNCell(2), [x], dtype=tf.float32)
        assert all(hasattr(slim, name) for name in {sorted(places.SLIM_MEMBERS)})
        print(*(variable.op.name for variable in tf.global_variables()[::2]))
    """)
    migrate(main=source)
    environment = {name: value for name, value in os.environ.items() if name != "TF_USE_LEGACY_KERAS"}
    printed = subprocess.check_output([sys.executable, "main.py"], cwd=tmp_path, env=environment, text=True)
    assert printed.split() == ["dense/kernel", "fully_connected/weights", "rnn/basic_rnn_cell/kernel"]


def test_packages_run_with_the_names_that_are_put_back(migrate, tmp_path):
    """TensorFlow 1.15.5 printed the numbers, but for TFLearn's shape."""
    if not all(map(importlib.util.find_spec, ("tf_keras", "tf_slim", "tflearn"))):
        pytest.skip("needs tf_keras, tf_slim and tflearn")
    source = dedent("""\
        import tflearn
        import numpy as np
        import tensorflow as tf
        from tensorflow.contrib import slim
        tf.train.SessionManager
        training = tf.placeholder(tf.bool, [])
        x = tf.constant(np.sin(np.arange(48.0)).reshape(2, 2, 4, 3), tf.float32)
        outputs = [
            slim.batch_norm(x, is_training=training, scale=True, decay=0.5),
            slim.batch_norm(x, is_training=training, updates_collections=None, decay=0.5),
            slim.batch_norm(x[0], is_training=training, decay=0.5),
            slim.batch_norm(x[0, 0], decay=0.5),
            slim.conv2d(x, 2, 1, normalizer_fn=slim.batch_norm, weights_initializer=tf.ones_initializer()),
            slim.batch_norm(x, scope="BatchNorm", reuse=True, is_training=False, scale=True),
        ]
        with tf.Session() as sess:
            sess.run(tf.global_variables_initializer())
            sess.run([outputs[:5], tf.get_collection("update_ops")], {training: True})
            print(*(np.abs(one).sum() for one in sess.run(outputs, {training: False})))
        print(tflearn.fully_connected(tflearn.input_data([None, 3]), 4).shape[1])
    """)
    migrate(main=source)
    printed = subprocess.check_output([sys.executable, "main.py"], cwd=tmp_path, text=True).split()[-7:]
    expected = [34.08992, 34.08992, 16.85134, 11.26210, 14.18190, 34.08992, 4]
    assert list(map(float, printed)) == pytest.approx(expected, rel=1e-5)
