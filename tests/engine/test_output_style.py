"""How the migrated text reads: names, layout, and what is left where code moved away."""

import re
from textwrap import dedent

import pytest

from migrator.analyse.sources import File
from migrator.check.output import check
from migrator.driver.grouping import convert
from tests.verify.fixture import FOLDER

HEAD = "import tensorflow as tf\n\nx = tf.placeholder(tf.float32, [None, 2])\nsess = tf.Session()\n"
INITIALIZE = "sess.run(tf.global_variables_initializer())\n"


def migrated(body, head=HEAD):
    conversion = convert({"main.py": head + dedent(body)})
    assert conversion.programs[0].status == "migrated", conversion.findings
    return conversion.changed["main.py"]


def methods(text):
    return re.findall(r"def (\w+)\(self", text)


@pytest.mark.parametrize(
    ("tensors", "name"),
    [
        ("y", "compute_y"),
        ("y_pred", "predict"),
        ("loss_op", "compute_loss"),
        ("loss, accuracy", "evaluate"),
        ("u_star, v_star", "compute_u_and_v_star"),
    ],
)
def test_a_step_is_named_as_an_action(tensors, name):
    made = "".join(f"{tensor} = x * 2\n" for tensor in tensors.split(", "))
    assert methods(migrated(f"{made}print(sess.run([{tensors}], {{x: data}}))\n")) == [name]


def test_a_step_that_updates_has_the_verb_of_its_op():
    body = "w = tf.Variable([[0.0, 0.0]])\nreplace_target_op = tf.assign(w, x)\n"
    assert "replace_target" in methods(migrated(f"{body}{INITIALIZE}sess.run(replace_target_op, {{x: data}})\n"))


def test_the_results_of_a_helper_are_passed_on_and_picked():
    text = migrated("""
        def autoencoder(h, rate):
            return h + rate, h + 2, h + 3, h + 4

        y, z, loss, divergence = autoencoder(x, 0.5)
        print(sess.run(y, {x: data}), sess.run([loss, divergence], {x: data}), sess.run(z, {x: data}))
    """)
    assert "def run_autoencoder(self, x):\n        return autoencoder(x, 0.5)\n" in text
    assert "return self.run_autoencoder(x)[0]\n" in text
    assert "*_, loss, divergence = self.run_autoencoder(x)\n" in text


def test_a_result_that_a_step_never_reads_gets_no_name():
    text = migrated("""
        logits = x * 2
        loss = tf.reduce_sum(logits)
        print(sess.run(loss + 1, {x: data}), sess.run([logits, loss], {x: data}))
    """)
    assert "_, loss = self." in text


def test_a_feed_over_several_lines_keeps_one_value_a_line():
    text = migrated("""
        y = tf.placeholder(tf.float32)
        z = tf.placeholder(tf.float32)
        total = x + y + z
        value = sess.run(total, {x: features[step * batch_size : (step + 1) * batch_size],
                                 y: labels[step * batch_size : (step + 1) * batch_size],
                                 z: 0.5})
    """)
    call = """\
        value = model.compute_total(
            features[step * batch_size : (step + 1) * batch_size],
            labels[step * batch_size : (step + 1) * batch_size],
            z=0.5
        ).numpy()
    """
    assert dedent(call) in text


def test_a_loose_string_stays_with_the_code_that_it_is_about():
    text = migrated('''
        h = x * 2
        """doubled"""

        """ output """
        y = h + 1

        """ training """

        print(sess.run(y, {x: data}))
    ''')
    assert '        h = x * 2\n        """doubled"""\n\n        """ output """\n        return h + 1\n' in text
    assert '\n""" training """\n\nprint(' in text


def test_a_session_block_leaves_one_blank_line():
    head = HEAD.replace("sess = tf.Session()\n", "y = x * 2\n")
    text = migrated("print(1)\n\nwith tf.Session() as sess:\n\n    print(sess.run(y, {x: data}))\n", head)
    assert "print(1)\n\nprint(model" in text


def test_the_support_import_stands_apart():
    head = "import tensorflow as tf\nimport os\nx = tf.placeholder(tf.float32)\n"
    text = migrated("y = tf.div(x, 2)\nprint(tf.Session().run(y, {x: 1}))\n", head)
    assert "import os\n\nfrom tf_support import div\n\nx = " in text


def test_an_emptied_loop_goes_unless_its_counter_is_read():
    loop = "y = x * 2\nfor i in range(3):\n    sess.graph.finalize()\nprint(sess.run(y, {x: data}))\n"
    assert "for i" not in migrated(loop)
    assert "for i" in migrated(loop + "print(i)\n")


LATE_OPTIMIZER = f"""
rate = 0.1
loss = tf.reduce_sum(tf.layers.dense(x, 1))
print(tf.trainable_variables())
CHANGE
train = tf.train.AdamOptimizer(rate).minimize(loss)
{INITIALIZE}sess.run(train, {{x: data}})
"""


