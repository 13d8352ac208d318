"""A dataclass that is defined while the command runs, as in a plugin, behaves as any other."""

import inspect
from dataclasses import FrozenInstanceError, dataclass

import pytest

from migrator.cli.startup import lazy_dataclass_methods


@pytest.mark.parametrize("slots", [False, True])
def test_methods_work_on_the_first_call_and_on_later_ones(slots):
    with lazy_dataclass_methods():

        @dataclass(frozen=True, order=True, slots=slots)
        class Point:
            x: int
            y: int = 0

    class Named(Point):
        pass

    assert list(inspect.signature(Point).parameters) == ["x", "y"]
    for kind in (Named, Point, Point):
        assert kind(1) == kind(1, 0) != kind(2) > kind(1, 5)
        assert hash(kind(1)) == hash((1, 0))
        assert repr(kind(1)).endswith(f"{kind.__name__}(x=1, y=0)")
        with pytest.raises(FrozenInstanceError):
            kind(1).x = 2
        with pytest.raises(FrozenInstanceError):
            del kind(1).y
