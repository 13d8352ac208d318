"""Numbered variants of the fixtures."""

from __future__ import annotations

import ast
import random
from functools import cache

from tests.generated.programs import Program
from tests.variants.edits import edited
from tests.verify.fixture import Fixture, fixtures

_LONGEST = 90  # lines; a fault in a longer script is hard to find


def _is_plain_script(fixture: Fixture) -> bool:
    """One file that converts, and whose numbers need no allowance."""
    if fixture.refused or fixture.why or [path.name for path in fixture.source.glob("*.*")] != ["main.py"]:
        return False
    text = (fixture.source / "main.py").read_bytes()
    try:
        ast.parse(text.decode())
    except (SyntaxError, UnicodeError):  # Python 2, or an old encoding.
        return False
    return fixture.commands == [["main.py"]] and b"\nimport tensorflow as tf" in text and text.count(b"\n") < _LONGEST


@cache
def _scripts() -> list[Fixture]:
    return list(filter(_is_plain_script, fixtures()))


def variant(number: int) -> tuple[str, Program]:
    """With the name of its fixture. It stays the same until the fixtures or the edits change."""
    source = random.Random(number)
    fixture = source.choice(_scripts())
    text = edited((fixture.source / "main.py").read_text(), source, source.randint(2, 5))
    return fixture.folder.name, Program({"main.py": text})
