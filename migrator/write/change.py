"""What is to happen to one file."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True)
class Change:
    """`path` is relative to the project and passes through no link. `before` is None for a new file."""

    path: str
    before: bytes | None
    after: bytes
