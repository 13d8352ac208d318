"""Habits of research repositories that must not stand in the way, and their near misses, which must."""

import pytest

from migrator.driver.grouping import convert
from tests.stages import script

NET = "import tensorflow as tf\ndef scaled(x):\n    return tf.log(x)\n"
USE = "t = scaled(x * w)\nSTART\nprint(sess.run(t, {x: 1}))"
WORKER = """
import multiprocessing
def work():
    v = tf.Variable(1.0)
    with tf.Session() as own:
        own.run(v.initializer)
        print(own.run(v))
"""


def errors(conversion):
    return sorted({finding.code for finding in conversion.findings if finding.severity == "error"})


def converted(source, **others):
    conversion = convert({"main.py": script(source), **others})
    assert errors(conversion) == []
    return conversion


def test_a_module_beside_the_script_may_edit_the_path():
    paths = "import os, sys\nsys.path.insert(0, os.path.join(os.path.dirname(__file__), '..', 'lib'))\n"
    main = script(f"import _init_paths\nfrom model.net import scaled\n{USE}")
    conversion = convert({"tools/main.py": main, "tools/_init_paths.py": paths, "lib/model/net.py": NET})
    assert errors(conversion) == []
    assert "tf.math.log" in conversion.changed["lib/model/net.py"]


def test_of_two_namesakes_the_one_that_holds_the_module_is_imported():
    main = script(f"from speech.net import scaled\n{USE}")
    conversion = convert({"speech/main.py": main, "speech/speech.py": "", "speech/net.py": NET})
    assert errors(conversion) == []
    assert "tf.math.log" in conversion.changed["speech/net.py"]


def test_a_flag_may_be_read_and_set_by_its_name():
    source = """
        FLAGS = tf.app.flags.FLAGS
        tf.app.flags.DEFINE_float("rate", 1.0, "")
        setattr(FLAGS, input(), getattr(FLAGS, input()))
        START
        print(sess.run(w * FLAGS.rate))
    """
    assert "setattr(FLAGS, input(), getattr(FLAGS, input()))" in converted(source).changed["main.py"]


def test_a_name_may_hold_a_tensor_at_first_and_an_image_later():
    source = """
        import scipy.misc
        t = w * x
        START
        if flag:
            t = sess.run(t, {x: 1})
        if flag:
            scipy.misc.imresize(t, 2)
    """
    assert "NotImplementedError" not in converted(source).changed["main.py"]


def test_a_feed_by_the_names_of_attributes_is_not_taken_for_one_of_a_variable():
    source = """
        class Net:
            def __init__(self):
                self.x, self.w = x, w
                self.train = tf.train.GradientDescentOptimizer(0.1).minimize(w * x)
        net = Net()
        START
        sess.run(net.train, {getattr(net, name): 1.0 for name in input().split()})
    """
    assert "model.compute(net.train" in converted(source).changed["main.py"]


@pytest.mark.parametrize("fetches", ["outside.loss", "[w, outside.Net().loss]", "{'a': w, 'b': outside.loss}"])
def test_a_fetch_that_a_library_made_is_refused(fetches):
    assert errors(convert({"main.py": script(f"import outside\nSTART\nsess.run({fetches})")})) == ["TM301"]


@pytest.mark.parametrize("call", ["outside.Attack().generate(x)", "outside.Layer()(x)"])
def test_a_tensor_that_goes_to_an_object_of_a_library_is_refused(call):
    source = f"import outside\nt = tf.square({call})\nSTART\nsess.run(t, {{x: 1}})"
    assert errors(convert({"main.py": script(source)})) == ["TM303"]


def test_a_list_of_fetches_may_hold_a_library_object_under_another_setting():
    converted("import outside\nt = outside.Scorer() if flag else w * 2\nSTART\nif not flag:\n    sess.run(t)")


def test_a_process_that_starts_after_its_parent_has_built_a_graph_is_refused():
    late = "worker = multiprocessing.Process(target=work)\nu = tf.Variable(2.0)\nworker.start()\n"
    assert errors(convert({"main.py": f"import tensorflow as tf\n{WORKER}{late}"})) == ["TM306"]


@pytest.mark.parametrize("name", ["LinearOperatorTriL", "LinearOperatorLowerTriangular"])
def test_the_triangular_mask_of_contrib_is_that_of_linalg(name):
    source = f"t = tf.contrib.linalg.{name}(x * w).to_dense()\nSTART\nsess.run(t, {{x: [[1.0]]}})"
    assert "tf.linalg.LinearOperatorLowerTriangular(x * self.w).to_dense()" in converted(source).changed["main.py"]


def test_compiled_ops_keep_their_calls_and_gradients():
    source = """
        ops = tf.load_op_library("ops.so")
        tf.NoGradient("Nearest")
        @tf.RegisterGradient("Cube")
        def cube_gradient(op, slope):
            return 3 * tf.square(op.inputs[0]) * slope
        train = tf.train.GradientDescentOptimizer(0.1).minimize(ops.cube(w * x) + ops.nearest(w))
        START
        sess.run(train, {x: 1})
    """
    conversion = converted(source)
    assert [finding.code for finding in conversion.findings] == ["TM454"]
    for kept in ('tf.no_gradient("Nearest")', '@register_gradient("Cube")', "ops.cube(self.w * x)"):
        assert kept in conversion.changed["main.py"]
