import pytest

import migrator
from migrator.driver import pipeline
from tests.engine_double import NEW, OLD, command, make_tree

PLUGIN = '''
import migrator

class Double(migrator.Pass):
    """Write 4.0 for 2.0."""

    def leave_Float(self, original, updated):
        return updated.with_changes(value="4.0")
'''


def configured(folder, settings, files):
    return make_tree(folder, {"pyproject.toml": f"[tool.tf2-migrate]\n{settings}\n", **files})


@pytest.mark.parametrize("glob", ["src/old", "./src/old/", "old", "*/old/*.py", "src/*/b.py", "*/b.py"])
@pytest.mark.parametrize("path", [".", "src", "src/old", "src/old/b.py"])
def test_globs_are_relative_to_the_file_wherever_the_run_starts(tmp_path, glob, path):
    configured(tmp_path, f"exclude = ['{glob}']", {"src/a.py": OLD, "src/old/b.py": OLD})
    assert command("apply", tmp_path / path).exit_code == 0
    assert (tmp_path / "src/old/b.py").read_text() == OLD
    assert (tmp_path / "src/a.py").read_text() == (OLD if "old" in path else NEW)


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ("plugins = ['plugin.py']", "cannot load a plugin"),
        ("exclud = []", "no key `exclud`"),
        ("exclude = 'a.py'", "a list of globs"),
        ("ignore = ['TM204']", "a refusal cannot be ignored"),
        ("jobs = true", "a positive integer"),
        ("exclude = [", "not valid TOML"),
    ],
)
def test_bad_settings_stop_the_run_and_run_no_code(tmp_path, monkeypatch, settings, cause):
    monkeypatch.chdir(configured(tmp_path, settings, {"a.py": OLD, "plugin.py": "open('ran', 'w')"}))
    result = command("apply", ".")
    assert result.exit_code == 2 and cause in result.stderr
    assert (tmp_path / "a.py").read_text() == OLD and not (tmp_path / "ran").exists()


def test_ignore(tmp_path):
    make_tree(tmp_path, {"a.py": OLD, "requirements.txt": "tensorflow-gpu\n"})
    assert "TM405" in command("scan", tmp_path).output
    assert "TM405" not in command("scan", configured(tmp_path, "ignore = ['TM405']", {})).output


@pytest.mark.parametrize(
    ("options", "fallback", "workers"), [([], "compat", 3), (["--fallback", "none", "-j", "1"], None, 1)]
)
def test_options_override_the_file(tmp_path, monkeypatch, options, fallback, workers):
    seen, run_job = [], pipeline.run_job
    monkeypatch.setattr(pipeline, "run_job", lambda *given: seen.append(given[-1]) or run_job(*given))
    command("scan", configured(tmp_path, "fallback = 'compat'\njobs = 3", {}), *options)
    assert (seen[0].fallback, seen[0].workers) == (fallback, workers)


@pytest.mark.parametrize(
    ("options", "expected"),
    [([], NEW.replace("2.0", "4.0")), (["--only", "Double"], OLD.replace("2.0", "4.0")), (["--skip", "Double"], NEW)],
)
def test_choosing_passes(tmp_path, options, expected):
    make_tree(tmp_path, {"plugin.py": PLUGIN, "p/a.py": OLD})
    assert command("apply", tmp_path / "p", "--plugin", tmp_path / "plugin.py", *options).exit_code == 0
    assert (tmp_path / "p/a.py").read_text() == expected


def test_passes_are_listed_in_order(tmp_path):
    lines = command("passes", "--plugin", make_tree(tmp_path, {"plugin.py": PLUGIN}) / "plugin.py").output.splitlines()
    outer = [line.split()[0] for line in lines if not line.startswith(" ")]
    first, *others = (one.name for one in migrator.default_passes())
    assert first == "python2" and outer == [first, "Double", *others]  # No plugin could parse Python 2.
    assert [line.split()[0] for line in lines[3:5]] == ["models-and-steps", "sessions-and-runs"]
    assert lines[1].endswith("Write 4.0 for 2.0.")
