"""Unsupported code behind an option, at seeded places in the fixture projects. The default path keeps TF1's numbers."""

import ast
import random
import shutil
from dataclasses import replace

import pytest

import migrator
from migrator.verify.compare import compare
from tests.verify.fixture import ending, fixtures

OPTIONS = """
import argparse

parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
parser.add_argument("--on_tpu", action="store_true")
options = parser.parse_known_args()[0]
"""
UNSUPPORTED = "if tpu.options.on_tpu: {0} = tf.contrib.tpu.cross_replica_sum({0})"
PROJECTS = [one for one in fixtures() if one.folder.name.startswith("project-")]


def makes_tensor(statement):
    is_named = isinstance(statement, ast.Assign) and isinstance(statement.targets[0], ast.Name | ast.Attribute)
    return is_named and ast.unparse(statement.value).startswith(("tf.nn.", "tf.reduce_", "tf.matmul", "tf.tanh"))


def with_unsupported_code(fixture, folder):
    shutil.copytree(fixture.source, folder)
    choose = random.Random(fixture.folder.name)
    for path in sorted(folder.rglob("*.py")):
        tree = ast.parse(path.read_text())
        blocks = [node.body for node in ast.walk(tree) if isinstance(getattr(node, "body", None), list)]
        if places := [(block, one) for block in blocks for one in block if makes_tensor(one)]:
            block, statement = choose.choice(places)
            block.insert(block.index(statement) + 1, ast.parse(UNSUPPORTED.format(ast.unparse(statement.targets[0]))))
            last = max(at for at, one in enumerate(tree.body) if isinstance(one, ast.Import | ast.ImportFrom))
            tree.body.insert(last + 1, ast.parse("import tpu"))
            path.write_text(ast.unparse(tree) + "\n")
    (folder / "tpu.py").write_text(OPTIONS)


@pytest.mark.parametrize("fixture", PROJECTS, ids=lambda fixture: fixture.folder.name)
def test_only_the_option_reaches_the_raise(fixture, new_python, tmp_path):
    changed = replace(fixture, folder=tmp_path.resolve())
    with_unsupported_code(fixture, changed.source)
    result = migrator.migrate(changed.source)
    statuses = {program.status for program in result.programs}
    assert "partial" in statuses and "refused" not in statuses, result.findings
    assert any(b"raise NotImplementedError" in one.after and b"on_tpu" in one.after for one in result.changes)
    runs = changed.run(new_python, changed.folder, result.changes)
    for (old, _), run in zip(fixture.recorded(), runs, strict=True):
        assert run.how == "finished", run.error
        verdict = compare(old, ending(run), fixture.tolerance)
        assert verdict.answer == "equal", str(verdict)
