"""The sources as the passes hand them on, and what the passes have found so far."""

from __future__ import annotations

import ast
import os
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from migrator.analyse.sources import File, Sources
from migrator.findings import Code, Finding
from migrator.passes.conversion import Conversion
from migrator.passes.names import Names
from migrator.read.lines import earlier_line

# The codes of what a pass reports.
WARNING, REFUSAL = Code.CALLERS, Code.STRUCTURE


@dataclass(frozen=True)
class Options:
    support_module: str = "tf_support"
    unreadable: Collection[str] = ()
    workers: int = 1
    fallback: str | None = None
    progress: Callable[[int, int], None] | None = None
    inner_passes: Sequence[Any] = ()  # the custom passes that run within `convert-graphs`
    shows_plans: bool = False
    lists_only: bool = False  # only the names of new files are wanted, so a new support module is left empty
    forces_general_form: bool = False  # for tests of that form
    old_syntax: Mapping[str, Any] = field(default_factory=dict)  # the Python 2 files, in the syntax of Python 3
    headers: Mapping[str, str] = field(default_factory=dict)  # what notebooks say of their Python outside their text


class Workspace:
    """`sources` maps each relative path to its text, with "\\n" line ends. A pass replaces the texts that it changes.

    The other members are for the built-in passes, and are not a public interface.
    """

    def __init__(self, sources: Mapping[str, str], options: Options) -> None:
        self.sources = dict(sources)
        self.originals, self.options = sources, options
        self.outcome = Conversion()
        self.stopped: dict[str, Finding] = {}  # files whose programs must stay untouched, and why
        self._parsed = Sources(sources)
        self._names: Names | None = None
        self._bases: dict[str, tuple[str, Sequence[int]]] = {}

    def names(self) -> Names:
        """The current texts, parsed on demand. A file that has not changed keeps its tree."""
        files = self._parsed.files
        stale = {path: File(path, text) for path, text in self.sources.items() if files[path].text != text}
        if stale or not self._names:
            self._parsed = Sources(self.sources)
            self._parsed.files = files | stale
            self._names = Names(self._parsed)
        return self._names

    def changed(self) -> dict[str, str]:
        return {path: text for path, text in self.sources.items() if text != self.originals[path]}

    def rebase(self, path: str, text: str, origins: Sequence[int]) -> None:
        """Replaces a text by one of which it is known where each line stood in the user's file."""
        self.sources[path], self._bases[path] = text, (text, origins)

    def original_line(self, path: str, line: int) -> int:
        """Where a line of the current text was in the user's file."""
        base, origins = self._bases.get(path) or (self.originals.get(path, ""), ())
        line = earlier_line(base, self.sources.get(path, ""), line)
        return origins[min(line, len(origins)) - 1] if origins else line

    def relocated(self, finding: Finding) -> Finding:
        return finding.moved(self.original_line)

    def report(self, path: str, line: int, column: int, code: Code, message: str) -> None:
        """Record a finding about the current text. An error leaves every program with that file untouched."""
        finding = self.relocated(Finding(path, line, column, code.value, message))
        self.outcome.findings.append(finding)
        if finding.severity == "error":
            self.stopped.setdefault(path, finding)

    def warn(self, file: File, node: ast.expr | ast.stmt, message: str) -> None:
        self.report(file.path, node.lineno, node.col_offset + 1, WARNING, message)


def failure(name: str, error: Exception) -> str:
    """The message for a pass that raised."""
    if os.environ.get("TF2_MIGRATE_DEBUG"):
        raise error
    return f"the pass {name} failed ({type(error).__name__}: {error}); this program is unchanged"
