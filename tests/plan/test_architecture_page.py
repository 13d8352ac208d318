"""docs/architecture.md shows the real plan and output of its example, and names files that exist."""

import re
from pathlib import Path

import migrator
from tests.engine_double import command, make_tree

ROOT = Path(__file__).parents[2]
PAGE = ROOT / "docs" / "architecture.md"


def test_the_example_has_its_real_plan_and_output(tmp_path, request):
    text = PAGE.read_text(encoding="utf-8")
    source, plan, output = re.finditer(r"```\w+\n(.*?)```", text, re.S)
    printed = command("plan", make_tree(tmp_path, {"main.py": source[1]}) / "main.py").stdout.rstrip() + "\n"
    result = migrator.migrate_source(source[1])
    assert not result.findings and result.text != source[1]
    between = text[plan.end(1) : output.start(1)]
    actual = text[: plan.start(1)] + printed + between + result.text + text[output.end(1) :]
    if request.config.getoption("--refresh"):
        PAGE.write_text(actual, encoding="utf-8")
    assert PAGE.read_text(encoding="utf-8") == actual


def test_the_paths_exist():
    paths = re.findall(r"`(\w+/[\w/.]*)`", PAGE.read_text(encoding="utf-8"))
    assert (
        paths and [path for path in paths if not ((ROOT / path).exists() or (ROOT / "migrator" / path).exists())] == []
    )
