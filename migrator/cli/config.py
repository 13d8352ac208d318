"""Settings from `[tool.tf2-migrate]` in pyproject.toml. They are data: none of them makes the tool run code."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from pathlib import Path, PurePosixPath
from typing import Any

from migrator.errors import MigrationError
from migrator.findings import Code

FALLBACKS = ("none", "compat")


@dataclass(frozen=True)
class Config:
    exclude: tuple[str, ...] = ()
    only: tuple[str, ...] = ()
    skip: tuple[str, ...] = ()
    ignore: tuple[str, ...] = ()
    fallback: str | None = None
    jobs: int | None = None


def _is_strings(value: Any) -> bool:
    return isinstance(value, list) and all(isinstance(item, str) for item in value)


def _is_warnings(value: Any) -> bool:
    return _is_strings(value) and set(value) <= {code.value for code in Code if code.severity == "warning"}


_KEYS: dict[str, tuple[Callable[[Any], bool], str]] = {
    "exclude": (_is_strings, "a list of globs"),
    "only": (_is_strings, "a list of pass names"),
    "skip": (_is_strings, "a list of pass names"),
    "ignore": (_is_warnings, "a list of warning codes (TM4xx); a refusal cannot be ignored"),
    "fallback": (lambda value: value in FALLBACKS, '"none" or "compat"'),
    "jobs": (lambda value: type(value) is int and value > 0, "a positive integer"),
}


def load(root: Path) -> Config:
    """The nearest table at or above `root`, within its git repository. Its globs come back relative to `root`."""
    for folder in (root, *root.parents):
        if (table := _table(folder / "pyproject.toml")) is not None:
            table.update({key: tuple(item) for key, item in table.items() if isinstance(item, list)})
            config = Config(**table)
            below = root.relative_to(folder).parts
            return replace(config, exclude=tuple(new for glob in config.exclude for new in _rebased(glob, below)))
        if os.path.exists(folder / ".git"):
            break
    return Config()


def _table(file: Path) -> dict[str, Any] | None:
    # A broken pyproject.toml that does not concern this tool must not stop it.
    if not os.path.isfile(file) or not os.access(file, os.R_OK) or b"tf2-migrate" not in (data := file.read_bytes()):
        return None
    if sys.version_info >= (3, 11):
        import tomllib
    else:
        import tomli as tomllib
    try:
        tools = tomllib.loads(data.decode("utf-8-sig")).get("tool")
    except ValueError as error:
        raise MigrationError(f"{file} is not valid TOML: {error}") from error
    table = tools.get("tf2-migrate") if isinstance(tools, dict) else None
    if table is not None and not isinstance(table, dict):
        raise MigrationError(f"{file}: tool.tf2-migrate must be a table")
    for key, value in (table or {}).items():
        if key in ("plugin", "plugins"):
            raise MigrationError(f"{file}: a config file cannot load a plugin, since that runs code; use --plugin")
        if key not in _KEYS:
            raise MigrationError(f"{file}: [tool.tf2-migrate] has no key `{key}`; the keys are {', '.join(_KEYS)}")
        accepts, expected = _KEYS[key]
        if not accepts(value):
            raise MigrationError(f"{file}: `{key}` must be {expected}")
    return table


def _rebased(glob: str, below: tuple[str, ...]) -> Iterator[str]:
    """The globs that mean the same in the sub-folder `below`."""
    if "/" not in glob.rstrip("/"):
        yield "*" if any(fnmatchcase(name, glob.rstrip("/")) for name in below) else glob
        return
    parts = PurePosixPath(glob).parts
    for name in below:
        if not parts:
            break
        if not fnmatchcase(name, parts[0]):
            return
        if parts[0].endswith("*") and len(parts) > 1:  # A star also matches across folders.
            yield from ("/".join((start, *parts[1:])) for start in ("*", "."))
        parts = parts[1:]
    yield "./" + "/".join(parts) if parts else "*"