def test_an_optimizer_is_made_in_init_if_its_arguments_are_known_there():
    assert "self.optimizer = Adam(rate)" in migrated(LATE_OPTIMIZER.replace("CHANGE", ""))
    changed = LATE_OPTIMIZER.replace("CHANGE", "rate = 0.2")
    assert "rate = 0.2\n        self.optimizer = Adam(rate)" in migrated(changed)
    assert "model.optimizer = Adam(rate)" in migrated(f"{changed}print(rate)\n")


TWO_NETWORKS = """
a = tf.layers.dense(x, 2)
b = tf.layers.dense(SOURCE, 1)
print(tf.trainable_variables())
sess.run(tf.global_variables_initializer())
print(sess.run(a + 1, {x: data}), sess.run(b + 1, {x: data}))
"""


def test_independent_networks_are_built_without_a_method_for_it():
    text = migrated(TWO_NETWORKS.replace("SOURCE", "x"))
    assert "create_variables" not in methods(text) and text.count("build(self.") == 2


@pytest.mark.parametrize(
    "line",
    [
        "tf.log(1)",
        "(tf\n  .train\n  .Saver())",
        "print(f'{tf.log(1)}')",
        "tf.print.run(1,  # fed\n  feed_dict={})",
        "import tensorflow.compat.v1",
        "from tensorflow import log",
    ],
)
def test_the_check_finds_leftovers_in_any_layout(line):
    problem = check(File("main.py", ""), File("main.py", f"import tensorflow as tf\n{line}\n"), set(), "")
    assert problem and "would still use" in problem.message


def test_the_check_ignores_comments_and_strings():
    text = "import tensorflow as tf\ntf.print('tf.log', '{} tf.log')  # tf.log\n"
    assert check(File("main.py", ""), File("main.py", text), set(), "") is None


def test_an_emptied_else_goes_and_its_comment_stays():
    text = migrated("""
        y = x * 2
        if resume:
            print("resuming")
        else:
            sess.graph.finalize()  # no more ops
        print(sess.run(y, {x: data}))
    """)
    assert 'if resume:\n    print("resuming")\n# no more ops\nprint(' in text


def test_a_definition_keeps_the_two_blank_lines_below_it():
    text = migrated("def load():\n    return 1\n\n\nsess.graph.finalize()\nprint(sess.run(x * 2, {x: load()}))\n")
    assert "    return 1\n\n\n" in text


def test_one_line_of_training_gets_no_method_of_its_own():
    text = migrated("""
        w = tf.Variable(1.0)
        loss = tf.reduce_sum(x * w)
        train = tf.train.GradientDescentOptimizer(0.1).minimize(loss)
        sess.run(tf.global_variables_initializer())
        sess.run(train, {x: data})
        print(sess.run([train, loss], {x: data}))
    """)
    assert methods(text) == ["__init__", "compute_loss", "train_step", "train_step_with_loss"]


def test_a_placeholder_within_an_expression_gets_a_name():
    head = "import tensorflow as tf\n\nx = tf.placeholder(tf.float32, [None, 2]) / 4\n"
    assert "build(model.trace_x, raw_x)" in migrated("print(tf.Session().run(x * 2, {x: data}))\n", head)


def fixture_text(name):
    return migrated((FOLDER / name / "tf1" / "main.py").read_text(), head="")


def test_a_build_passes_what_one_method_describes_to_the_next():
    text = fixture_text("crf-in-a-model")
    assert re.search(r"self\.logits_spec = build\(self\.\w+, self\.words\)", text)
    assert re.search(r"build\(.*, self\.logits_spec\)", text) and "create_" not in text


def test_a_tensor_that_holds_a_size_does_not_pass_between_builds():
    assert "size_spec" not in fixture_text("size-tensor-between-builds")


def test_only_what_the_program_can_tell_apart_is_built():
    built = re.findall(r"build\(\w+\.(\w+)", fixture_text("summary-tags-and-late-slots"))
    assert "listed_step" in built and "unlisted_step" not in built and not any("other" in name for name in built)


def test_a_class_leaves_its_function_only_if_its_names_keep_their_meaning():
    text = fixture_text("class-lifted-from-function")
    assert re.findall(r"(?m)^class (\w+)", text) == ["FitModel", "SharedHelperModel", "BoundLaterModel"]
    assert re.findall(r"(?m)^ +class (\w+)", text) == ["MaybeBoundModel"]
    assert set(re.findall(r"= FitModel\((.*)\)", text)[0].split(", ")) == {"width", "scale", "weights"}
    assert {"layer", "network"} <= set(methods(text)) and "shift" not in methods(text)


