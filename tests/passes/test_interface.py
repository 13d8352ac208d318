"""What a pass can ask for, how it is loaded, and what happens when it goes wrong."""

import subprocess
import sys
from pathlib import Path

import libcst as cst
import pytest

import migrator
from migrator.passes.loading import ENTRY_POINT_GROUP, load_plugins
from migrator.testing import assert_rewrites
from tests import engine_double
from tests.engine_double import OLD, make_tree


class Probe(migrator.Pass):
    """Records what it is told about the argument of each `ask(...)`."""

    def __init__(self, question):
        self.question, self.answers = question, []

    def visit_Call(self, node):
        if getattr(node.func, "value", None) == "ask":
            self.answers += [getattr(self, self.question)(argument.value) for argument in node.args]


class Lower(migrator.Pass):
    rows = {"house.log(x, scale=tf.ones([]))": "tf.log(x) * scale"}


class Faulty(migrator.Pass):
    def leave_Name(self, original, updated):
        if original.value == "fault":
            raise KeyError("boom")
        return cst.Name("new") if original.value == "old" else updated


def answers(question, files):
    probe = Probe(question)
    assert_rewrites(probe, files, files)
    return probe.answers


def test_qualified_names_follow_imports_aliases_and_scopes():
    main = """
        import tensorflow.compat.v1 as tf
        from house import inputs as i
        from util import *
        nn = tf.nn
        é = "é"; ask(nn.relu, i.make, np.ones, helper, len, unknown, (tf).add, 1)
        def f(tf, default=ask(tf.abs)):
            return ask(tf.abs), [ask(nn) for nn in ()]
    """
    assert answers("qualified_name", {"main.py": main, "util.py": "import numpy as np\ndef helper(): pass\n"}) == [
        *("tensorflow.compat.v1.nn.relu", "house.inputs.make", "numpy.ones", "util.helper", "builtins.len", None),
        *("tensorflow.compat.v1.add", None, "tensorflow.compat.v1.abs", None, None),
    ]


def test_roles_come_from_the_whole_program():
    main = """
        import tensorflow as tf
        import util
        x, w = tf.placeholder(tf.float32), tf.Variable(1.0)
        optimizer = tf.train.AdamOptimizer()
        ask(x, w, x * w, optimizer.minimize(x * w), optimizer, tf.train.Saver(), tf.Session(), [x], 3)
        util.f(x, x), util.f(x, w)
    """
    assert answers("role", {"main.py": main, "util.py": "def f(a, b):\n    ask(a, b)\n"}) == [
        *("input", "variable", "tensor", "effect", "optimizer", "saver", "session", "host", "host"),
        *("input", "mixed"),
    ]


@pytest.mark.parametrize(
    "before, after",
    [
        ("import house\ny = house.log(1 + 2)\n", "import tensorflow as tf\ny = tf.log(1 + 2) * tf.ones([])\n"),
        (
            "import tensorflow as t\nfrom house import a, log\ny = log(scale=a + 1, x=2) ** 2\n",
            "import tensorflow as t\nfrom house import a\ny = (t.log(2) * (a + 1)) ** 2\n",
        ),
        (
            '"""Doc."""\nimport house\ntf = house.log(house.x, 2)\n',
            '"""Doc."""\nimport house\nimport tensorflow as tf_2\ntf = tf_2.log(house.x) * 2\n',
        ),
    ],
)
def test_rows_lower_calls(before, after):
    assert_rewrites(Lower(), before, after)


@pytest.mark.parametrize("arguments", ["*values", "1, 2, 3", "scale=f(), x=g()"])
def test_a_call_that_does_not_fit_its_row_is_refused(arguments):
    text = f"import house\nhouse.log(1)\nhouse.log({arguments})\n"
    assert_rewrites(Lower(), text, text, findings=["does not fit the row for house.log"])


@pytest.mark.parametrize("root", ["tf", "tensorflow"])
@pytest.mark.parametrize(
    "head, callee",
    [
        ("import tensorflow as tf", "tf.nn.crelu"),
        ("import tensorflow.compat.v1 as tf", "tf.nn.crelu"),
        ("import tensorflow as tf\nnn = tf.nn", "nn.crelu"),
    ],
)
def test_a_row_for_a_name_of_tensorflow_matches_each_spelling(root, head, callee):
    own = type("Own", (migrator.Pass,), {"rows": {f"{root}.nn.crelu(x)": "abs(x)"}})
    assert migrator.migrate_source(f"{head}\ny = {callee}(1)\n", passes=[own()]).text.endswith("y = abs(1)\n")


def test_a_row_that_can_never_match_is_reported():
    text = "import numpy as np\ny = np.tanh(1)\n"
    aliased = type("Own", (migrator.Pass,), {"rows": {"np.tanh(x)": "tf.tanh(x)"}})
    assert_rewrites(aliased(), text, text, findings=["a row needs the full name, `numpy.tanh`"])
    nameless = type("Own", (migrator.Pass,), {"rows": {"np.*(x)": "tf.tanh(x)"}})
    assert_rewrites(nameless(), text, text, findings=["can never match"])


