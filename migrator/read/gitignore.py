"""Git's ignore rules, read without running git."""

from __future__ import annotations

import os
import re
from dataclasses import dataclass
from pathlib import Path

_PIECE = re.compile(r"(?:^|(?<=/))\*\*(?:/|$)|\\.|\[[!^]?\]?[^\]]*\]|\*+|.", re.DOTALL)


@dataclass(frozen=True)
class _Rule:
    pattern: re.Pattern[str]  # For the whole absolute path.
    ignores: bool
    folders_only: bool


@dataclass(frozen=True)
class IgnoreRules:
    """The rules that hold in one folder. The last one that matches decides."""

    rules: tuple[_Rule, ...] = ()

    @classmethod
    def above(cls, root: Path) -> IgnoreRules:
        """What the enclosing repository says. If it ignores `root` itself, which the user named, it has no say."""
        folders = [root, *root.parents]
        top = next((folder for folder in folders if os.path.exists(folder / ".git")), None)
        if top is None:
            return cls()
        rules = cls(_read(top / ".git" / "info" / "exclude", top))
        for folder in reversed(folders[: folders.index(top)]):
            rules = rules.entering(folder.parent)
            if rules.ignore(folder, is_folder=True):
                return cls()
        return rules

    def entering(self, folder: Path) -> IgnoreRules:
        return IgnoreRules(self.rules + _read(folder / ".gitignore", folder))

    def ignore(self, path: Path, is_folder: bool) -> bool:
        name = path.as_posix()
        for rule in reversed(self.rules):
            if (is_folder or not rule.folders_only) and rule.pattern.fullmatch(name):
                return rule.ignores
        return False


def _read(file: Path, folder: Path) -> tuple[_Rule, ...]:
    try:
        text = file.read_text("utf-8-sig", "surrogateescape") if file.is_file() else ""
    except OSError:
        return ()
    return tuple(rule for line in text.split("\n") if (rule := _rule(line, folder)))


def _rule(line: str, folder: Path) -> _Rule | None:
    line = re.sub(r"(?<!\\) +$", "", line)
    glob = line.removeprefix("!").removesuffix("/")
    if not glob or line.startswith("#"):
        return None
    base = re.escape(folder.as_posix().rstrip("/")) + ("/" if "/" in glob else "/(?:.*/)?")
    try:
        pattern = re.compile(base + "".join(map(_translate, _PIECE.findall(glob.removeprefix("/")))), re.DOTALL)
    except re.error:  # Git lets a malformed pattern match nothing.
        return None
    return _Rule(pattern, not line.startswith("!"), line.endswith("/"))


def _translate(piece: str) -> str:
    if piece.startswith("[") and len(piece) > 2:
        members = piece[1:-1].replace("[", r"\[")
        return f"[^/{members[1:]}]" if members[0] in "!^" else f"[{members}]"
    wildcards = {"**/": "(?:.*/)?", "**": ".+", "?": "[^/]"}
    return wildcards.get(piece) or ("[^/]*" if piece[0] == "*" else re.escape(piece[-1]))
