"""Widening keeps values small, and the budget ends what it cannot."""

import pytest

from migrator.analyse import machine
from migrator.analyse.programs import analyse
from migrator.analyse.repeats import hand_on_lessons
from migrator.analyse.sources import Sources
from migrator.analyse.trace import Refusal, Trace
from migrator.analyse.values import MAX_ALTERNATIVES, nodes_in, options
from migrator.findings import Code
from tests.analyse.tracing import HEAD, outline, result, traced, value_of


@pytest.mark.parametrize(
    ("start", "step"),
    [
        ("'ab'", "s + s"),
        ("b'ab'", "s + s"),
        ("'ab'", "f'{s}{s}'"),
        ("'ab'", "'%s%s' % (s, s)"),
        ("'aa'", "s.replace('a', s)"),
        ("tf.__version__.split('.')", "s + s"),
    ],
)
def test_a_constant_that_keeps_doubling_becomes_unknown(start, step):
    assert result(f"s = {start}\n" + f"s = {step}\n" * 40 + "result = s") == {"?"}


@pytest.mark.parametrize(
    "text",
    ["'%99999999999d' % 1", "'%*d' % (99999999999, 1)", "'{:99999999999}'.format(1)", "'{:{}}'.format(1, 99999999999)"],
)
def test_a_huge_width_is_not_filled(text):
    assert result(f"result = {text}") == {"?"}


@pytest.mark.parametrize("step", ["s = s + s", "s += s", "s.extend(s)", "s = [*s, *s]", "s[n:] = s"])
def test_a_list_that_keeps_doubling_loses_its_length_and_keeps_its_tensor(step):
    trace = traced("s = [tf.zeros(1), 1]\n" + f"{step}\n" * 40)
    doubled = value_of(trace, "s")
    assert not doubled.exact and nodes_in(doubled) == trace.nodes


def test_slices_of_slices_do_not_double_the_alternatives():
    rest = value_of(
        traced("rest = [tf.zeros(1), 1]\n" + "if input(): rest = rest[n:]\n" * 12 + "end = rest[n:]"), "end"
    )
    assert len(options(rest)) <= 3
    assert [node.op for node in nodes_in(rest)] == ["tf.zeros"]


@pytest.mark.parametrize("name", ["'out_' + input()", "'out_%d' % n", "'out_{:02}'.format(n)", "f'o{n}_1'"])
def test_a_computed_attribute_is_one_that_fits_the_written_part_of_its_name(name):
    source = f"""
        class Net:
            def __init__(self):
                self.out_1, self.loss = tf.zeros(1), tf.ones(1)
            def train(self): ...
        result = getattr(Net(), {name})
    """
    assert result(source) == {"?", "tf.zeros"}


def test_many_tuples_of_data_become_one_and_tuples_of_tensors_stay():
    trace = traced("h = (tf.zeros(1), 0)\n" + "if n:\n    h = (n + 1, 2)\n" * 100 + "result = h")
    found = value_of(trace, "result")
    assert len(options(found)) <= MAX_ALTERNATIVES and nodes_in(found) == trace.nodes


def test_unknown_keys_share_an_entry_and_lose_no_value():
    trace = traced("d = {}\n" + "d[n + 1] = tf.zeros(1)\n" * 20)
    assert len(value_of(trace, "d").entries) < 10
    assert set(nodes_in(value_of(trace, "d"))) == set(trace.nodes)


def test_the_definitions_that_reach_a_read_are_thinned_but_every_statement_stays():
    source = "count = 0\ndef bump():\n    global count\n    if n:\n        count = n + 1\n"
    trace = traced(source + "bump()\n" * 200 + "result = count")
    reaching = trace.reads[-1].definitions
    made = [one for one in trace.definitions if one.name == "count"]
    assert len(reaching) < 70 and {made[0], made[1], made[-1]} <= set(reaching)


TREE = """
    class Node:
        def __init__(self, parent):
            self.parent, self.children, self.mark = parent, None, 0
            self.children = dict()
        def grow(self):
            for move in range(n):
                self.children[move] = Node(self)
            {}
    root = Node(None)
    for _ in range(n):
        node = root
        while node.children:
            node = node.children[n]
        node.grow()
        node.grow()
    for _ in range(n):
        node.children[n].grow()
        node.children[n].children[n].grow()
    result = root.children[n].children[n].mark
"""


def test_a_growing_tree_is_folded_and_keeps_what_is_stored_in_it():
    trace = traced(TREE.format("self.mark = None"))
    assert len({made.owner for made in trace.definitions if made.name == "mark"}) == 2
    assert outline(value_of(trace, "result")) == {0, None}


def test_objects_that_hold_tensors_are_not_folded():
    trace = traced(TREE.format("self.mark = tf.zeros(1)"))
    owners = {made.owner for made in trace.definitions if made.name == "mark"}
    assert len(owners) > MAX_ALTERNATIVES and not any(owner.is_folded for owner in owners)