def test_bytes_that_libcst_loses_are_kept():
    text = "\ufefftry:\r\n\t{} = 1\r\nexcept OSError :\r\n\tpass\r\n\f\r\n\fx = 2"
    assert migrator.migrate_source(text.format("old"), passes=[Faulty()]).text == text.format("new")


def test_a_pass_that_raises_is_named_and_its_program_stays(tmp_path):
    files = {"a.py": "import bad\nold\n", "bad.py": "x = 1\nx = fault\n", "b.py": "old\n"}
    result = migrator.migrate(make_tree(tmp_path, files), passes=[Faulty()])
    assert [change.path for change in result.changes] == ["b.py"] and not result.ok
    assert [str(finding)[:51] for finding in result.findings] == ["bad.py:2:5: TM902 the pass Faulty failed (KeyError:"]


@pytest.mark.parametrize("text, cause", [("(", "does not parse"), (None, "must be a str")])
def test_a_project_pass_cannot_write_nonsense(text, cause):
    class Whole(migrator.Pass):
        def transform_project(self, workspace):
            workspace.sources["main.py"] = text

    assert_rewrites(Whole(), OLD, OLD, findings=[cause])


def test_built_in_passes_see_the_output_and_a_refusal_takes_it_back(tmp_path, monkeypatch):
    engine_double.install(monkeypatch)
    lowered = "import house\nhouse.log(3, 2)\n"
    files = {"a/x.py": lowered, "b/x.py": "from house import a, log\nlog(a.tf.estimator)\n"}
    result = migrator.migrate(make_tree(tmp_path, files), passes=[Lower(), *migrator.default_passes()])
    assert [change.path for change in result.changes] == ["a/x.py"]
    assert b"tf.math.log(3) * 2" in result.changes[0].after
    assert [(finding.path, finding.code) for finding in result.findings] == [("b/x.py", "TM204")]


def test_findings_keep_the_lines_of_the_users_file():
    result = migrator.migrate_source("import house\nhouse.log(house.x)\nfault\n", passes=[Lower(), Faulty()])
    assert [finding.line for finding in result.findings] == [3]


def test_a_program_that_needs_a_change_shared_with_a_refused_one_stays(tmp_path):
    files = {"a.py": "import shared\nfault\n", "b.py": "import shared\nold\n", "shared.py": "old = 1\n"}
    result = migrator.migrate(make_tree(tmp_path, files), passes=[Faulty()])
    assert not result.changes and [(f.path, f.code) for f in result.findings] == [("a.py", "TM902"), ("b.py", "TM307")]


def test_progress_reaches_the_total(tmp_path, monkeypatch):
    engine_double.install(monkeypatch)
    calls = []
    migrator.migrate(make_tree(tmp_path, {"a/x.py": OLD, "b/x.py": OLD}), progress=lambda *call: calls.append(call))
    assert calls == [(1, 2), (2, 2)]


def test_libcst_is_not_loaded_where_nothing_changes():
    code = "import migrator, sys; migrator.migrate_source('print(1)'); sys.exit('libcst' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], cwd=Path(__file__).parents[2]).returncode == 0


def test_plugins_load_from_files_and_entry_points(tmp_path, monkeypatch):
    text = 'from migrator import Pass\nclass _Base(Pass): pass\nclass {}(_Base):\n    "Does it."\n'
    make_tree(tmp_path, {"mine.py": text.format("Mine"), "their_passes.py": text.format("Theirs")})
    monkeypatch.syspath_prepend(tmp_path)
    declared = f"[{ENTRY_POINT_GROUP}]\ntheirs = their_passes:Theirs\n"
    make_tree(tmp_path / "theirs-1.dist-info", {"METADATA": "Name: theirs\n", "entry_points.txt": declared})
    assert [each.name for each in load_plugins()] == ["Theirs"]
    passes = load_plugins([str(tmp_path / "mine.py"), "their_passes"])
    assert [(each.name, each.summary) for each in passes] == [("Mine", "Does it."), ("Theirs", "Does it.")]


@pytest.mark.parametrize("text, cause", [("x = 1\n", "defines no subclass"), ("1 / 0\n", "ZeroDivisionError")])
def test_a_bad_plugin_is_an_error(tmp_path, text, cause):
    with pytest.raises(migrator.MigrationError, match=cause):
        load_plugins([str(make_tree(tmp_path, {"plugin.py": text}) / "plugin.py")])


def test_a_wrong_rewrite_fails_the_check():
    with pytest.raises(AssertionError, match=r"-other\n\+new"):
        assert_rewrites(Faulty(), "old\n", "other\n")
