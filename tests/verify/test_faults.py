"""Right ports pass, and each seeded fault is caught at the right place."""

from pathlib import Path

import pytest

from migrator.verify.report import report
from migrator.verify.run import Side, verify
from migrator.write.change import Change

PROGRAMS = Path(__file__).parent / "programs"
COMMANDS = {"network": ["main.py", "6"], "draws": ["main.py"]}


@pytest.fixture
def check(old_python, new_python):
    def run(program, right="", wrong="", command=None, **options):
        text = (PROGRAMS / program / "after/main.py").read_text()
        assert right in text
        edit = Change("main.py", text.encode(), text.replace(right, wrong).encode())
        sides = Side(PROGRAMS / program / "before", old_python), Side(PROGRAMS / program / "after", new_python, [edit])
        return verify(*sides, command or COMMANDS[program], **options)

    return run


@pytest.mark.parametrize("decorator", ["@tf.function(autograph=False)", ""], ids=["traced", "eager"])
def test_right_port_is_equal(check, decorator):
    verdict = check("network", "@tf.function(autograph=False)", decorator)
    assert str(verdict).startswith("equal: 13 variables through 6 updates"), str(verdict)
    assert verdict.notes == []
    starts = {name: values[0][0].numbers.tolist() for name, values in verdict.curves}
    assert starts["Variable"] != starts["Variable_1"]


def test_every_source_of_randomness_is_matched_and_fresh(check):
    verdict = check("draws")
    assert verdict.answer == "equal", str(verdict)
    numbers = [before for before, _ in verdict.printed]
    assert len(set(numbers[:4])) == 4
    first, second = numbers[5:45], numbers[45:]
    for start, stop in ((0, 3), (3, 6), (6, 10), (10, 18), (18, 24), (24, 26), (26, 28), (28, 40)):
        assert first[start:stop] != second[start:stop]
    assert first[:3] != first[3:6]
    assert sorted(first[28:]) == list(range(12)) != first[28:]


ORDERED = "    previous.assign(latest)\n", "    latest.assign(tf.reduce_mean(x))\n"
FAULTS = {
    "wrong rate": ("network", "lr=0.01", "lr=0.011", "Variable differs at step 1"),
    "another epsilon": ("network", "epsilon=1e-8", "epsilon=1e-7", "Variable differs at step 1"),
    "dropped update": ("network", ORDERED[0], "", "previous changes at step 2 in the old program only"),
    "swapped assignments": (
        "network",
        "".join(ORDERED),
        "".join(ORDERED[::-1]),
        "previous changes at step 6 in the new",
    ),
    "shared mask": ("network", "masks[1]", "masks[0]", "Variable differs at step 1"),
    "shared start": (
        "network",
        "second = tf.Variable(tf.random.truncated_normal([4, 4]))",
        "second = tf.Variable(first)",
        "Variable_1 (now Variable) differs from its first value",
    ),
    "one step more": ("network", "int(sys.argv[1])", "7", "changes at step 7 in the new program only"),
    "crash": ("network", "np.random.randn", "np.random.rnd", "the new program did not finish: AttributeError"),
    "two functions, one stream": (
        "draws",
        "def right():\n",
        "@tf.function\ndef right():\n    tf.random.normal([3])\n",
        "printed line 2 differs",
    ),
    "frozen shuffle": ("draws", "shuffle(6)", "shuffle(6, reshuffle_each_iteration=False)", "printed line 4 differs"),
    "seeded in the loop": (
        "draws",
        "    print(left()",
        "    tf.random.set_seed(3)\n    print(left()",
        "printed line 5",
    ),
    "other buffer": ("draws", "shuffle(6)", "shuffle(12)", "printed line 4 differs"),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_fault_is_caught(check, fault):
    program, right, wrong, expected = FAULTS[fault]
    verdict = check(program, right, wrong)
    assert verdict.status == 1 and expected in verdict.reason, str(verdict)


def test_steps_end_an_endless_training(check):
    verdict = check("network", command=["main.py", "1000000000"], steps=3, timeout=60)
    assert str(verdict).startswith("equal: 13 variables through the first 3 updates"), str(verdict)


def test_steps_do_not_excuse_a_dropped_update(check):
    verdict = check("network", ORDERED[0], "", command=["main.py", "1000000000"], steps=3, timeout=60)
    assert "previous changes at step 2 in the old program only" in verdict.reason


def test_report_is_self_contained_and_shows_both_sides(check):
    page = report(check("network", "lr=0.01", "lr=0.02"), "main.py <6>")
    assert "main.py &lt;6&gt;: different" in page and "<h2>head/out</h2>" in page
    assert all(f'<polyline class="{line}"' in page for line in ("before", "after", "gap"))
    assert "http" not in page and "<script" not in page
