"""A fault of the tool names the user's line, and a message that names a second place gives it as the user knows it."""

import json

import pytest

import migrator
from migrator.analyse import interpreter
from migrator.driver import attempt
from migrator.plan.changes import api_names
from migrator.rewrite.passes.api_names import ApiNames
from tests.engine_double import make_tree

FILES = {
    "main.py": "import net\n\ny = net.layer(2.0)\n",
    "net.py": "import numpy as np\nimport tensorflow as tf\n\ndef layer(x):\n    return tf.log(x) + np.float(1)\n",
}
RACE = """import tensorflow as tf
count = tf.Variable(0)
step = tf.assign_add(count, 1)
with tf.Session() as sess:
    sess.run(tf.global_variables_initializer())
    print(sess.run([step, count]))
"""


def fail(*arguments):
    raise KeyError("boom")


@pytest.mark.parametrize(
    "owner, name",
    [(interpreter.libraries, "call_external"), (api_names, "change_arguments"), (ApiNames, "api")],
)
def test_a_crash_in_any_stage_names_the_line(owner, name, tmp_path, monkeypatch):
    monkeypatch.delenv("TF2_MIGRATE_DEBUG", raising=False)
    monkeypatch.setattr(owner, name, fail)
    (finding,) = migrator.migrate(make_tree(tmp_path, FILES)).findings
    assert (finding.code, finding.path) == ("TM902", "net.py") and "KeyError: 'boom'" in finding.message
    assert finding.line == 5


def test_a_failed_check_names_the_line(monkeypatch):
    monkeypatch.setattr(ApiNames, "run", lambda self: None)
    findings = migrator.migrate_source(RACE + "print(tf.log(2.0))\n").findings
    assert [(one.code, one.line) for one in findings] == [("TM901", 7)]


@pytest.mark.parametrize("name, codes", [("x", ["TM901"]), ("layer", [])])
def test_a_star_import_excuses_only_the_global_names_of_other_files(name, codes, tmp_path, monkeypatch):
    def with_stray_read(self, written, trace, real=attempt._Attempt._check):
        real(self, {file: text + f"print({name})\n" * ("*" in text) for file, text in written.items()}, trace)

    monkeypatch.setattr(attempt._Attempt, "_check", with_stray_read)
    main = "import tensorflow as tf\nfrom net import *\n\nprint(tf.log(2.0))\n"
    findings = migrator.migrate(make_tree(tmp_path, FILES | {"main.py": main})).findings
    assert [one.code for one in findings if one.code.startswith("TM9")] == codes


def test_a_second_place_has_its_line_from_before_earlier_passes():
    class Spacing(migrator.Pass):
        def transform_project(self, workspace):
            workspace.sources["main.py"] = "\n\n" + workspace.sources["main.py"]

    (finding,) = migrator.migrate_source(RACE, passes=[Spacing(), *migrator.default_passes()]).findings
    assert finding.line == 6 and "main.py:3 updates" in finding.message


def test_a_second_place_in_a_notebook_has_its_cell(tmp_path):
    parts = RACE.partition("with ")
    cells = [
        {"cell_type": "code", "metadata": {}, "outputs": [], "source": text} for text in (parts[0], "".join(parts[1:]))
    ]
    notebook = json.dumps({"cells": cells, "metadata": {}, "nbformat": 4, "nbformat_minor": 2})
    (finding,) = migrator.migrate(make_tree(tmp_path, {"a.ipynb": notebook})).findings
    assert "(cell 1, line 3) updates" in finding.message and finding.message.endswith("(cell 2, line 3)")


def test_a_crash_of_the_plainer_forms_leads_to_the_general_one(monkeypatch):
    monkeypatch.delenv("TF2_MIGRATE_DEBUG", raising=False)
    monkeypatch.setattr(attempt, "make_plan", fail)
    result = migrator.migrate_source(RACE)
    assert result.ok
    assert any(one.code == "TM440" and "KeyError: 'boom'" in one.message for one in result.findings)
