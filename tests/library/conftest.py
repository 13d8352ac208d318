"""Gives TF1 code a `tf` whose names lead where the API table sends them."""

import gzip
import importlib
import json
import pkgutil
from functools import cache
from pathlib import Path

import pytest

import migrator.support
from migrator.api import lookup


@cache
def support_names():
    names = {}
    for found in pkgutil.walk_packages(migrator.support.__path__, "migrator.support."):
        names.update(vars(importlib.import_module(found.name)))
    return names


class Migrated:
    def __init__(self, name="tf"):
        self._name = name

    def __getattr__(self, member):
        import tensorflow

        row = lookup(f"{self._name}.{member}")
        if row.gives == "namespace":
            return Migrated(row.name)
        if row.gives == "engine":
            return support_names()[member]
        assert row.target, row
        package, first, *rest = row.target.split(".")
        value = support_names()[first] if package == "support" else getattr(tensorflow, first)
        for part in rest:
            value = getattr(value, part)
        return value


@pytest.fixture
def v1():
    """A stand-in for TF1's module, over a fresh store."""
    with support_names()["VariableStore"]().as_default():
        yield Migrated()
        support_names()["set_random_seed"](None)


@pytest.fixture(params=["traced", "eager"])
def mode(request):
    import tensorflow as tf

    tf.config.run_functions_eagerly(request.param == "eager")
    yield request.param
    tf.config.run_functions_eagerly(False)


@pytest.fixture(scope="session")
def recorded():
    return json.loads(gzip.decompress((Path(__file__).parent / "recorded/values.json.gz").read_bytes()))
