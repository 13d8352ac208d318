"""The general form, forced on programs that have a plainer one. `--all-fixtures` takes them all."""

import pytest

from migrator.verify.compare import compare
from tests.generated.parts import left_out
from tests.generated.programs import batch
from tests.generated.trial import Trial, migrate
from tests.verify.fixture import ending, fixtures

SAMPLE = """
    accumulated-gradients batch-norm-updates fed-gradients flags-changed graph-module graph-per-object host-work-once
    hparams input-pipeline layer-with-placeholder moving-average ordered-assigns recurrent saver-resume scoped-gan
    array-changed-through-view penalties-by-tower queue-providers records-written-in-builder size-methods-in-builder
    second-derivative second-initialization seeded-streams test-case training-under-cond used-up-iterator
"""


def pytest_generate_tests(metafunc):
    if "fixture" in metafunc.fixturenames:
        named = {one.folder.name: one for one in fixtures() if not one.refused}
        names = list(named) if metafunc.config.getoption("--all-fixtures") else SAMPLE.split()
        metafunc.parametrize("fixture", [named[name] for name in names], ids=names)


@pytest.mark.parametrize("eager", [False, True], ids=["traced", "eager"])
def test_numbers_match_the_record(fixture, eager, new_python, tmp_path):
    if eager and not fixture.eager:
        pytest.skip(fixture.why)
    result = migrate(fixture.source, general_form=True)
    assert result.ok, result.findings
    runs = fixture.run(new_python, tmp_path.resolve(), result.changes, eager)
    for (old, _), run in zip(fixture.recorded(), runs, strict=True):
        assert run.how == "finished" and not run.used_session, f"{run.error}\n{run.log}"
        verdict = compare(old, ending(run), fixture.tolerance)
        assert verdict.answer == "equal", str(verdict)


def test_generated_programs_are_equal(old_python, new_python):
    trial = Trial(old_python, new_python, general_form=True)
    for number, program in enumerate(batch(8, 3, without=[*left_out(old_python.version), "estimator"])):
        outcome = trial(program, program.runs_eagerly(number))
        assert outcome.kind == "equal", f"{outcome.kind}: {outcome.detail}\n{program}"
