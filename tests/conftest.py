"""What several test folders share: the flags, and interpreters that load TensorFlow once."""

import os

import pytest

from migrator.verify.interpreter import Interpreter
from tests.generated.trial import SLOW_IMPORTS


def pytest_addoption(parser):
    parser.addoption("--refresh", action="store_true", help="rewrite the expected code and plans")
    parser.addoption("--all-fixtures", action="store_true", help="live runs and the general form: all, not a sample")


@pytest.fixture(scope="session")
def new_python():
    with Interpreter() as interpreter:
        yield interpreter


@pytest.fixture(scope="session")
def old_python():
    """TensorFlow 1.15 if TF1_PYTHON names a Python that has it, else compat.v1."""
    with Interpreter(os.environ.get("TF1_PYTHON"), old=True, imports=SLOW_IMPORTS) as interpreter:
        yield interpreter
