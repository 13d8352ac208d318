"""Which files git ignores: those that a rule matches, unless git tracks them."""

from __future__ import annotations

import codecs
import contextlib
import os
import re
import warnings
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pathspec import RegexPattern


@dataclass(frozen=True)
class IgnoreRules:
    """The rules that hold in one folder. The last one that matches decides."""

    repository: _Repository | None = None
    rules: tuple[_Rule, ...] = ()
    ignores_all: bool = False  # A rule matches this folder or one above it, and no other can take that back.

    @classmethod
    def at(cls, root: Path) -> IgnoreRules:
        """The rules in a folder that the user named, those of the enclosing repository included."""
        folders = [root, *root.parents]
        top = next((index for index, folder in enumerate(folders) if _is_repository(folder)), 0)
        rules = cls()
        for folder in reversed(folders[: top + 1]):
            rules = rules.entering(folder, is_wanted=True)
        return rules

    def entering(self, folder: Path, is_wanted: bool) -> IgnoreRules:
        """The rules in a sub-folder. Those that ignore a folder which the user asked for have no say in it."""
        outer = self
        if self._match(folder, is_folder=True):
            outer = IgnoreRules(self.repository) if is_wanted else replace(self, ignores_all=True)
        if _is_repository(folder) and (is_wanted or not self.ignore(folder, is_folder=True)):
            outer = IgnoreRules(_Repository(folder), _read(folder / ".git" / "info" / "exclude", folder))
        return replace(outer, rules=outer.rules + _read(folder / ".gitignore", folder))

    def ignore(self, path: Path, is_folder: bool) -> bool:
        """A folder is ignored only if all that it holds is."""
        return self._match(path, is_folder) and not (self.repository and self.repository.tracks(path))

    def _match(self, path: Path, is_folder: bool) -> bool:
        name = _bytewise(path.as_posix())
        verdicts = (bool(rule.pattern.include) for rule in reversed(self.rules) if rule.matches(name, is_folder))
        return self.ignores_all or next(verdicts, False)


@dataclass(frozen=True)
class _Rule:
    base: str  # The folder that the pattern is relative to, with a final slash.
    pattern: RegexPattern
    folders_only: bool

    def matches(self, path: str, is_folder: bool) -> bool:
        found = (is_folder or not self.folders_only) and self.pattern.match_file(path.removeprefix(self.base))
        # pathspec also matches what lies in a matching folder, and marks that with a group. Git does not.
        return bool(found and found.match.lastgroup is None)


def _read(file: Path, folder: Path) -> tuple[_Rule, ...]:
    if not os.path.isfile(file) or not os.access(file, os.R_OK):
        return ()
    from pathspec.patterns.gitignore.spec import GitIgnoreSpecPattern

    rules, base = [], _bytewise(folder.as_posix()).rstrip("/") + "/"
    for line in _bytewise(file.read_bytes().removeprefix(codecs.BOM_UTF8)).split("\n"):
        is_for_folders = line.rstrip().endswith("/")
        with contextlib.suppress(ValueError, re.error), warnings.catch_warnings():  # A bad pattern matches nothing.
            warnings.simplefilter("ignore", FutureWarning)  # Python's, about `[[`.
            pattern = GitIgnoreSpecPattern(line.rstrip()[:-1] if is_for_folders else line)
            rules.append(_Rule(base, pattern, is_for_folders))
    return tuple(rule for rule in rules if rule.pattern.include is not None)


def _bytewise(text: str | bytes) -> str:
    """One character for each byte, which is what git's `?` and `[...]` match."""
    return os.fsencode(text).decode("ascii", "surrogateescape")


def _is_repository(folder: Path) -> bool:
    return os.path.exists(folder / ".git")


class _Repository:
    def __init__(self, top: Path) -> None:
        self._top = top

    def tracks(self, path: Path) -> bool:
        """Whether it is a tracked file, or holds one."""
        return path.relative_to(self._top).as_posix() in self._tracked

    @cached_property
    def _tracked(self) -> set[str]:
        import subprocess

        # A repository's own settings can name programs to run, as a file monitor or to fetch with. Neither may start.
        command = ["git", "-c", "core.fsmonitor=", "ls-files", "-z"]
        environment = {**os.environ, "GIT_ALLOW_PROTOCOL": ""}
        try:
            listing = subprocess.run(command, cwd=self._top, env=environment, capture_output=True).stdout
        except FileNotFoundError:  # Git is not installed.
            return set()
        tracked: set[str] = set()
        for path in os.fsdecode(listing).split("\0"):
            while path and path not in tracked:
                tracked.add(path)
                path = path.rpartition("/")[0]
        return tracked
