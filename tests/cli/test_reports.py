import json
import os
import re
import subprocess
import sys
from html.parser import HTMLParser
from pathlib import Path

import pytest

import migrator
from migrator.driver.result import Result
from migrator.findings import Code, Finding
from migrator.passes.conversion import Program, StepInfo
from migrator.report import blockers, explanations, page, sides
from migrator.report.summary import summary
from tests.engine_double import OLD, command, make_tree, read_tree

ROOT = Path(__file__).parents[2]
REFUSED = "import tensorflow as tf\ntf.estimator\n"


def test_scan_shows_programs_source_lines_and_blockers_and_writes_nothing(tmp_path):
    before = read_tree(make_tree(tmp_path, {"a.py": OLD, "b.py": REFUSED, "c.py": REFUSED}))
    result = command("scan", tmp_path)
    assert result.exit_code == 1 and read_tree(tmp_path, history=True) == before
    assert "b.py:2:1: TM204 no counterpart\n    2 | tf.estimator\n      | ^\n" in result.output
    assert "  migrated  a.py\n  refused   b.py\n" in result.output
    assert "    2  TM204 no counterpart\n       at b.py:2, c.py:2\n" in result.output


def test_a_program_that_is_held_back_counts_towards_the_real_cause():
    rare, common = Finding("a.py", 1, 1, "TM205", "queue"), Finding("zoo.py", 5, 1, "TM204", "estimator")
    tied = Finding("m.py", 1, 1, "TM307", "shares lib.py with z.py, which is refused")
    programs = [Program(one.path, [one.path, "lib.py"], "refused", one) for one in (rare, tied)]
    programs.append(Program("z.py", ["z.py", "zoo.py", "lib.py"], "refused", common))
    ranked = blockers.ranked(Result(Path(), programs, [rare, tied, common], []))
    assert [(one.code, one.programs) for one in ranked] == [("TM204", ["m.py", "z.py"]), ("TM205", ["a.py"])]


def test_a_fallback_is_not_counted_as_migrated():
    text = summary(Result(Path(), [Program("a.py", ["a.py"], "compat")], [], []))
    assert "a.py (not native" in text and "0 programs migrated, 1 on tf.compat.v1 (not native)" in text


def test_json(tmp_path):
    result = command("scan", make_tree(tmp_path, {"a.py": OLD, "b.py": REFUSED}), "--format", "json")
    report = json.loads(result.stdout)
    place = {"path": "b.py", "line": 2, "column": 1, "source": "tf.estimator"}
    assert report["findings"] == [{**place, "code": "TM204", "severity": "error", "message": "no counterpart"}]
    assert [(one["entry"], one["status"]) for one in report["programs"]] == [("a.py", "migrated"), ("b.py", "refused")]
    assert report["blockers"][0]["programs"] == ["b.py"] and result.exit_code == 1


def test_sarif_paths_are_uris_from_the_top_of_the_repository(tmp_path):
    make_tree(tmp_path, {".git/HEAD": "", "p/a b.py": REFUSED})
    (run,) = json.loads(command("scan", tmp_path / "p", "--format", "sarif").stdout)["runs"]
    (found,) = run["results"]
    assert run["tool"]["driver"]["rules"][found["ruleIndex"]]["id"] == found["ruleId"] == "TM204"
    assert found["locations"][0]["physicalLocation"] == {
        "artifactLocation": {"uri": "p/a%20b.py", "uriBaseId": "SRCROOT"},
        "region": {"startLine": 2, "startColumn": 1},
    }


def test_stat(tmp_path):
    result = command("diff", make_tree(tmp_path, {"a.py": OLD, "long.py": OLD + "tf.log(1)\n"}), "--stat")
    assert result.stdout == " a.py    | 2 +-\n long.py | 4 ++--\n 2 files changed, 3 insertions(+), 3 deletions(-)\n"


def test_every_code_has_a_cause_and_a_before_and_after():
    assert list(explanations.explanations()) == sorted(code.value for code in Code)
    for code in Code:
        assert re.search(r"\.\n\nBefore[^:]*:\n\n    .*\nAfter:\n\n    \S", command("explain", code.value).output, re.S)


def test_the_findings_page_is_current():
    assert (ROOT / "docs/findings.md").read_text("utf-8") == explanations.page(), explanations.__doc__


class Parsed(HTMLParser):
    def __init__(self, data):
        super().__init__()
        self.tags, self.ids, self.links, self.text = set(), set(), set(), ""
        self.feed(data.decode())

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.ids.update(f"#{value}" for name, value in attributes if name == "id")
        self.links.update(value for name, value in attributes if name in ("href", "src"))

    def handle_data(self, data):
        self.text += data


def test_the_page_keeps_source_as_text_and_loads_nothing(tmp_path):
    markup = "</code><script>a && b</script><img src=x>"
    tree = make_tree(tmp_path / "in", {"a&lt;.py": f"{OLD}tf.log('{markup}')\n", "b.py": f"{REFUSED}# {markup}\n"})
    result = command("diff", tree, "--html", tmp_path / "page.html")
    assert result.exit_code == 1 and not result.stdout
    parsed = Parsed((tmp_path / "page.html").read_bytes())
    assert not parsed.tags & {"script", "img", "link"} and parsed.links <= parsed.ids
    assert parsed.text.count(markup) == 3 and "a&lt;.py" in parsed.text
    assert "tf.estimator\nTM204 no counterpart" in parsed.text


def test_the_page_links_each_step_to_the_runs_that_it_replaces(tmp_path):
    result = migrator.migrate(make_tree(tmp_path, {"a.py": OLD + "def train(): pass\nsess.run(op)\n"}))
    result.programs[0].steps = [StepInfo("train", "a.py", [("a.py", 4)])]
    parsed = Parsed(page.render(result))
    assert "traina.py:4sess.run(op)" in parsed.text and {"#f0-new3", "#f0-old4"} <= parsed.links <= parsed.ids


def test_a_moved_line_faces_its_old_self_with_the_changed_words_marked():
    old, new = ["w = tf.Variable(0)", "end"], ["class M:", "    self.w = tf.Variable(0)", "m = M()", "end"]
    assert [(row.old, row.new) for row in sides.align(old, new)] == [(None, 1), (1, 2), (None, 3), (2, 4)]
    assert [text for text, changed in sides.changed_words(old[0], new[1])[1] if changed] == ["self."]


@pytest.mark.skipif(sys.platform == "win32", reason="needs a pseudo-terminal")
@pytest.mark.parametrize(("no_color", "coloured"), [("", True), ("1", False)])
def test_colour_on_a_terminal_and_none_from_the_source(tmp_path, no_color, coloured):
    make_tree(tmp_path, {"a.py": "x = 1\ny = ( # \x1b]0;title\x07\n"})
    ours, theirs = os.openpty()
    arguments, environment = [sys.executable, "-m", "migrator", "scan", tmp_path], {**os.environ, "NO_COLOR": no_color}
    subprocess.run(arguments, stdout=theirs, cwd=ROOT, env=environment)
    shown = os.read(ours, 65536)
    os.close(ours), os.close(theirs)
    assert (b"\x1b[" in shown) == coloured and b"TM102" in shown and b"\x1b]" not in shown
