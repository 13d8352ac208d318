"""Runs the examples of docs/passes.md as they are printed there."""

import re
import runpy
import sys
from pathlib import Path

import pytest

import migrator
from migrator.driver.pass_order import INNER_PASSES
from migrator.testing import assert_same_numbers

PAGE = (Path(__file__).parents[2] / "docs" / "passes.md").read_text()
EXAMPLES = PAGE.partition("## Writing a pass")[2]


@pytest.fixture
def example(tmp_path, monkeypatch):
    house, main, plugin, _, tests, inner = re.findall(r"```python\n(.*?)```", EXAMPLES, re.S)
    (tmp_path / "project").mkdir()
    files = {"project/house.py": house, "project/main.py": main, "lower_house.py": plugin, "checks.py": tests}
    for path, text in (files | {"compile_steps.py": inner}).items():
        (tmp_path / path).write_text(text)
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    yield runpy.run_path("checks.py")
    del sys.modules["lower_house"]


@pytest.mark.parametrize("name", ["test_text", "test_numbers"])
def test_the_examples_own_tests_pass(example, name):
    assert example[name]() is None


def test_the_pass_that_reads_the_plan_compiles_the_steps_and_no_other_function(example):
    own = "\n@tf.function\ndef own():\n    return 1\n"
    text = Path("project/main.py").read_text().replace("import house\n", own)
    text = text.replace("house.make_input(2)", "tf.placeholder(tf.float32, [None, 2])")
    text = text.replace("house.fetch(session, ", "session.run(")
    each = runpy.run_path("compile_steps.py")["CompileSteps"]()
    result = migrator.migrate_source(text, passes=[each, *migrator.default_passes()])
    assert result.ok and result.text.count("jit_compile=True") == 1 and own in result.text
    assert_same_numbers(each, text)


def test_each_pass_within_the_conversion_is_documented():
    assert re.findall(r"^\| \d \| `(.*?)` \|", PAGE, re.M) == list(INNER_PASSES)


def test_each_built_in_pass_is_documented():
    section = PAGE.partition("## The built-in passes")[2].partition("\n#")[0]
    assert re.findall(r"^\| `([a-z0-9-]+)` \|", section, re.M) == [each.name for each in migrator.default_passes()]
