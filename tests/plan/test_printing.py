"""Holds printed plans against tests/plan/goldens/, and tries the `plan` command."""

from pathlib import Path

import pytest

from tests.engine_double import command, make_tree, read_tree
from tests.stages import TRAINING, script

FIXTURES, GOLDENS = Path(__file__).parents[2] / "fixtures", Path(__file__).parent / "goldens"
NAMES = [
    "regression",
    "helper-layers",
    "ordered-assigns",
    "saver-resume",
    "placeholder-dict",
    "host-work-once",
    "unfetched-updates",
    "model-in-package",
]


@pytest.mark.parametrize("name", NAMES)
def test_the_printed_plan_matches_its_snapshot(name, request):
    result, golden = command("plan", FIXTURES / name / "tf1"), GOLDENS / f"{name}.txt"
    assert result.exit_code == 0 and result.stdout.startswith("plan for ")
    if request.config.getoption("--refresh"):
        golden.write_text(result.stdout, encoding="utf-8")
    assert result.stdout == golden.read_text(encoding="utf-8")


def headings(result):
    return [line for line in result.stdout.splitlines() if line.startswith("plan for")]


def test_a_refused_program_has_findings_and_no_plan_and_nothing_is_written(tmp_path):
    files = {"good.py": script(TRAINING), "bad.py": script("tf.train.SessionManager()"), "plain.py": "print(1)\n"}
    before = read_tree(make_tree(tmp_path, files))
    result = command("plan", tmp_path)
    assert result.exit_code == 1 and headings(result) == ["plan for good.py"]
    assert "bad.py:7:1: TM206" in result.stderr and "TM206" not in result.stdout
    assert read_tree(tmp_path, history=True) == before
    assert command("plan", tmp_path, "--exclude", "bad.py").exit_code == 0


def test_programs_that_share_a_file_share_a_plan(tmp_path):
    user = "import shared\nprint(shared.f(1.0))\n"
    shared = "import tensorflow as tf\ndef f(x):\n    return tf.log(x)\n"
    make_tree(tmp_path, {"a.py": user, "b.py": user, "shared.py": shared, "c.py": script(TRAINING)})
    assert headings(command("plan", tmp_path)) == ["plan for a.py, b.py", "plan for c.py"]
