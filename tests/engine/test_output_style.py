"""How the migrated text reads: names, layout, and what is left where code moved away."""

import re
from textwrap import dedent

import pytest

from migrator.analyse.sources import File
from migrator.check.output import check
from migrator.driver.grouping import convert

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
        def autoencoder(h):
            return h + 1, h + 2, h + 3, h + 4

        y, z, loss, divergence = autoencoder(x)
        print(sess.run(y, {x: data}), sess.run([loss, divergence], {x: data}), sess.run(z, {x: data}))
    """)
    assert "def run_autoencoder(self, x):\n        return autoencoder(x)\n" in text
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
        )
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
    text = migrated("y = x * 2\nprint(tf.Session().run(y, {x: 1}))\n", head)
    assert "import os\n\nfrom tf_support import Input, takes\n\nx = " in text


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
    assert "model.optimizer = Adam(rate)" in migrated(LATE_OPTIMIZER.replace("CHANGE", "rate = 0.2"))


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
    problem = check(File("main.py", ""), f"import tensorflow as tf\n{line}\n", set(), "")
    assert problem and "would still use" in problem.message


def test_the_check_ignores_comments_and_strings():
    text = "import tensorflow as tf\ntf.print('tf.log', '{} tf.log')  # tf.log\n"
    assert check(File("main.py", ""), text, set(), "") is None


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


def test_an_input_that_exists_before_the_class_is_named_plainly():
    head = "import tensorflow as tf\n\nx = tf.placeholder(tf.float32, [None, 2]) / 4\n"
    assert "@takes(raw_x)" in migrated("print(tf.Session().run(x * 2, {x: data}))\n", head)
