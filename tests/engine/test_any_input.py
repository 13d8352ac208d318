"""The engine ends, quickly and without a traceback, and what it writes compiles."""

import ast
import random
import sysconfig
from pathlib import Path

import pytest

import migrator
from migrator.driver.grouping import convert

FIXTURES = Path(__file__).parents[2] / "fixtures"
HEAD = "import tensorflow as tf\nx = tf.placeholder(tf.float32)\n"
RUN = "print(tf.Session().run(y, {x: 1}))\n"
WRAPPERS = ["if unknown: pass", "for _ in range(n): pass", "try: pass\nexcept Exception: pass", "while more(): pass"]


def test_recursion_ends():
    source = HEAD + "def power(h, n):\n    return h if n == 0 else h * power(h, n - 1)\ny = power(x, 3)\n" + RUN
    assert convert({"main.py": source}).programs[0].status == "migrated"


def test_an_import_cycle_ends():
    conversion = convert({"a.py": "import b\n" + HEAD + "y = tf.log(x)\n" + RUN, "b.py": "import a\n"})
    assert "tf.math.log" in conversion.changed["a.py"]


def test_a_call_tree_that_doubles_at_each_level_is_refused(monkeypatch):
    monkeypatch.setattr("migrator.analyse.machine.MAX_WORK", 400_000)
    levels = "".join(f"def f{n}(h):\n    return f{n + 1}(f{n + 1}(h))\n" for n in range(30))
    conversion = convert({"main.py": HEAD + levels + "def f30(h):\n    return h\ny = f0(x)\n" + RUN})
    assert [finding.code for finding in conversion.findings] == ["TM104"]


def test_lambdas_that_double_at_each_level_are_refused(monkeypatch):
    monkeypatch.setattr("migrator.analyse.machine.MAX_WORK", 20_000)
    levels = "".join(f"f{n} = lambda h: f{n + 1}(f{n + 1}(h))\n" for n in range(30))
    conversion = convert({"main.py": HEAD + levels + "f30 = lambda h: h\ny = f0(x)\n" + RUN})
    assert [finding.code for finding in conversion.findings] == ["TM104"]


def mutated(source, rng):
    tree = ast.parse(source)
    for _ in range(rng.randint(1, 3)):
        block = rng.choice([node.body for node in ast.walk(tree) if isinstance(getattr(node, "body", None), list)])
        at, other = rng.randrange(len(block)), rng.randrange(len(block))
        calls = [node for node in ast.walk(tree) if isinstance(node, ast.Call) and node.args]
        kind = rng.randrange(4)
        if kind == 0:
            block[at] = ast.Pass()
        elif kind == 1:
            block[at], block[other] = block[other], block[at]
        elif kind == 2 and calls:
            rng.choice(calls).args[0] = ast.parse(ast.unparse(rng.choice(calls)), mode="eval").body
        else:
            wrapper = ast.parse(rng.choice(WRAPPERS)).body[0]
            wrapper.body, block[at] = [block[at]], wrapper
    return ast.unparse(ast.fix_missing_locations(tree)) + "\n"


@pytest.mark.parametrize("seed", range(4))
def test_mutated_fixtures_give_findings_or_code_that_compiles(seed):
    rng = random.Random(seed)
    sources = [path.read_text(encoding="utf-8") for path in sorted(FIXTURES.glob("*/tf1/main.py"))]
    converted = 0
    for _ in range(100):
        conversion = convert({"main.py": mutated(rng.choice(sources), rng)})
        for text in conversion.changed.values():
            compile(text, "main.py", "exec")
            converted += 1
    assert converted > 25


def test_files_that_use_no_tensorflow_stay_as_they_are():
    result = migrator.migrate(Path(sysconfig.get_path("stdlib")) / "email")
    assert result.ok and not result.changes


@pytest.mark.parametrize(
    "reshape",
    [
        pytest.param(lambda text: text.replace("    ", "\t"), id="tabs"),
        pytest.param(lambda text: text.replace("    ", "  "), id="two spaces"),
        pytest.param(lambda text: text.replace("\n", "\r\n"), id="CRLF"),
        pytest.param(lambda text: "\ufeff" + text, id="byte-order mark"),
        pytest.param(lambda text: text.replace("LEARNING_RATE = ", "\f\nLEARNING_RATE = "), id="form feed"),
        pytest.param(lambda text: text.rstrip("\n"), id="no final newline"),
        pytest.param(lambda text: text.replace("LEARNING_RATE", "DÉBIT"), id="non-ASCII names"),
        pytest.param(lambda text: text.replace('"', "'"), id="single quotes"),
    ],
)
def test_a_file_in_another_form_converts_alike_and_keeps_that_form(reshape, tmp_path):
    fixture = FIXTURES / "regression"
    before, after = (reshape((fixture / side / "main.py").read_text()).encode() for side in ("tf1", "tf2"))
    (tmp_path / "main.py").write_bytes(before)
    migrator.migrate(tmp_path).write()
    assert (tmp_path / "main.py").read_bytes() == after