@pytest.mark.parametrize(
    ("first", "second", "names"),
    [
        ("tf.square(w * a)", "tf.nn.sigmoid_cross_entropy_with_logits(labels=b, logits=w * b)", "Regressor Classifier"),
        ("tf.square(w * a_small)", "tf.square(w * b_large)", "SmallModel LargeModel"),
    ],
)
def test_the_classes_of_one_script_are_named_after_what_sets_them_apart(first, second, names):
    def graph(loss):
        name = re.findall(r"w \* (\w+)", loss)[0]
        return dedent(f"""
            tf.reset_default_graph()
            {name} = tf.placeholder(tf.float32)
            w = tf.Variable(1.0)
            train = tf.train.GradientDescentOptimizer(0.1).minimize({loss})
            sess = tf.Session()
            {INITIALIZE.strip()}
            sess.run(train, {{{name}: 1}})
        """)

    text = migrated(graph(first) + graph(second), head="import tensorflow as tf\n")
    assert re.findall(r"class (\w+)", text) == names.split()


NETWORK = """
    import tensorflow as tf

    class Net:
        def __init__(self):
            self.x = tf.placeholder(tf.float32, [None, 2])
            self.add_layers()
            self.add_loss()
            self.loss = 2 * self.total

        def add_layers(self):
            encoded = tf.tanh(self.x)
            self.encoded = encoded  # for plots
            self.w = tf.Variable(tf.ones([2, 3]))
            pre_softmax = tf.matmul(self.encoded, self.w)
            self._logits = pre_softmax

        def add_loss(self):
            self.total = tf.reduce_sum(self._logits)

        @property
        def logits(self):
            return self._logits

    net = Net()
    sess = tf.Session()
    sess.run(tf.global_variables_initializer())
    print(sess.run(net.loss, {net.x: data}))
"""


def test_a_public_property_becomes_a_method_of_the_inputs():
    assert "def compute_logits(self, x):" in migrated(NETWORK, head="")


def test_a_tensor_is_not_assigned_to_its_own_name():
    text = migrated(NETWORK, head="")
    assert "encoded = encoded" not in text and "# for plots" in text


def test_an_emptied_part_of_a_builder_goes_unless_other_code_names_it():
    assert "add_loss" not in migrated(NETWORK, head="")
    assert "def add_loss" in migrated(NETWORK + "    print(hasattr(Net, 'add_loss'))\n", head="")


@pytest.mark.parametrize(("tail", "count"), [("tf.argmax(logits, 1)", 4), ("tf.reshape(logits, [8])", 5)])
def test_a_shared_value_joins_the_forward_pass_unless_it_could_fail(tail, count):
    text = migrated(f"""
        logits = tf.matmul(x, weights) + 1
        best = {tail}
        print(sess.run(logits + 1, {{x: data}}), sess.run(best + 1, {{x: data}}), sess.run(best + 2, {{x: data}}))
    """)
    assert len(methods(text)) == count


def test_the_one_output_of_a_model_is_its_prediction():
    text = migrated(f"""
        w = tf.Variable(1.0)
        scores = w * x
        cost = tf.nn.l2_loss(scores)
        train = tf.train.GradientDescentOptimizer(0.1).minimize(cost)
        {INITIALIZE.strip()}
        sess.run(train, {{x: data}})
        print(sess.run(cost, {{x: data}}), sess.run(scores, {{x: data}}))
    """)
    assert set(methods(text)) == {"__init__", "forward", "predict", "cost", "compute_cost", "train_step"}


@pytest.mark.parametrize(
    ("comment", "stays"),
    [("# Initialize all the variables.", False), ("# Initialize first, or the restore is lost", True), ("# Go", True)],
)
def test_a_comment_that_only_describes_the_initializer_goes_with_it(comment, stays):
    text = migrated(f"w = tf.Variable(1.0)\n{comment}\n{INITIALIZE}print(sess.run(w))\n")
    assert (comment in text) == stays


@pytest.mark.parametrize(("more", "stays"), [("", False), ("print('opening')", True)])
def test_a_test_for_a_session_goes_if_it_only_opens_one(more, stays):
    body = f"""
        class Doubler:
            def __init__(self):
                self.sess = None
                self.y = x * 2

            def run(self):
                if self.sess is None:
                    self.sess = tf.Session()
                    {more}
                return self.sess.run(self.y, {{x: data}})

        doubler = Doubler()
        print(doubler.run(), doubler.run())
    """
    assert ("sess = True" in migrated(body)) == stays


def test_a_group_of_effects_gets_no_method():
    text = migrated(f"""
        w = tf.Variable(1.0)
        grow = w.assign_add(1.0)
        both = tf.group(grow)
        spare = tf.group(both)
        {INITIALIZE.strip()}
        sess.run(grow)
        print(sess.run([both, x * 2], {{x: data}})[1], sess.run([both, x * 3], {{x: data}})[1])
        sess.run(both)
    """)
    assert not re.search(r"(?m)^ +pass$", text)
