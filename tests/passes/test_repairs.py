"""The repairs of half-migrated code. The oracle is the original program, run with `tf.function` switched off."""

import re
import runpy
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf

import migrator
from migrator.testing import assert_rewrites

HEAD = "import tensorflow as tf\n\nX, out = tf.constant([1.0, 2.0]), []\n"
CASES = dict(
    case.split("\n", 1) for case in Path(__file__).with_name("half_migrated.txt").read_text().split("\n## ")[1:]
)
REPAIRS = migrator.default_passes()[-3:]


def numbers(text, path, traced):
    path.write_text(text)
    with pytest.MonkeyPatch.context() as patch:
        if not traced:
            patch.setattr(tf, "function", lambda function=None, **_: function or (lambda function: function))
        out = runpy.run_path(str(path))["out"]
    return np.concatenate([np.ravel(value) for value in tf.nest.flatten(out)])


@pytest.mark.parametrize("name", [name for name in CASES if "stays" not in name])
def test_repaired_code_gives_the_eager_numbers(name, tmp_path):
    before = HEAD + CASES[name]
    result = migrator.migrate_source(before, passes=REPAIRS)
    assert result.text != before and result.ok and bool(result.findings) == ("warns" in name), result.findings
    # Neither `+=` on a variable nor `add_weight` in `call` runs at all, so they are spelled as what they mean.
    meant = re.sub(r"(self\.\w+) ([-+*])= (.*)", r"\1 = \1 \2 (\3)", before)
    meant = re.sub(r'self.add_weight\(shape=(.*), initializer="ones"\)', r"tf.ones(\1)", meant)
    expected = numbers(meant, tmp_path / "before.py", traced=False)
    for traced in (True, False):
        np.testing.assert_allclose(numbers(result.text, tmp_path / "after.py", traced), expected, rtol=1e-6)
    assert migrator.migrate_source(result.text, passes=REPAIRS).text == result.text


@pytest.mark.parametrize("name", [name for name in CASES if "stays" in name])
def test_near_misses_stay(name):
    result = migrator.migrate_source(HEAD + CASES[name], passes=REPAIRS)
    assert result.text == HEAD + CASES[name] and bool(result.findings) == ("warns" in name)


@pytest.mark.parametrize("name", CASES)
def test_layout_does_not_matter(name):
    def odd(text):
        return "# é\n\f\n" + text.replace("    ", "\t").replace("\n", "\r\n")

    text = HEAD + CASES[name]
    plain, other = (migrator.migrate_source(each, passes=REPAIRS).text for each in (text, odd(text)))
    assert other == odd(plain)


def test_a_base_class_in_another_file_counts():
    base = "from tensorflow import Module, Variable\nclass Base(Module):\n  def __init__(s):\n    s.n = Variable(0)\n"
    main = "from base import Base\nclass Step(Base):\n  def __call__(self):\n    self.n{}\n"
    assert_rewrites(REPAIRS[0], {"base.py": base, "main.py": main.format(" += 1")}, main.format(".assign_add(1)"))


def test_graph_code_is_left_alone():
    text = HEAD + CASES["created and then rebound"] + "tf.compat.v1.Session()\n"
    assert migrator.migrate_source(text, passes=REPAIRS).text == text
