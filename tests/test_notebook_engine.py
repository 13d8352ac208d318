"""Notebooks through the real engine. The tests in read/ use a stand-in."""

import ast
import json
import re
from pathlib import Path

import pytest

import migrator

FIXTURES = Path(__file__).parents[1] / "fixtures"


@pytest.mark.parametrize("name", ["regression", "interactive", "ordered-assigns"])
def test_a_script_cut_into_cells_becomes_the_same_code(tmp_path, name):
    text = (FIXTURES / name / "tf1/main.py").read_text()
    lines, ends = text.splitlines(), [statement.end_lineno for statement in ast.parse(text).body]
    cells = ["\n".join(lines[start:end]) for start, end in zip([0, *ends], ends, strict=False)]
    cells[-1] = f"%%time\n{cells[-1]}\n!echo done"
    path = tmp_path / "main.ipynb"
    path.write_text(json.dumps({"cells": [{"cell_type": "code", "source": cell} for cell in cells]}))

    migrator.migrate(path).write()

    after = [cell["source"] for cell in json.loads(path.read_text())["cells"]]
    assert after[-1].startswith("%%time\n") and after[-1].endswith("\n!echo done")
    statements = [node for cell in after for node in ast.parse(re.sub(r"(?m)^[%!].*", "", cell)).body]
    expected = migrator.migrate_source(text).text
    assert expected != text and list(map(ast.dump, statements)) == list(map(ast.dump, ast.parse(expected).body))
