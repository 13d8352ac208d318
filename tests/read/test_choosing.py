"""Which files a run looks at: several paths, ignored modules, and requirements."""

import pytest

import migrator
from migrator.findings import Finding
from migrator.read.pins import pins_in
from migrator.read.silence import is_silenced
from tests.engine_double import NEW, OLD, command, make_tree, read_tree


def changed(paths):
    return [change.path for change in migrator.migrate(paths).changes]


def test_several_paths_are_one_job(tmp_path):
    files = {"a/x.py": OLD, "a/data/n.txt": "1", "b/c/y.py": OLD, "b/c/other.py": OLD, "d/z.py": "(", "top.py": OLD}
    tree = make_tree(tmp_path / "in", files)
    before, paths = read_tree(tree), (tree / "a", tree / "b/c/y.py")
    assert command("apply", *paths, "--out", tmp_path / "out").exit_code == 0
    new = {"a/x.py": NEW.encode(), "b/c/y.py": NEW.encode()}
    assert read_tree(tmp_path / "out") == {**new, "a/data/n.txt": b"1"}
    assert command("apply", *paths).exit_code == 0 and read_tree(tree) == before | new
    assert command("undo", *paths).exit_code == 0 and read_tree(tree) == before


def test_rules_above_the_project_hold_but_a_named_path_is_never_ignored(tmp_path):
    files = {"p/a.py": OLD, "p/made.py": OLD, "build/x/b.py": OLD, ".git/HEAD": "", ".gitignore": "made.py\nbuild/**"}
    make_tree(tmp_path, files)
    assert changed(tmp_path / "p") == ["a.py"]
    assert "1 file excluded or ignored by git" in command("scan", tmp_path / "p").output
    assert changed(tmp_path / "p/made.py") == ["made.py"]
    assert changed([tmp_path / "p", tmp_path / "build/x"]) == ["build/x/b.py", "p/a.py"]


def test_a_program_that_imports_an_ignored_module_is_not_half_migrated(tmp_path):
    result = migrator.migrate(make_tree(tmp_path, {"a.py": OLD + "import b\n", "b.py": OLD, ".gitignore": "b.py"}))
    assert not result.changes and not result.ok


@pytest.mark.parametrize(
    ("line", "warns"),
    [
        *((f"tensorflow{bound}", True) for bound in ("==1.15.5", " == 1.*", "<2", ">=1.4,<2.0", "~=1.15", "==2.4.0")),
        *((f"tensorflow{bound}", False) for bound in ("", ">=1.4", "==2.16.1", "<3", "~=2.4", "==2.*", "!=1.15")),
        ("tensorflow_gpu", True),
        ("  - tensorflow=1.14", True),
        ("install_requires=['numpy', 'tensorflow<=1.15'],", True),
        ('tensorflow = "^1.15"', True),
        ('tensorflow = {version = "==1.15"}', True),
        ('tensorflow = "^2.4"', False),
        ("tensorflow-probability==0.7", False),
        ("mesh-tensorflow==0.1", False),
        ("# tensorflow==1.15", False),
        ('description = "Needs tensorflow 1.15"', False),
    ],
)
def test_pins(line, warns):
    assert len(list(pins_in("requirements.txt", line))) == warns


def test_a_pin_is_a_warning_that_a_comment_can_silence(tmp_path):
    pin = "numpy\ntensorflow==1.15"
    files = {"p/a.py": OLD, "requirements.txt": pin, "p/requirements-dev.txt": pin + "  # tf2-migrate: ignore[TM405]"}
    result = migrator.migrate(make_tree(tmp_path, {**files, "unrelated/requirements.txt": pin}))
    assert [(one.path, one.line, one.code) for one in result.findings] == [("requirements.txt", 2, "TM405")]
    assert result.ok


@pytest.mark.parametrize(
    ("text", "code", "silenced"),
    [
        ("a\nrun()  # tf2-migrate: ignore[TM402, TM401]\n", "TM401", True),
        ("# tf2-migrate: ignore[TM401]\nrun()\n", "TM401", True),
        ("a\nrun(\n)  # why  # tf2-migrate: ignore[TM401]\n", "TM401", True),
        ("a  # tf2-migrate: ignore[TM401]\nrun()\n", "TM401", False),
        ("a\nrun()  # tf2-migrate: ignore[TM402]\n", "TM401", False),
        ("a\nrun('# tf2-migrate: ignore[TM401]')\n", "TM401", False),
        ("a\nrun()  # tf2-migrate: ignore[TM301]\n", "TM301", False),
    ],
)
def test_ignore_comments(text, code, silenced):
    assert is_silenced(Finding("a.py", 2, 1, code, ""), text) == silenced
