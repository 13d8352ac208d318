import json
import subprocess
import sys

import pytest

import migrator
from tests.engine_double import command, make_tree, read_tree
from tests.python2.programs import PRINTED, PROGRAMS, printed_by
from tests.read.test_notebooks import make

GRAPH = "import tensorflow as tf\nx = tf.placeholder(tf.float32)\ny = tf.log(x)\n"
REFUSED = "import tensorflow as tf\ntf.tpu.initialize_system()\n"


def places(result):
    return [(finding.path, finding.line, finding.code) for finding in result.findings]


@pytest.mark.parametrize("name", PROGRAMS)
def test_it_prints_what_python_2_printed_and_a_second_run_changes_nothing(tmp_path, name):
    result = migrator.migrate(make_tree(tmp_path, PROGRAMS[name]))
    result.write()
    assert not result.findings
    assert printed_by(sys.executable, tmp_path) == json.loads(PRINTED.read_text())[name]
    assert not migrator.migrate(tmp_path).changes


def test_only_lines_that_need_it_change():
    same = (
        "import numpy as np\nfor key, value in table.items():  # all\n\tprint('a', key)\n"
        "steps = range(3)\nfor a, b in zip(steps, sorted(table.keys())): print (u'%d' % a)\n"
        "mean = np.mean(steps) / 2 + int(len(table) / 2)\ntry: raise ValueError('a')\nexcept ValueError as e: pass\n"
    )
    result = migrator.migrate_source(same + "print 1\n")
    assert (result.text, result.findings) == (same + "print(1)\n", [])


def test_async_as_a_name_is_no_sign_of_python_2():
    result = migrator.migrate_source("async = 1\nprint(async / 2, 2)\n")
    assert (result.text, result.findings) == ("async_ = 1\nprint(async_ / 2, 2)\n", [])


def test_a_division_of_unknown_types_is_reported_at_its_own_line_unless_only_an_integer_fits():
    result = migrator.migrate_source("def f((a, b)):\n    print reduce(max, a)\n    return a / b, a[: b / 2]\n")
    assert "return a / b, a[: b // 2]" in result.text
    assert [(finding.line, finding.code) for finding in result.findings] == [(3, "TM451")] and result.ok


@pytest.mark.parametrize(
    ("around", "codes"),
    [
        ("", []),
        ("from six.moves import xrange\nxrange(2)\n", []),
        ("import sys\nif sys.version_info[0] == 2:\n    range = xrange\n", []),
        ("try:\n    input = raw_input\nexcept NameError:\n    pass\n", []),
        ("name = f'{1}'\nxrange(2)\n", []),
        ("print(1, end='')\nxrange(2)\n", []),
        ("def never_called():\n    return xrange(2)\n", ["TM451"]),
        ("import sys\nif sys.argv[1:]:\n    xrange(2)\n", ["TM451"]),
        ("import pandas\npandas.Series().iteritems()\n", ["TM451"]),
    ],
)
def test_a_division_stays_in_what_may_be_python_3(around, codes):
    result = migrator.migrate_source(around + "print(3 / 4)\n")
    assert result.text.endswith("print(3 / 4)\n") and [finding.code for finding in result.findings] == codes


def test_a_file_that_both_versions_import_keeps_its_division(tmp_path):
    files = {"old.py": "import lib\nprint 1\n", "other.py": "import lib\nprint(1 / 2)\n", "lib.py": "HALF = 1 / 2\n"}
    result = migrator.migrate(make_tree(tmp_path, files))
    assert [change.path for change in result.changes] == ["old.py"] and places(result) == [("lib.py", 1, "TM451")]


@pytest.mark.parametrize(
    "line",
    ["text.decode('utf-8')", "sorted(a, cmp=f)", "cmp(a, b)", "round(a)", "n = input()", "a = [i for i in b]; f(i)"],
)
def test_what_needs_a_decision_is_reported(line):
    result = migrator.migrate_source(f"print 1\n{line}\n")
    assert [(finding.line, finding.code) for finding in result.findings] == [(2, "TM452")]


def test_a_refused_program_stays_untouched_and_its_findings_keep_their_lines(tmp_path):
    files = {"main.py": "import lib\ndef f((a, b)):\n\tprint reduce(a, b) / b\n" + REFUSED, "lib.py": "print 1\n"}
    result = migrator.migrate(make_tree(tmp_path, files))
    assert not result.changes and places(result) == [("main.py", 5, "TM207")]


def test_a_notebook_is_converted_and_its_future_imports_count(tmp_path):
    cells = ["from __future__ import division\n%matplotlib inline", GRAPH, "print tf.Session().run(y, {x: 1 / 2})"]
    result = migrator.migrate(make_tree(tmp_path, {"n.ipynb": make(*cells)}))
    result.write()
    written = ["".join(cell["source"]) for cell in json.loads((tmp_path / "n.ipynb").read_text())["cells"][1:]]
    assert result.ok and written[0] == cells[0]
    assert written[2].startswith("print(") and "(1 / 2)" in written[2] and "Session" not in written[2]


def test_the_pass_is_listed_first_and_can_be_skipped_or_run_alone(tmp_path):
    assert command("passes").output.split()[0] == "python2"
    before = read_tree(make_tree(tmp_path, {"main.py": GRAPH + "print 1\n"}))
    skipped = command("apply", tmp_path, "--skip", "python2")
    assert skipped.exit_code == 1 and "main.py:4:1: TM103" in skipped.output and read_tree(tmp_path) == before
    assert command("apply", tmp_path, "--only", "python2").exit_code == 0
    assert (tmp_path / "main.py").read_text() == GRAPH + "print(1)\n"


def test_a_pass_that_is_listed_earlier_still_gets_python_3():
    class Rename(migrator.Pass):
        def leave_Name(self, original, updated):
            return updated.with_changes(value="new") if updated.value == "old" else updated

    assert migrator.migrate_source("print old\n", passes=[Rename(), *migrator.default_passes()]).text == "print(new)\n"


def test_one_named_script_takes_its_imports_along(tmp_path):
    make_tree(tmp_path, {"main.py": "import lib\nprint 1\n", "lib.py": "print 2\n", "other.py": "print 3\n"})
    result = migrator.migrate(tmp_path / "main.py")
    assert [change.path for change in result.changes] == ["lib.py", "main.py"] and not result.findings


def test_a_file_that_no_python_can_run_holds_back_nothing(tmp_path):
    files = {
        "broken.py": "import shared\nx = 'a\n",
        "export.py": "import shared, private\nimport broken\n",
        "private.py": "import tensorflow as tf\ntf.log(1.0)\n",
        "shared.py": "import tensorflow as tf\ndef f(x):\n    return tf.log(x)\n",
        "train.py": "import shared\nshared.f(1.0)\n",
    }
    result = migrator.migrate(make_tree(tmp_path, files))
    assert places(result) == [("broken.py", 2, "TM102"), ("export.py", 2, "TM102")]
    assert [change.path for change in result.changes] == ["shared.py"]
    assert [(program.entry, program.status) for program in result.programs] == [("train.py", "migrated")]


def test_python_3_does_not_load_fissix():
    script = (
        "import sys, migrator; migrator.migrate_source('from six.moves import xrange'); print('fissix' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout == "False\n"
