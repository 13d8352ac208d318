"""Each example in `explain` gets its code, and converts once it is changed as the advice says."""

import ast
import re

import pytest

import migrator
from migrator.findings import Code
from migrator.report.explanations import explanations

# What the examples take for granted. Each gets the definitions that it needs, in this order.
GIVEN = """
import sys
import numpy as np
import tensorflow as tf
import plotting
rows, labels = np.ones([64, 4], "float32"), np.ones([64], "float32")
images = tf.constant(np.ones([2, 64], "float32"))
hidden = tf.layers.dense(images, 64)
weights = tf.Variable([1.0, 2.0])
loss = tf.reduce_sum(weights**2)
accuracy = tf.reduce_mean(weights)
global_step = tf.train.get_or_create_global_step()
train_op = tf.train.GradientDescentOptimizer(0.1).minimize(loss, tf.train.get_or_create_global_step())
saver = tf.train.Saver([weights])
graph = tf.get_default_graph()
cluster = {"worker": ["localhost:2222"]}
training = False
width, height, x = tf.constant(2.0), tf.constant(3.0), tf.ones([2, 2])
def build_model(images): return tf.layers.dense(images, 2)
def input_fn(): return tf.data.Dataset.from_tensor_slices((rows, labels)).repeat().batch(2)
with tf.Session() as sess: sess.run(tf.global_variables_initializer())
"""
# Some findings need more around the example.
AROUND = {
    "TM211": "{}tf.get_default_graph().get_operations(), tf.train.Server",
    **dict.fromkeys(("TM327", "TM328", "TM329"), "{}print(sess.run(sys.argv[1]))"),  # It takes the general form.
    "TM440": "feed = {{}}\n{}",
    "TM411": "position, push = tf.Variable(0.0), tf.Variable(1.0)\n{}",
    "TM412": "a, b = tf.Variable(1.0), tf.Variable(2.0)\nh = a * 2\nloss = h * b\n{}"
    "kept = [one for one in grads if one is not None]",
    "TM413": "x = tf.Variable(1.0)\ndef policy(x):\n    return {returned}\n{}"
    "sess.run(x.initializer)\nprint(sess.run(mean))\nprint(sess.run(sample))",
    "TM414": "v, fresh = tf.Variable(1.0), []\nsess = tf.Session()\nif sys.argv[1:]: sess.run(v.initializer)\n{}",
    "TM415": "{}saver = tf.train.Saver()\nsess.run(w.initializer)\nsaver.save(sess, 'model')",
    "TM416": "x, scale, overrides = tf.placeholder(tf.float32), 2.0, dict(scale=3.0)\n{}print(sess.run(y, {{x: 1.0}}))",
}
# Their examples are commands, other files, output of the tool, or edits to migrated code.
NO_TF1_PROGRAM = "TM101 TM103 TM104 TM304 TM307 TM308 TM323 TM403 TM404 TM405 TM406 TM451 TM452 TM453 TM454 TM901 TM902"


def names(text, context):
    tree = ast.parse(text)
    found = {node.id for node in ast.walk(tree) if isinstance(node, ast.Name) and isinstance(node.ctx, context)}
    parts = (node for node in ast.walk(tree) if isinstance(node, ast.FunctionDef | ast.alias) and context is ast.Store)
    return found | {getattr(node, "asname", None) or node.name for node in parts}


def free_names(text):
    """Those that it reads before it binds them."""
    free, bound = set(), set()
    for statement in ast.parse(text).body:
        source = ast.unparse(statement)
        own = names(source, ast.Store) if hasattr(statement, "body") else set()
        own |= {node.arg for node in ast.walk(statement) if isinstance(node, ast.arg)}
        free |= names(source, ast.Load) - bound - own
        bound |= names(source, ast.Store)
    return free


def program(example):
    """With what it needs above it, and with a run of its last result if it has no session."""
    last = ast.parse(example).body[-1]
    if "sess" not in example.lower() and isinstance(last, ast.Assign):
        example += "with tf.Session() as sess:\n    sess.run(tf.global_variables_initializer())\n"
        example += f"    print(sess.run([{ast.unparse(last.targets[0])}]))\n"
    needed = free_names(example) | {"tf"}
    for line in reversed(GIVEN.strip().split("\n")):
        if names(line, ast.Store) & needed:
            needed |= free_names(line)
            opened = re.sub(r"with (.*) as sess: ", r"sess = \1\n", line)
            example = f"{opened}\n{example}"
    return example


def within(code, example):
    returned = "x * 2, x * 2 + tf.random_normal([], seed=3)" if "it returns" in example else "x * 2"
    return AROUND.get(code, "{}").format(example, returned=returned).rstrip() + "\n"


def examples(code):
    before, after = re.findall(r"^```python\n(.*?)^```", explanations()[code].markdown, re.DOTALL | re.MULTILINE)
    return (before, after) if code == Code.SYNTAX else (program(within(code, before)), program(within(code, after)))


@pytest.mark.parametrize("code", [code.value for code in Code if code.value not in NO_TF1_PROGRAM])
def test_following_the_advice_removes_the_finding(code, tmp_path):
    (tmp_path / "src").mkdir()
    (tmp_path / "src/losses.py").write_text("def penalty(x):\n    return x * x\n")
    given = Code.GENERAL_FORM if code in (Code.UNKNOWN_FEED, Code.UNNAMED_DATASET, Code.GROUPED_INITIALIZER) else code
    for text, is_mended in zip(examples(code), (False, True), strict=True):
        (tmp_path / "main.py").write_text(text)
        result = migrator.migrate(tmp_path, fallback="compat" if code == Code.NO_COMPAT else None)
        found = {finding.code for finding in result.findings}
        assert (given not in found and result.ok) if is_mended else given in found, "\n".join(
            [text, *map(str, result.findings)]
        )


def test_what_follows_from_a_graph_library_is_left_out():
    source = "import tflearn\nnet = tflearn.fully_connected(images, 2)\nnet.W.assign(hidden)\nplotting.show(hidden)\n"
    findings = migrator.migrate_source(program(source)).findings
    assert [finding.code for finding in findings] == ["TM322", "TM303"] and "plotting" in findings[1].message
