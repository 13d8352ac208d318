"""A seeded batch of generated programs, and the parts of the generator that its verdicts rest on."""

import random
import re

import pytest

from tests.generated.files import lay_out
from tests.generated.journal import Journal
from tests.generated.model import Choices, Graph, Node, is_race_free
from tests.generated.parts import NOT_IN_COMPAT, PARTS, left_out
from tests.generated.programs import Program, batch
from tests.generated.trial import PASSING, Outcome, Trial

V = frozenset(["v"])


def test_each_program_is_refused_or_equal(old_python, new_python):
    trial, converted = Trial(old_python, new_python), 0
    programs = list(batch(20, 0, left_out(old_python.version)))
    for number, program in enumerate(programs):
        outcome = trial(program, program.runs_eagerly(number))
        assert outcome.kind in PASSING, f"{outcome.kind}: {outcome.detail}\n{program}"
        converted += outcome.kind == "equal"
    assert converted >= 0.8 * len(programs)


def test_a_seed_gives_the_same_distinct_programs():
    programs = list(batch(20, 1))
    assert programs == list(batch(20, 1)) != list(batch(20, 2))
    assert len(set(map(repr, programs))) == 20


def test_compat_gets_every_part_that_it_can_run_and_no_other():
    programs = list(batch(150, 0, left_out("2.22.0")))
    assert {part for program in programs for part in program.parts} == PARTS.keys() - NOT_IN_COMPAT.keys()
    assert not re.search(r"tf\.(layers|contrib|estimator|nn\.rnn_cell)", repr(programs))
    assert not left_out("1.15.5")


@pytest.mark.parametrize("part", PARTS)
def test_each_part_writes_valid_python(part):
    for program in batch(19, 0, always=[part]):
        assert part in program.parts
        for path, text in program.files.items():
            compile(text, path, "exec")


@pytest.mark.parametrize("other", [Node(reads=V), Node(writes=V), Node(shares=V)], ids=["read", "write", "fetch"])
def test_a_write_races_with_an_unordered_use(other):
    assert not is_race_free([Node(writes=V), other])


def test_a_dependency_orders_a_read_but_not_a_fetched_variable():
    first = Node(writes=V, shares=V)
    assert is_race_free([first, Node(parents=[first], reads=V)])
    assert not is_race_free([first, Node(parents=[first], writes=V)])


def test_a_resumed_journal_counts_the_last_line_of_each_program(tmp_path):
    first, second = Journal(tmp_path / "0.jsonl", resumes=False), Journal(tmp_path / "0.jsonl", resumes=False)
    first.add(0, Outcome("wrong"), [])
    second.add(1, Outcome("refused"), ["cells"])
    first.add(0, Outcome("equal"), [])
    entries = Journal(tmp_path / "0.jsonl", resumes=True).entries
    assert {number: entry.kind for number, entry in entries.items()} == {0: "equal", 1: "refused"}
    assert not Journal(tmp_path / "0.jsonl", resumes=False).entries


@pytest.mark.parametrize(
    "shown, gap, hangs",
    [("xs[0, 0] * 1e4 - 17640.0", 1e-3, True), ("xs[0, 0] * 1e4 - 17640.0", 1.0, False), ("xs[0, 0]", 1e-3, False)],
    ids=["cancels", "cancels, but differs by much", "well conditioned"],
)
def test_only_a_small_difference_that_rounding_explains_is_unstable(old_python, shown, gap, hangs):
    def printing(code: str) -> Program:
        return Program(lay_out(Choices(random.Random(0)), Graph(), [], "", [f'print("%.6f" % ({code}))']))

    trial, program = Trial(old_python, old_python), printing(shown)
    before, after = (trial.run(old_python, one.files) for one in (program, printing(f"{shown} + {gap}")))
    assert trial.hangs_on_rounding(program, before, after) == hangs


def test_shrinking_keeps_the_cause_and_drops_the_rest(old_python, new_python):
    kept = (
        "import tensorflow as tf\nq = tf.PriorityQueue(2, [tf.int64], [()])\nprint(0.5, tf.Session().run(q.size()))\n"
    )
    program, trial = Program({"main.py": kept + "unused = tf.constant(1.0)\n"}), Trial(old_python, new_python)
    outcome = trial(program)
    assert outcome.kind == "refused"
    assert trial.shrink(program, outcome, eager=False, seconds=60).files == {"main.py": kept}
