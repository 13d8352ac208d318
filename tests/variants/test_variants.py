"""The edits that make variants of the fixtures."""

import ast
import random

import pytest

from tests.generated.programs import Program
from tests.generated.trial import Trial
from tests.variants.edits import EDITS, edited
from tests.variants.programs import variant

SCRIPT = """\
import sys
import tensorflow as tf
x = tf.placeholder(tf.float32, [None])
start = 2.0
w = tf.Variable(start)
loss = tf.reduce_mean(tf.square(w * x - 1))
train = tf.train.GradientDescentOptimizer(0.1).minimize(loss)
with tf.Session() as sess:
    sess.run(tf.global_variables_initializer())
    print(sess.run([loss, train], {x: [1, 2]})[0])
    print(sess.run(w))
"""


@pytest.mark.parametrize("edit", EDITS)
def test_each_edit_finds_a_place(edit):
    assert ast.dump(ast.parse(edited(SCRIPT, random.Random(0), 1, [edit]))) != ast.dump(ast.parse(SCRIPT))


def test_a_number_gives_the_same_variant():
    assert variant(1) == variant(1) != variant(2)


def test_variants_of_a_script_keep_their_numbers(old_python, new_python):
    trial = Trial(old_python, new_python)
    outcomes = [trial(Program({"main.py": edited(SCRIPT, random.Random(seed), 3)})) for seed in range(10)]
    assert [one for one in outcomes if one.kind in ("wrong", "broken")] == []
    assert sum(one.kind == "equal" for one in outcomes) >= 5
