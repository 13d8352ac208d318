"""The passes carry out plans that are written here by hand, and keep all other bytes."""

import ast

import pytest

from migrator.analyse.sources import File
from migrator.plan.data import changes as change
from migrator.plan.data.plan import Concern, Plan
from migrator.rewrite.run import PASSES, rewrite

HEAD = "import tensorflow as tf\n\ntf.abs(1)\n"


def rewritten(text, *steps):
    """Each step is a concern, the code of a node, a kind of change, and its other fields."""
    file, changes = File("main.py", HEAD + text), dict.fromkeys(Concern, ())
    for concern, code, kind, *rest in steps:
        node = next(one for one in ast.walk(file.tree) if one is not file.tree and ast.unparse(one) == code)
        changes[concern] += (kind(node, *rest),)
    return rewrite(Plan((file,), (), changes), "tf_support", {}, {})[file]


def test_the_passes_run_in_the_order_of_their_concerns():
    assert [one.concern for one in PASSES] == list(Concern)


@pytest.mark.parametrize(
    "before, after",
    [
        ("a  =  1\nsess.close()\nb\n", "a  =  1\nb\n"),
        ("a; sess.close(); b\n", "a\nb\n"),
        ("def f():\n\tsess.close()\n", "def f():\n\tpass\n"),
        ("if a:\n    sess.close()\nb\n", "b\n"),
        ("if a():\n    sess.close()\nb\n", "if a():\n    pass\nb\n"),
        ("sess.close()  # why\nb\n", "# why\nb\n"),
        ("try:\n    a\nexcept E :\n    b\nsess.close()\n", "try:\n    a\nexcept E :\n    b\n"),
    ],
)
def test_a_statement_is_removed(before, after):
    assert rewritten(before, (Concern.RUNS, "sess.close()", change.Remove)).text == HEAD + after


@pytest.mark.parametrize(
    "before, after",
    [("f(sess, a)\n", "f(a)\n"), ("f(a, sess)\n", "f(a)\n"), ("f(sess)\n", "f()\n"), ("del a, sess\n", "del a\n")],
)
def test_an_entry_is_removed_with_its_comma(before, after):
    assert rewritten(before, (Concern.RUNS, "sess", change.Remove)).text == HEAD + after


def test_changes_of_several_passes_to_one_expression_nest():
    result = rewritten(
        "y = f(tf.log(x))\n",
        (Concern.API, "tf.log", change.Rename, "tf.math.log"),
        (Concern.API, "tf.log(x)", change.ConvertArgument, "1 - {}"),
        (Concern.VARIABLES, "tf.log(x)", change.Record, "once"),
    )
    assert result.text.endswith("y = f(1 - once(lambda: tf.math.log(x)))\n") and result.support_names == {"once"}


def test_a_support_name_that_the_file_uses_is_imported_under_another():
    result = rewritten("where = tf.where(a)\n", (Concern.API, "tf.where", change.Rename, "support.where"))
    assert "from tf_support import where as tf_where\n" in result.text
    assert result.text.endswith("where = tf_where(a)\n")


def test_continuation_lines_stay_under_their_bracket():
    result = rewritten("y = tf.log(a,\n           b)\n", (Concern.API, "tf.log", change.Rename, "tf.math.log"))
    assert result.text == HEAD + "y = tf.math.log(a,\n                b)\n"
