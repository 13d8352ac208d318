"""Ignore rules, against the answers of git itself."""

import os
import random
import shutil
import subprocess

import pytest

from migrator.read.discover import discover
from tests.engine_double import OLD, command, make_tree

pytestmark = pytest.mark.skipif(not shutil.which("git"), reason="needs git")

FOLDERS = ("", "sub/", "sub/deep/", "sub/sub/", "x/", "x/sub/", "x/sub/deep/", "a.py.d/", "my dir/", "c.py/")
NAMES = ("a", "b", "A", "ab", "1", "#a", "!a", " a", "[a]", "a-", "é")
WORDS = r"""
    a.py /a.py a.py/ c.py/ c.py *.py /*.py * /* */ /*/ ** **/ /** /**/ */* */*/ */*.py **/*.py **/a.py **/deep/a.py
    sub sub/ /sub /sub/ sub/* sub/*/ sub/** sub/**/ sub/*.py sub/**/b.py sub/**/**/b.py sub/deep sub/deep/ deep/
    **/sub **/sub/ **/sub/* **/sub/** */sub x/**/deep x/*/a.py s*b s**b a** **.py sub** sub/**.py
    ?.py ??.py sub?a.py s?b/ [ab].py [!a].py [^a].py [a-b].py [A-Z].py []a].py [[]a].py a[-].py [a- [ [] [!]
    \[a\].py \#a.py #a.py \!a.py \a.py a.py\ é.py A.PY ./a.py ../a.py sub//a.py / // ! \
"""
WITH_SPACES = [" a.py", "a.py  ", "sub/  ", "my dir", "my\\ dir/", "a.py\r", "sub/\r", "a.py # b.py", "a.py\\ "]
PATTERNS = [*WORDS.split(), *WITH_SPACES, "\ufeffa.py"]


def git(folder, *arguments):
    environment = {**os.environ, "GIT_CONFIG_GLOBAL": os.devnull, "XDG_CONFIG_HOME": os.devnull}
    return subprocess.check_output(["git", *arguments], cwd=folder, env=environment).decode()


def found(tree):
    return sorted(one.path for one in discover(tree) if not one.ignored and not one.is_folder)


def differences(tree, rules):
    make_tree(tree, rules)
    listing = git(tree, "ls-files", "-z", "--cached", "--others", "--exclude-standard")
    return sorted({path for path in listing.split("\0") if path.endswith(".py")}.symmetric_difference(found(tree)))


@pytest.fixture
def tree(tmp_path):
    git(tmp_path, "init", "-q")
    return make_tree(tmp_path, {f"{folder}{name}.py": "" for folder in FOLDERS for name in NAMES})


@pytest.mark.parametrize("form", ["{}", "*.py\n!{}", "sub/\n!{}"])
def test_each_pattern_means_what_it_means_to_git(tree, form):
    assert not [pattern for pattern in PATTERNS if differences(tree, {".gitignore": form.format(pattern)})]


@pytest.mark.parametrize("tracked", [[], ["a.py", "sub/deep/b.py", "x/sub/a.py"]])
def test_rules_in_several_files_combine_as_in_git(tree, tracked):
    git(tree, "add", "--", *tracked)
    draw = random.Random(0)
    for _ in range(80):
        rules = {
            path: "\n".join(draw.choice(["", "!"]) + pattern for pattern in draw.sample(PATTERNS, 4))
            for path in (".git/info/exclude", ".gitignore", "sub/.gitignore", "x/.gitignore")
        }
        assert not differences(tree, rules), rules


@pytest.mark.parametrize("project", [".", "project"])
def test_scan_finds_a_tracked_file_in_an_ignored_folder(tmp_path, project):
    make_tree(tmp_path, {".gitignore": "models/", "project/models/train.py": OLD, "project/models/made.py": OLD})
    git(tmp_path, "init", "-q")
    git(tmp_path, "add", "--force", "project/models/train.py")
    output = command("scan", tmp_path / project).output
    assert "models/train.py" in output and "made.py" not in output


def test_a_repository_inside_the_tree_has_its_own_rules_and_tracked_files(tmp_path):
    files = dict.fromkeys(["a.py", "inner/a.py", "inner/b.py", "inner/c.py", "vendor/b.py"], "")
    make_tree(tmp_path, {**files, ".gitignore": "a.py\nvendor", "inner/.gitignore": "[bc].py"})
    for folder in ("inner", "vendor"):
        git(tmp_path / folder, "init", "-q")
        git(tmp_path / folder, "add", "--force", "b.py")
    assert found(tmp_path) == ["inner/a.py", "inner/b.py"]


def test_the_file_monitor_of_a_repository_is_not_started(tmp_path):
    make_tree(tmp_path, {".gitignore": "a.py", "a.py": ""})
    git(tmp_path, "init", "-q")
    git(tmp_path, "add", "--force", "a.py")
    git(tmp_path, "config", "core.fsmonitor", "touch started #")
    assert found(tmp_path) == ["a.py"] and not (tmp_path / "started").exists()
    git(tmp_path, "ls-files")
    assert (tmp_path / "started").exists()
