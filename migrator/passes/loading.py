"""Loads a user's passes. This runs their code, so a spec must come from the command line and never from the tree."""

from __future__ import annotations

import glob
import importlib
import os
import sys
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING

from migrator.errors import MigrationError

if TYPE_CHECKING:
    from migrator.passes.base import Pass

ENTRY_POINT_GROUP = "tf2_migrate.passes"


def load_plugins(specs: Iterable[str] = ()) -> list[Pass]:
    """The passes of the files or modules in `specs`, then those of installed packages. Each class counts once."""
    loaders: dict[str, Callable[[], object]] = {spec: partial(_import, spec) for spec in map(os.fspath, specs)}
    if any(map(_may_declare_plugins, sys.path)):
        from importlib.metadata import entry_points

        for entry in sorted(entry_points(group=ENTRY_POINT_GROUP), key=lambda entry: entry.name):
            loaders[f"{entry.name} ({entry.value})"] = entry.load
    passes: dict[type, Pass] = {}
    for label, load in loaders.items():
        try:
            classes = _classes_in(load())
            passes |= {cls: cls() for cls in classes if cls not in passes}
        except (Exception, SystemExit) as error:
            raise MigrationError(f"cannot load the plugin {label} ({type(error).__name__}: {error})") from error
        if not classes:
            raise MigrationError(f"the plugin {label} defines no subclass of migrator.Pass")
    return list(passes.values())


def _may_declare_plugins(folder: str) -> bool:
    """A quick look, since `importlib.metadata` would add a sixth to the time that one script takes."""
    lists = glob.iglob(os.path.join(glob.escape(folder), "*-[iI][nN][fF][oO]", "entry_points.txt"))
    try:
        return os.path.isfile(folder) or any(ENTRY_POINT_GROUP.encode() in Path(one).read_bytes() for one in lists)
    except OSError:
        return True


def _import(spec: str) -> ModuleType:
    if not spec.endswith(".py"):
        return importlib.import_module(spec)
    path = os.path.realpath(spec)
    # Not the file's own name, which may be that of a real module.
    module = ModuleType(f"tf2_migrate_plugin_{os.path.basename(path).removesuffix('.py')}")
    module.__file__ = path
    with open(path, "rb") as file:  # Compiled here, so that no __pycache__ appears in the user's tree.
        code = compile(file.read(), path, "exec", dont_inherit=True)
    sys.modules[module.__name__] = module
    exec(code, vars(module))
    return module


def _classes_in(plugin: object) -> list[type[Pass]]:
    """A class itself; or what a module lists in `__all__`, or else its own public classes."""
    from migrator.passes.base import Pass

    if not isinstance(plugin, ModuleType):
        members = [plugin]
    elif hasattr(plugin, "__all__"):
        members = [getattr(plugin, name) for name in plugin.__all__]
    else:
        public = [value for name, value in vars(plugin).items() if not name.startswith("_")]
        members = [value for value in public if isinstance(value, type) and value.__module__ == plugin.__name__]
    return [value for value in members if isinstance(value, type) and issubclass(value, Pass) and value is not Pass]
