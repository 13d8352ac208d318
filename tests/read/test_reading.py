import os

import pytest

import migrator
from migrator.read import project
from migrator.read.source import decode
from tests.engine_double import NEW, OLD, make_tree, read_tree

FORMS = {
    "byte-order mark": lambda text: b"\xef\xbb\xbf" + text.encode(),
    "CRLF": lambda text: text.replace("\n", "\r\n").encode(),
    "CR": lambda text: text.replace("\n", "\r").encode(),
    "mixed ends": lambda text: b"# a\r\n# b\r" + text.encode() + b"y = 1\n# c\r\n",
    "changed line has the rare end": lambda text: b"#\n#\n" + text.encode()[:-1] + b"\r\n",
    "Latin-1": lambda text: f"# coding: latin-1\n# é\n{text}".encode("latin-1"),
    "GBK": lambda text: f"# -*- coding: gbk -*-\n{text}变量 = '模型'\n".encode("gbk"),
    "no final newline": lambda text: text.encode()[:-1],
    "form feed and U+2028": lambda text: f"\f\n# \u2028\r\n{text}".encode(),
}


@pytest.mark.parametrize("form", FORMS)
def test_form_is_kept(tmp_path, form):
    make_tree(tmp_path, {"a.py": FORMS[form](OLD)})
    migrator.migrate(tmp_path).write()
    assert (tmp_path / "a.py").read_bytes() == FORMS[form](NEW)


def test_text_that_the_encoding_lacks_is_noticed():
    source = decode("a.py", b"# coding: latin-1\n")
    assert source.can_hold(source.text + "é\n") and not source.can_hold(source.text + "模\n")


def test_added_lines_get_the_usual_end():
    source = decode("a.py", b"a\r\nb\r\nc\n")
    assert source.encode("a\nnew\nb\nc\n") == b"a\r\nnew\r\nb\r\nc\n"


@pytest.mark.parametrize(
    ("data", "code", "line", "cause"),
    [
        (b"print 'x'\nTrue = 1\n", "TM103", 2, "only Python 2"),
        (b"print 'x'\nx = = 1\n", "TM102", 2, "neither Python 2 nor"),
        (b"if 1:\n    a\n\tb\n", "TM102", 3, "neither Python 2 nor"),
        (b"x = 1\ndef f(:\n", "TM102", 2, "syntax error"),
        (b"\x7fELF\0\0", "TM101", 1, "binary"),
        ("x = 1".encode("utf-16"), "TM101", 1, "UTF-16"),
        (b"x = 1\n# \xe9\n", "TM101", 2, "0xe9"),
        (b"# coding: klingon\n", "TM101", 1, "coding line"),
        (b"# coding: hex\n", "TM101", 1, "coding line"),
        (b"x = " + b"(" * 500 + b")" * 500, "TM104", 1, "nests deeper"),
        (b"#" * (project.MAX_FILE_BYTES + 1), "TM104", 1, "larger than"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_file_is_named_and_kept_and_the_rest_goes_on(tmp_path, data, code, line, cause):
    result = migrator.migrate(make_tree(tmp_path, {"bad.py": data, "good.py": OLD}))
    result.write()
    (finding,) = result.findings
    assert (finding.path, finding.code) == ("bad.py", code) and cause in finding.message
    assert line in (None, finding.line) and not result.ok
    assert read_tree(tmp_path) == {"bad.py": data, "good.py": NEW.encode()}


def test_program_that_imports_a_bad_file_is_left_whole(tmp_path):
    result = migrator.migrate(make_tree(tmp_path, {"a.py": OLD + "import bad\n", "bad.py": b"\0"}))
    assert not result.changes and result.programs[0].status == "refused"


def test_loops_pipes_and_dead_links_end_in_findings(tmp_path):
    make_tree(tmp_path, {"sub/a.py": OLD})
    for link, target in {"sub/up": "..", "self.py": "self.py", "dead.py": "absent"}.items():
        (tmp_path / link).symlink_to(target)
    os.mkfifo(tmp_path / "pipe.py")
    result = migrator.migrate(tmp_path)
    causes = {"dead.py": "link to nothing", "pipe.py": "pipe", "self.py": "loop", "sub/up": "loops back"}
    assert [finding.path for finding in result.findings] == list(causes)
    assert all(causes[finding.path] in finding.message for finding in result.findings)
    assert [change.path for change in result.changes] == ["sub/a.py"]


def test_environments_and_hidden_folders_are_not_entered(tmp_path):
    make_tree(
        tmp_path, {"env/pyvenv.cfg": "", "env/a.py": OLD, ".git/b.py": OLD, "x/site-packages/c.py": OLD, "d.py": OLD}
    )
    assert [change.path for change in migrator.migrate(tmp_path).changes] == ["d.py"]
