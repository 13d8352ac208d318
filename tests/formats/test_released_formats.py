"""What release 0.1.0 wrote for one small project. Never refresh these samples: a new version gets new ones.

project.json     the project's files, by path
manifest-1.json  its files after `apply`, with `.tf2-migrate/`
scan-1.json      the output of `scan --format json`, with another `root`
"""

import json
from pathlib import Path

import pytest

from tests.engine_double import command, make_tree, read_tree


def sample(name):
    return json.loads(Path(__file__).with_name(f"{name}.json").read_bytes())


def as_bytes(files):
    return {path: text.encode() for path, text in files.items()}


@pytest.fixture
def applied(tmp_path):
    return make_tree(tmp_path, sample("manifest-1"))


def test_undo_takes_back_a_run_with_manifest_1(applied):
    assert command("undo", applied).output == "Restored 3 files.\n"
    assert read_tree(applied, history=True) == as_bytes(sample("project"))


def test_a_killed_run_with_manifest_1_is_rolled_back(applied):
    (applied / ".tf2-migrate/0001").rename(applied / ".tf2-migrate/unfinished")
    assert "taken back" in command("scan", applied).stderr
    assert read_tree(applied, history=True) == as_bytes(sample("project"))


def test_a_new_run_goes_on_top_of_one_with_manifest_1(applied):
    make_tree(applied, {"later.py": "import tensorflow as tf\nprint(tf.Session().run(tf.log(2.0)))\n"})
    before = read_tree(applied)
    command("apply", applied)
    assert read_tree(applied) != before
    assert command("undo", applied).exit_code == 0 and read_tree(applied) == before
    assert command("undo", applied).exit_code == 0 and "tf_support.py" not in read_tree(applied)


def fields(value, place=""):
    """Each place in a JSON value, with the type that it holds."""
    if isinstance(value, dict):
        return {field for key, item in value.items() for field in fields(item, f"{place}.{key}")}
    if isinstance(value, list):
        return {field for item in value for field in fields(item, f"{place}[]")}
    return {(place, type(value))}


def test_a_reader_of_scan_json_1_finds_all_that_it_knows(tmp_path):
    worded = ("message", "source")
    refused = {"serve.py": "import tensorflow as tf\n\ntf.train.maybe_batch()\n"}  # The sample's now converts.

    def facts(report):
        programs = [(one["entry"], one["status"], one["files"]) for one in report["programs"]]
        findings = [{key: one[key] for key in old["findings"][0] if key not in worded} for one in report["findings"]]
        return report["version"], programs, findings

    old = sample("scan-1")
    new = json.loads(command("scan", make_tree(tmp_path, sample("project") | refused), "--format", "json").stdout)
    assert fields(old) <= fields(new)
    assert facts(old) == facts(new)
