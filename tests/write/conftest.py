import pytest

from tests import engine_double


@pytest.fixture(autouse=True)
def stand_in_engine(monkeypatch):
    engine_double.install(monkeypatch)
