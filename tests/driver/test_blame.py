"""Who is at fault in a group of programs that share a file, and how often they are analysed to find that out."""

import sys

import pytest

from migrator.driver import attempt, grouping
from migrator.driver.grouping import convert
from migrator.passes.workspace import Options

SHARED = """\
import tensorflow as tf


def scaled(x):
    return tf.log(x)


def save_graph():
    tf.graph_util.must_run_on_cpu(None)


def fetch(sess, wanted):
    return sess.run(wanted)


def show(value):
    import plotting

    plotting.show(value)
"""
SCRIPT = """\
import sys
import tensorflow as tf
import ops
x = tf.placeholder(tf.float32)
y = ops.scaled(x * tf.Variable(2.0))
sess = tf.Session()
sess.run(tf.global_variables_initializer())
print(sess.run(y, {x: 1}))
"""


@pytest.fixture
def analysed(monkeypatch):
    """The entry points of each analysis."""
    calls, analyse = [], attempt.analyse

    def counted(sources, entries, *rest, **options):
        calls.append([entry.path for entry in entries])
        return analyse(sources, entries, *rest, **options)

    monkeypatch.setattr(attempt, "analyse", counted)
    return calls


def blockers(**endings):
    conversion = convert({"ops.py": SHARED} | {f"{name}.py": SCRIPT + ending for name, ending in endings.items()})
    assert not conversion.changed
    return {one.entry: (one.blocker.path, one.blocker.code) for one in conversion.programs if one.status == "refused"}


def test_programs_that_reach_one_fault_are_analysed_once(analysed):
    found = blockers(**dict.fromkeys("abcd", "ops.save_graph()\n"))
    assert found == {f"{name}.py": ("ops.py", "TM208") for name in "abcd"}
    assert analysed == [["a.py", "b.py", "c.py", "d.py"]]


def test_each_culprit_gets_its_own_finding(analysed):
    found = blockers(a="ops.save_graph()\n", b="tf.train.maybe_batch()\n")
    assert found == {"a.py": ("ops.py", "TM208"), "b.py": ("b.py", "TM205")}
    assert len(analysed) == 1


@pytest.mark.parametrize("ending", ["", "if sys.flags.debug:\n    ops.save_graph()\n"])
def test_a_program_that_avoids_the_fault_is_only_held_back(analysed, ending):
    found = blockers(bad="ops.save_graph()\n", good=ending)
    assert found == {"bad.py": ("ops.py", "TM208"), "good.py": ("good.py", "TM307")}
    assert ["bad.py"] not in analysed


def test_a_fault_in_shared_code_belongs_to_the_program_whose_values_cause_it(analysed):
    found = blockers(bad="ops.show(y)\n", good="ops.show(1)\n")
    assert found == {"bad.py": ("ops.py", "TM303"), "good.py": ("good.py", "TM307")}
    assert ["bad.py"] not in analysed


def test_past_a_budget_programs_that_are_held_back_anyway_are_not_tried(analysed, monkeypatch):
    monkeypatch.setattr(grouping, "_CHARACTERS_TRIED_ALONE", 0)
    found = blockers(bad="ops.save_graph()\n", long="# more text\n", short="")
    assert found == {"bad.py": ("ops.py", "TM208"), "long.py": ("long.py", "TM307"), "short.py": ("short.py", "TM307")}
    assert analysed[1:] == [["short.py"]]


def test_a_group_past_the_limit_names_a_fault_if_it_has_one_and_else_the_limit(monkeypatch):
    monkeypatch.setattr("migrator.analyse.programs._MAX_GROUP", 10)
    assert blockers(a="", b="") == {"a.py": ("ops.py", "TM104"), "b.py": ("ops.py", "TM104")}
    assert blockers(a="", b="ops.save_graph()\n") == {"a.py": ("a.py", "TM307"), "b.py": ("ops.py", "TM208")}


def test_a_tensorflow_2_program_is_not_blamed_for_its_new_names():
    shared = "import tensorflow as tf\nONE = 1\n"
    new = "import tensorflow as tf\nimport shared\nprint(tf.math.top_k, tf.experimental.numpy.ones(1), tf.types)\n"
    old = "import tensorflow as tf\nimport shared\ntf.train.maybe_batch()\n"
    conversion = convert({"shared.py": shared, "new.py": new, "old.py": old})
    assert {one.entry: one.status for one in conversion.programs} == {"new.py": "unchanged", "old.py": "refused"}


def test_a_program_that_is_tried_alone_starts_with_the_stubs_that_it_needs(analysed):
    blockers(bad="ops.save_graph()\n", good="print(ops.fetch(sess, tf.constant(1)))\n")
    assert analysed == [["bad.py", "good.py"], ["good.py"]]


def test_a_crash_is_blamed_like_a_refusal(monkeypatch):
    def failing(plan):
        if any(file.path == "bad.py" for file in plan.files):
            raise KeyError("boom")
        return ()

    monkeypatch.setattr(attempt, "faults_in", failing)
    monkeypatch.delenv("TF2_MIGRATE_DEBUG", raising=False)
    assert blockers(bad="", good="") == {"bad.py": ("bad.py", "TM902"), "good.py": ("good.py", "TM307")}


@pytest.mark.skipif(sys.platform != "linux", reason="only a fork shares parsed files")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_groups_and_lone_attempts_give_the_same_in_several_processes():
    tied = {"ops.py": SHARED, "bad.py": SCRIPT + "ops.save_graph()\n", "a.py": SCRIPT, "b.py": SCRIPT}
    apart = {"other/ops.py": SHARED, "other/main.py": SCRIPT}
    conversion = convert(tied | apart, Options(workers=2))
    assert conversion == convert(tied | apart) and set(conversion.changed) == set(apart)
