"""Migrates each folder of fixtures/, and holds the result against its snapshot and TensorFlow 1.15's numbers."""

import functools
import shutil
import zlib
from pathlib import Path

import pytest

import migrator
from migrator.verify.compare import cannot_start, compare
from migrator.verify.pairing import pair
from migrator.write.support_file import HEADER
from tests.verify.fixture import ending, fixtures

# One worker takes all the tests of a fixture, since they share its runs.
ALL = [
    pytest.param(fixture, id=fixture.folder.name, marks=pytest.mark.xdist_group(fixture.folder.name))
    for fixture in fixtures()
]
REFUSED = [case for case in ALL if case.values[0].refused]
MIGRATED = [case for case in ALL if not case.values[0].refused]

migrate = functools.cache(migrator.migrate)


def is_sampled(name):
    """The projects, and a fifth of the others. A new fixture does not change which."""
    return name.startswith("project-") or zlib.crc32(name.encode()) % 5 == 0


def pytest_generate_tests(metafunc):
    """Every fixture is held against its record. The live run adds the values between updates, so a sample will do."""
    if metafunc.function is test_every_update_matches_the_live_source:
        takes_all = metafunc.config.getoption("--all-fixtures")
        cases = [case for case in MIGRATED if case.values[0].live and (takes_all or is_sampled(case.id))]
        metafunc.parametrize("fixture", cases)


def migrated(fixture):
    result = migrate(fixture.source)
    assert result.ok and result.changes, "\n".join(map(str, result.findings)) or "nothing was changed"
    return result


@pytest.fixture(scope="module")
def run_migrated(new_python, tmp_path_factory):
    """Each fixture's migrated program runs once, however many tests look at it."""
    done = {}

    def run(fixture, eager=False):
        if (fixture.folder, eager) not in done:
            scratch = tmp_path_factory.mktemp("migrated").resolve()
            done[fixture.folder, eager] = fixture.run(new_python, scratch, migrated(fixture).changes, eager)
        for recording in done[fixture.folder, eager]:
            assert recording.how == "finished", f"{recording.error}\n{recording.log}"
            assert not recording.used_session
        return done[fixture.folder, eager]

    return run


@pytest.mark.parametrize("fixture", ALL)
def test_code_and_findings_match_the_snapshot(fixture, request):
    result, folder = migrate(fixture.source), fixture.folder / "tf2"
    assert not {"TM901", "TM902"} & {finding.code for finding in result.findings}, result.findings
    # The support module has tests of its own, and would make every snapshot change with it.
    actual = {change.path: change.after for change in result.changes if not change.after.startswith(HEADER.encode())}
    if result.findings:
        actual["findings.txt"] = "".join(f"{finding}\n" for finding in result.findings).encode()
    if request.config.getoption("--refresh"):
        shutil.rmtree(folder, ignore_errors=True)
        for path, data in actual.items():
            (folder / path).parent.mkdir(parents=True, exist_ok=True)
            (folder / path).write_bytes(data)
    files = [path for path in folder.rglob("*") if path.is_file() and "__pycache__" not in path.parts]
    expected = {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}
    assert expected, "there is no snapshot; write it with `pytest tests/test_fixtures.py --refresh`, and read it"
    assert sorted(actual) == sorted(expected)
    for path, data in expected.items():
        assert actual[path].decode("latin-1") == data.decode("latin-1"), path


@pytest.mark.parametrize("fixture", REFUSED)
def test_refusal_has_its_code_and_changes_nothing(fixture):
    result = migrate(fixture.source)
    assert fixture.refused in {finding.code for finding in result.findings}
    assert not result.ok and not result.changes


@pytest.mark.parametrize("fixture", MIGRATED)
def test_migrating_again_changes_nothing(fixture, tmp_path: Path):
    migrated(fixture).write(tmp_path / "out")
    again = migrator.migrate(tmp_path / "out")
    assert again.diff() == "" and again.ok, again.findings


@pytest.mark.parametrize("eager", [False, True], ids=["traced", "eager"])
@pytest.mark.parametrize("fixture", MIGRATED)
def test_numbers_match_the_record(fixture, eager, run_migrated):
    if eager and not fixture.eager:
        pytest.skip(fixture.why)
    for (old, changed), run in zip(fixture.recorded(), run_migrated(fixture, eager), strict=True):
        new = ending(run)
        verdict = compare(old, new, fixture.tolerance)
        assert verdict.answer == "equal", str(verdict)
        pairs = pair(old.variables, new.variables, fixture.tolerance)
        assert [variable.name for variable in changed if variable not in pairs] == []


def test_every_update_matches_the_live_source(fixture, run_migrated, old_python, tmp_path):
    runs = fixture.run(old_python, tmp_path.resolve())
    if (failure := cannot_start(runs[0])) and any("compat.v1" in note for note in failure.notes):
        pytest.skip("compat.v1 cannot run this source; set TF1_PYTHON")
    for old, new in zip(runs, run_migrated(fixture), strict=True):
        verdict = compare(old, new, fixture.tolerance)
        assert verdict.answer == "equal", str(verdict)


@pytest.mark.parametrize(
    "fixture", [case for case in MIGRATED if case.id in ("op-or-variable", "checkpoint-prefix-is-folder")]
)
def test_variables_of_the_support_module_get_no_note(fixture, run_migrated, old_python, tmp_path):
    (old,), (new,) = fixture.run(old_python, tmp_path.resolve()), run_migrated(fixture)
    assert not compare(old, new, fixture.tolerance).notes
