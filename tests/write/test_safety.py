"""Writing under injected faults."""

import errno
import itertools
import os
import stat

import pytest

import migrator
from migrator.write import in_place
from migrator.write.history import History
from tests.engine_double import NEW, OLD, command, make_tree, read_tree

FILES = {"a.py": OLD + "needs(f)\n", "b.py": OLD + "import lib\n", "lib.py": "y = 1\n", "sub/c.py": OLD}
DISK_CALLS = ("open", "fsync", "rename", "replace", "unlink", "mkdir", "rmdir", "chmod")


@pytest.fixture
def tree(tmp_path):
    return make_tree(tmp_path / "tree", FILES)


@pytest.fixture
def states(tmp_path):
    """The tree before and after an undisturbed run."""
    source = make_tree(tmp_path / "model", FILES)
    before = read_tree(source)
    migrator.migrate(source).write()
    return before, read_tree(source)


def inject(monkeypatch, at, fault):
    """Call `fault` in place of the disk call number `at`. Returns a list that is non-empty once it struck."""
    counter, struck = itertools.count(), []

    def failing(real):
        def call(*args, **kwargs):
            if next(counter) == at:
                struck.append(True)
                fault()
            return real(*args, **kwargs)

        return call

    for name in DISK_CALLS:
        monkeypatch.setattr(os, name, failing(getattr(os, name)))
    return struck


def killed_at(at, action):
    """Run `action` in a process that dies, with no clean-up, at a disk call. Returns whether it got that far."""
    child = os.fork()
    if child == 0:
        try:
            inject(pytest.MonkeyPatch(), at, lambda: os._exit(9))
            action()
            os._exit(0)
        finally:
            os._exit(1)
    status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    assert status in (0, 9)
    return status == 9


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.parametrize("action", ["apply", "undo", "out"])
def test_kill_at_any_moment(tmp_path, states, action):
    for at in itertools.count():
        tree, out = make_tree(tmp_path / f"tree{at}", FILES), tmp_path / f"out{at}"
        result = migrator.migrate(tree)
        if action == "undo":
            result.write()
        actions = {"apply": result.write, "undo": lambda: in_place.undo(tree), "out": lambda: result.write(out)}  # noqa: B023
        if not killed_at(at, actions[action]):
            break
        assert command("diff", tree).exit_code == 0
        assert read_tree(tree) in states
        if action == "out":
            assert out.exists() or command("apply", tree, "--out", out).exit_code == 0
            assert read_tree(out) == states[1]
        else:
            assert command("apply", tree).exit_code == 0 and read_tree(tree) == states[1]
            assert command("undo", tree).exit_code == 0 and read_tree(tree) == states[0]
    assert at > 10


@pytest.mark.parametrize("error", [OSError(errno.ENOSPC, "No space left on device"), KeyboardInterrupt()], ids=repr)
def test_failure_at_any_moment(tmp_path, states, error):
    def fail():
        raise error

    for at in itertools.count():
        tree = make_tree(tmp_path / f"tree{at}", FILES)
        with pytest.MonkeyPatch.context() as patch:
            struck = inject(patch, at, fail)
            status = command("apply", tree).exit_code
        if not struck:
            break
        assert status in (0, 2, 130)
        assert read_tree(tree) in (states if status == 130 else [states[status == 0]])
    assert at > 10


def test_read_only_file_stops_the_run(tree, states, monkeypatch):
    monkeypatch.setattr(
        os, "access", lambda path, mode: not (mode & os.W_OK and str(path).endswith("c.py"))
    )  # Root may write anything.
    result = command("apply", tree)
    assert result.exit_code == 2 and "read-only" in result.stderr and read_tree(tree, history=True) == states[0]


@pytest.mark.parametrize("path", ["sub/c.py", "lib.py", "tf_support.py"])
def test_file_edited_since_it_was_read_is_not_overwritten(tree, states, path):
    result = migrator.migrate(tree)
    (tree / path).write_bytes(b"edit")
    with pytest.raises(migrator.MigrationError, match="changed after it was read"):
        result.write()
    assert read_tree(tree) == {**states[0], path: b"edit"}


@pytest.mark.parametrize("path", ["b.py", "tf_support.py"])
def test_undo_never_discards_later_edits(tree, states, path):
    command("apply", tree)
    (tree / path).write_bytes(b"edit")
    result = command("undo", tree)
    assert result.exit_code == 2 and path in result.stderr and read_tree(tree) == {**states[1], path: b"edit"}


def test_two_runs_do_not_mix(tree, states):
    with History(tree).locked():
        result = command("apply", tree)
    assert result.exit_code == 2 and "another tf2-migrate" in result.stderr and read_tree(tree) == states[0]


def test_out_never_overwrites_but_fills_an_empty_folder(tree, states, tmp_path):
    make_tree(tmp_path / "used", {"work": "mine"})
    assert command("apply", tree, "--out", tmp_path / "used").exit_code == 2
    assert read_tree(tmp_path / "used") == {"work": b"mine"}
    (tree / "inside").mkdir()
    assert command("apply", tree, "--out", tree / "inside").exit_code == 0
    assert read_tree(tree / "inside") == states[1]


@pytest.mark.parametrize("in_place", [True, False])
def test_modes_and_links_stay(tree, tmp_path, in_place):
    (tree / "sub/c.py").chmod(0o750)
    (tree / "sub/link.py").symlink_to("c.py")
    target = tree if in_place else tmp_path / "out"
    migrator.migrate(tree).write(None if in_place else target)
    assert stat.S_IMODE((target / "sub/c.py").stat().st_mode) == 0o750
    assert os.readlink(target / "sub/link.py") == "c.py" and (target / "sub/link.py").read_text() == NEW


def test_nothing_is_written_through_a_link_that_leaves_the_tree(tree, tmp_path):
    outside = make_tree(tmp_path / "outside", {"lib.py": OLD})
    (tree / "lib.py").unlink()
    (tree / "lib.py").symlink_to(outside / "lib.py")
    (tree / "folder").symlink_to(outside)
    result = command("apply", tree)
    assert result.exit_code == 1 and "link out of the project" in result.output
    assert read_tree(outside) == {"lib.py": OLD.encode()}
    assert (tree / "b.py").read_text() == FILES["b.py"] and (tree / "sub/c.py").read_text() == NEW


def test_users_file_with_the_support_name_is_kept(tree):
    (tree / "tf_support.py").write_text("mine = 1\n")
    command("apply", tree)
    assert (tree / "tf_support.py").read_text() == "mine = 1\n"
    assert "tf_support_2.use" in (tree / "a.py").read_text() and (tree / "tf_support_2.py").exists()


def test_second_run_extends_the_support_module_and_keeps_edits(tree):
    command("apply", tree)
    support = tree / "tf_support.py"
    edited = support.read_text().replace("return 1", "return 2  # mine")
    support.write_text(edited)
    make_tree(tree, {"later.py": OLD + "needs(f)\nneeds(g)\n"})
    assert command("apply", tree).exit_code == 0
    with_import = edited.replace("import f_library\n", "import f_library\nimport g_library\n")
    assert support.read_text() == with_import + "\n\n# About g.\ndef g():\n    return 1\n"
    assert command("undo", tree).exit_code == 0 and support.read_text() == edited
