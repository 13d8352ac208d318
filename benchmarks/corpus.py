"""A TensorFlow 1 tree of any size, made of copies of the fixtures."""

from __future__ import annotations

import itertools
import shutil
from pathlib import Path

FIXTURES = Path(__file__).resolve().parents[1] / "fixtures"


def lines_in(folder: Path) -> int:
    return sum(path.read_bytes().count(b"\n") for path in folder.rglob("*.py") if path.is_file())


def build(folder: Path, lines: int) -> int:
    """Copy the fixtures in turn until `folder` holds at least `lines` lines of Python. Gives the exact number."""
    sizes = {source: lines_in(source) for source in sorted(FIXTURES.glob("*/tf1"))}
    total = 0
    for number, source in enumerate(itertools.cycle(sizes)):
        if total >= lines:
            break
        shutil.copytree(source, folder / f"{number:05}-{source.parent.name}", ignore=shutil.ignore_patterns("*.pyc"))
        total += sizes[source]
    return total
