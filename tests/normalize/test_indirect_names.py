"""Runs and names that a program reaches indirectly get their plain TF1 spelling."""

import pytest

from tests.normalize.test_rewordings import reworded
from tests.stages import script

SCOPE = "with tf.variable_scope('a') as scope:\n    v = tf.get_variable('v', [])\nprint({})"

# For each: the program, with {} for the part that changes; that part; and what it becomes.
REWORDINGS = {
    "all arguments passed on": (
        "START\n{}\nrun(w)",
        "def run(*args, **kwargs): return sess.run(*args, **kwargs)",
        "def run(fetches, feed_dict=None): return sess.run(fetches, feed_dict)",
    ),
    "keywords passed on": (
        "START\ndef run(**more): return sess.run(w, {})\nrun()",
        "**more",
        'feed_dict=more.get("feed_dict")',
    ),
    "run as a function": (
        "START\nprint(list(map({}, [w])))",
        "sess.run",
        "lambda fetches, feed_dict=None: sess.run(fetches, feed_dict)",
    ),
    "name in a string": ("t = {}(x)", "getattr(tf.nn, 'relu')", "tf.nn.relu"),
    "missing name with a default": ("t = {}(x)", "getattr(tf.nn, 'gelu', tf.tanh)", "(tf.tanh)"),
    "variables of a scope": (SCOPE, "scope.global_variables()", 'tf.global_variables(scope.name + "/")'),
    "session entered for good": ("START\n{}.__enter__()\nw.eval()", "sess.as_default()", "sess"),
    "annotation of a session": ("def f(s: {}): return s.run(w)\nSTART\nf(sess)", "tf.Session", "object"),
    "annotation of an op": ("def f() -> {}: return w.assign(1.0)\nf()", "tf.Operation", "tf.Tensor"),
    "class of a tensor": ("print({})", "x.__class__ == tf.Tensor", "isinstance(x, tf.Tensor)"),
    "one of several types": ("print({})", "type(x) not in [tf.Tensor, list]", "not isinstance(x, (tf.Tensor, list))"),
    "data helper of Keras": (
        "{}\nprint(pad([[1]]))",
        "from keras.preprocessing.sequence import pad_sequences as pad",
        "from tensorflow.keras.preprocessing.sequence import pad_sequences as pad",
    ),
}


@pytest.mark.parametrize("name", REWORDINGS)
def test_one_batch_rewords(name):
    program, before, after = REWORDINGS[name]
    assert list(reworded(script(program.replace("{}", before)))) == [script(program.replace("{}", after))]


def test_keras_stays_if_the_program_takes_more_than_data_helpers_from_it():
    source = "from keras.datasets import mnist\nfrom keras.layers import Dense\nmnist.load_data()\nprint(Dense)"
    assert list(reworded(script(source))) == []
