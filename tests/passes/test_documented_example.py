"""Runs the example of docs/passes.md as it is printed there."""

import re
import runpy
import sys
from pathlib import Path

import pytest

import migrator

PAGE = (Path(__file__).parents[2] / "docs" / "passes.md").read_text()


@pytest.fixture
def example(tmp_path, monkeypatch):
    house, main, plugin, _, tests = re.findall(r"```python\n(.*?)```", PAGE.partition("## Writing a pass")[2], re.S)
    (tmp_path / "project").mkdir()
    files = {"project/house.py": house, "project/main.py": main, "lower_house.py": plugin, "checks.py": tests}
    for path, text in files.items():
        (tmp_path / path).write_text(text)
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    yield runpy.run_path("checks.py")
    del sys.modules["lower_house"]


@pytest.mark.parametrize("name", ["test_text", "test_numbers"])
def test_the_examples_own_tests_pass(example, name):
    assert example[name]() is None


def test_each_built_in_pass_is_documented():
    assert re.findall(r"^\| `([a-z]+-[a-z-]+)` \|", PAGE, re.M) == [each.name for each in migrator.default_passes()]
