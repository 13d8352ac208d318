import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import migrator
from migrator.driver import pipeline
from tests.engine_double import NEW, OLD, command, make_tree, read_tree

REFUSED = "import tensorflow as tf\ntf.estimator\n"


def test_apply_then_undo(tmp_path):
    before = read_tree(make_tree(tmp_path, {"a.py": OLD + "needs(f)\n", "notes.txt": "tf.log("}))
    result = command("apply", tmp_path)
    assert result.exit_code == 0 and "1 program migrated, 0 refused." in result.output
    assert sorted(read_tree(tmp_path)) == ["a.py", "notes.txt", "tf_support.py"]
    assert (tmp_path / ".tf2-migrate/.gitignore").read_text() == "*\n"
    assert command("undo", tmp_path).exit_code == 0
    assert read_tree(tmp_path, history=True) == before
    assert command("undo", tmp_path).exit_code == 2


def test_out_gets_the_whole_tree_and_the_summary_names_the_blocker(tmp_path):
    tree = make_tree(tmp_path / "in", {"a.py": OLD, "b.py": REFUSED, "data/x.bin": b"\0"})
    before = read_tree(tree)
    result = command("apply", tree, "--out", tmp_path / "out")
    assert result.exit_code == 1
    assert "refused   b.py\n            fix first: b.py:2:1: TM204 no counterpart" in result.output
    assert read_tree(tree, history=True) == before
    assert read_tree(tmp_path / "out") == {**before, "a.py": NEW.encode()}


@pytest.mark.skipif(not shutil.which("git"), reason="needs git")
def test_diff_is_a_patch_that_git_applies(tmp_path):
    files = {
        "a b.py": OLD.replace("\n", "\r\n"),
        "é/c.py": OLD + "needs(f)",
        "d.py": b"# coding: latin-1\n# \xe9\n" + OLD.encode(),
        "e.py": REFUSED,
    }
    tree = make_tree(tmp_path / "in", files)
    before, result = read_tree(tree), command("diff", tree)
    assert result.exit_code == 1 and "TM204" in result.stderr and read_tree(tree, history=True) == before
    migrator.migrate(tree).write(tmp_path / "out")
    subprocess.run(["git", "init", "-q", tmp_path], check=True)
    subprocess.run(["git", "apply"], input=result.stdout_bytes, cwd=tree, check=True, capture_output=True)
    assert read_tree(tree) == read_tree(tmp_path / "out") != before


@pytest.mark.parametrize("pattern", ["old", "old/", "./old/b.py", "b.py", "old/*.py"])
def test_exclude(tmp_path, pattern):
    make_tree(tmp_path, {"a.py": OLD, "old/b.py": "x = (\n"})
    assert command("diff", tmp_path).exit_code == 1
    assert command("diff", tmp_path, "--exclude", pattern).exit_code == 0


def test_one_script_takes_along_only_what_is_tied_to_it(tmp_path):
    files = {
        "a.py": OLD + "import lib\n",
        "lib.py": OLD,
        "tied.py": OLD + "import lib\n",
        "free.py": OLD,
        "bad.py": "(",
    }
    result = migrator.migrate(make_tree(tmp_path, files) / "a.py")
    assert [change.path for change in result.changes] == ["a.py", "lib.py", "tied.py"] and result.ok


def test_a_fault_of_the_engine_is_a_finding_and_the_rest_goes_on(tmp_path):
    result = migrator.migrate(make_tree(tmp_path, {"a/x.py": OLD + "explode\n", "b/y.py": OLD}))
    assert [(finding.path, finding.code) for finding in result.findings] == [("a/x.py", "TM902")]
    assert [change.path for change in result.changes] == ["b/y.py"]


@pytest.mark.skipif(sys.platform != "linux", reason="only forked workers see the stand-in engine")
@pytest.mark.parametrize("characters", [1_000_000, 20], ids=["one set of processes", "several in turn"])
def test_output_is_the_same_for_any_number_of_workers(tmp_path, monkeypatch, characters):
    monkeypatch.setattr("migrator.driver.parts._CHARACTERS_FOR_ONE_PROCESS", characters)
    monkeypatch.setattr("migrator.driver.parts._LEAST_JOBS", 1)
    monkeypatch.setattr(pipeline, "_CHARACTERS_WORTH_A_POOL", 0)
    make_tree(tmp_path, {f"p{n}/m.py": (OLD * n + "needs(f)\n" if n % 3 else REFUSED) for n in range(7)})
    one, three = (migrator.migrate(tmp_path, workers=workers) for workers in (1, 3))
    assert one == three and len(one.changes) == 8


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["apply", "absent"], "does not exist"),
        (["apply", "notes.txt"], "neither a folder nor"),
        (["apply", ".", "--out", "notes.txt"], "already exists"),
        (["apply", ".", "--verify"], "needs a script"),
        (["apply", ".", "--", "a.py"], "needs --verify"),
        (["scan", ".", "--only", "absent"], "no pass named `absent`"),
        (["scan", ".", "--plugin", "absent.py"], "cannot load the plugin"),
        (["diff", "--html", "a.py", "."], "names source code"),
        (["diff", ".", "--html", "absent/page.html"], "No such file"),
        (["explain", "TM000"], "not a finding code"),
        (["apply", ".", "--steps", "3"], "needs --verify"),
        (["verify", ".", ".", "--python", "absent", "--", "a.py"], "cannot start absent"),
        (["verify", ".", ".", "--", "absent.py"], "must be a file"),
    ],
)
def test_wrong_call_has_status_2(tmp_path, monkeypatch, arguments, cause):
    monkeypatch.chdir(make_tree(tmp_path, {"a.py": OLD, "notes.txt": ""}))
    result = command(*arguments)
    assert result.exit_code == 2 and cause in result.stderr
    assert (tmp_path / "a.py").read_text() == OLD


def run_python(*arguments, **environment):
    root = Path(__file__).parents[2]
    return subprocess.run(
        [sys.executable, *arguments], cwd=root, env={**os.environ, **environment}, capture_output=True
    )


def test_start_up_loads_nothing_heavy():
    result = run_python("-X", "importtime", "-m", "migrator", "--version")
    assert result.stdout.decode() == f"tf2-migrate {migrator.__version__}\n"
    assert not [name for name in (b"libcst", b"tensorflow", b"numpy", b"migrator.driver") if name in result.stderr]


def test_names_that_the_locale_lacks_are_reported(tmp_path):
    make_tree(tmp_path, {"模型.py": "变量 = (\n"})
    result = run_python("-m", "migrator", "apply", tmp_path, LC_ALL="C", PYTHONUTF8="0", PYTHONCOERCECLOCALE="0")
    assert result.returncode == 1 and b"TM102" in result.stdout and not result.stderr
