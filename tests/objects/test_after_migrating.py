"""Migrated models, used as docs/after-migrating.md shows."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import migrator
from tests.objects.sources import SOURCES

HERE = Path(__file__).parent
pytestmark = pytest.mark.xdist_group("after migrating")


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    root, found = tmp_path_factory.mktemp("models"), {name: {} for name in SOURCES}
    for name, source in SOURCES.items():
        (root / name).mkdir()
        (root / name / "network.py").write_text(source)
        result = migrator.migrate(root / name)
        assert result.ok, result.findings
        result.write()
    page = HERE.parents[1] / "docs" / "after-migrating.md"
    for process in ("first", "second"):
        command = [sys.executable, HERE / "examples.py", page, process, *(root / name for name in SOURCES)]
        done = subprocess.run(command, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        for name, values in json.loads(done.stdout.splitlines()[-1]).items():
            found[name] |= values
    return found


@pytest.fixture(params=SOURCES)
def result(request, results):
    return results[request.param]


def test_another_process_resumes_with_the_same_steps(result):
    assert result["resumed_losses"] == pytest.approx(result["next_losses"], rel=1e-6)


@pytest.mark.parametrize("way", ["loaded", "lite", "mapped"])
def test_predictions_are_the_same_elsewhere(result, way):
    np.testing.assert_allclose(result[way], result["predictions"], atol=1e-5)


def test_gradients_flow_through_a_step(result):
    assert result["slope"] == pytest.approx(result["difference"], rel=0.02, abs=1e-3)
    assert result["has_gradient"] and all(result["has_gradient"])


def test_a_copy_and_a_second_instance_train_apart(result):
    assert result["twin_loss"] == pytest.approx(result["next_losses"][0], rel=1e-6)
    assert result["after_others_trained"] == result["predictions"]


def test_replicas_stay_equal(result):
    assert result["are_equal"] and all(result["are_equal"])
    assert result["steps_taken"] == pytest.approx([0.9**4])  # Adam's power starts at 0.9.