def test_an_object_that_is_made_on_first_use_is_made_once():
    source = """
        class Log: pass
        current = Log() if n else None
        def get():
            global current
            if current is None:
                current = Log()
            return current
    """
    found = value_of(traced(source + "    get(); get(); get()\n        result = get()"), "result")
    assert len(options(found)) == 2 and outline(found) == {"Log"}


def test_a_large_program_gets_its_skipped_branches_and_a_whole_trace(monkeypatch):
    source = "def layer(h, wide):\n    return tf.tanh(h) if not wide else tf.exp(h)\nh = tf.zeros(1)\n"
    source += "h = layer(h, False)\n" * 20
    whole = [node.op for node in traced(source).nodes]
    monkeypatch.setattr("migrator.analyse.programs.LARGE_TRACE", 10)
    monkeypatch.setattr(machine, "_SCOUTING_FROM", 10)
    assert [node.op for node in traced(source).nodes] == whole == ["tf.zeros", *["tf.tanh", "tf.exp"] * 20]


def test_scouting_tells_calls_apart_by_the_settings_in_a_dict(monkeypatch):
    monkeypatch.setattr(machine, "_SCOUTING_FROM", 0)
    source = "def make(params):\n    return tf.ones(1) if params['wide'] else tf.zeros(1)\n"
    trace = traced(source + "make({'wide': True})\nmake({'wide': False})\n")
    assert [node.op for node in trace.nodes] == ["tf.ones", "tf.zeros"]


def test_scouting_sees_the_globals_that_calls_set(monkeypatch):
    monkeypatch.setattr(machine, "_SCOUTING_FROM", 0)
    source = """
        wide = False
        def make():
            return tf.ones(1) if wide else tf.zeros(1)
        def widen():
            global wide
            wide = True
        make(); widen(); make()
    """
    assert [node.op for node in traced(source).nodes] == ["tf.zeros", "tf.ones"]


def test_an_analysis_with_more_stubs_starts_from_the_branches_that_the_last_one_forced(monkeypatch):
    text = HEAD + "def make(wide):\n    return tf.ones(1) if wide else tf.zeros(1)\nmake(False)\nif n:\n    tf.exp(n)\n"
    sources = Sources({"main.py": text})
    main = sources.files["main.py"]
    analyse(sources, [main])
    passes = []
    monkeypatch.setattr("migrator.analyse.programs.Trace", lambda: passes.append(Trace()) or passes[-1])
    trace = analyse(sources, [main], main.tree.body[-1].body)
    assert passes == [trace] and [node.op for node in trace.nodes] == ["tf.ones", "tf.zeros"]


def test_the_budget_counts_the_items_that_a_statement_goes_through(monkeypatch):
    monkeypatch.setattr(machine, "MAX_WORK", 5000)
    traced("s = [n]\n" + "t = list(s)\n" * 100)
    with pytest.raises(Refusal) as refusal:
        traced(f"s = [{'n, ' * 100}]\n" + "t = list(s)\n" * 100)
    assert refusal.value.problems[0].code is Code.LIMIT


def test_each_entry_point_has_a_budget_of_its_own(monkeypatch):
    monkeypatch.setattr(machine, "MAX_WORK", 1000)
    script = HEAD + "h = n\n" * 150 + "def unused():\n    return tf.zeros(1)\n"
    sources = Sources({f"main{at}.py": script for at in range(5)})
    assert len(analyse(sources, list(sources.files.values())).nodes) == 5


def test_the_budget_counts_what_the_objects_in_a_list_have_held(monkeypatch):
    monkeypatch.setattr(machine, "MAX_WORK", 5000)
    start, reads = "class A:\n    pass\na = A()\ns = [a for _ in n]\n", "t = s[0]\n" * 100
    traced(start + reads)
    with pytest.raises(Refusal) as refusal:
        traced(start + "a.size = n\n" * 100 + reads)
    assert refusal.value.problems[0].code is Code.LIMIT


@pytest.mark.parametrize("added, passes_needed", [("m = n\n", 1), ("m = 1 if n else 2\n", 2)])
def test_a_reworded_text_starts_from_the_forced_branches_if_it_has_as_many(monkeypatch, added, passes_needed):
    text = "def make(wide):\n    return tf.ones(1) if wide else tf.zeros(1)\nmake(False)\n"
    sources = Sources({"main.py": HEAD + text})
    analyse(sources, [sources.files["main.py"]])
    reworded, passes = sources.with_text("main.py", HEAD + added + text), []
    hand_on_lessons(sources, reworded, ("main.py",))
    monkeypatch.setattr("migrator.analyse.programs.Trace", lambda: passes.append(Trace()) or passes[-1])
    trace = analyse(reworded, [reworded.files["main.py"]])
    assert len(passes) == passes_needed and [node.op for node in trace.nodes] == ["tf.ones", "tf.zeros"]
