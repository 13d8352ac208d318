"""Keeps a script's writes out of the user's trees. It prevents accidents; it is no defence against hostile code."""

from __future__ import annotations

import builtins
import io
import os
import shutil
from collections.abc import Sequence
from typing import Any

from tensorflow.python.lib.io import file_io


def install(folder: str, protected: Sequence[str]) -> None:
    real_open, real_os_open, real_file_io = builtins.open, os.open, file_io.FileIO.__init__

    def before_writing(file: Any) -> None:
        if not isinstance(file, (str, bytes, os.PathLike)):
            return
        path = os.path.abspath(os.fsdecode(file))
        target = os.path.realpath(path)
        if target.startswith(folder + os.sep) or not any(target.startswith(tree + os.sep) for tree in protected):
            return
        if not os.path.realpath(os.path.dirname(path)).startswith(folder) or not os.path.islink(path):
            raise PermissionError(f"verify does not let the script write to {target}; use a relative path")
        os.unlink(path)  # A large file was linked into the working copy. It becomes a copy now.
        if os.path.exists(target):
            shutil.copy2(target, path)

    def open_(file: Any, mode: str = "r", *args: Any, **kwargs: Any) -> Any:
        if set(mode) & set("wax+"):
            before_writing(file)
        return real_open(file, mode, *args, **kwargs)

    def os_open(path: Any, flags: int, *args: Any, **kwargs: Any) -> int:
        if flags & (os.O_WRONLY | os.O_RDWR) and kwargs.get("dir_fd") is None:
            before_writing(path)
        return real_os_open(path, flags, *args, **kwargs)

    def file_io_init(self: Any, name: Any, mode: str, *args: Any, **kwargs: Any) -> None:
        if set(mode) & set("wa+"):
            before_writing(name)
        real_file_io(self, name, mode, *args, **kwargs)

    builtins.open = io.open = _Unbound(open_)
    os.open = _Unbound(os_open)
    file_io.FileIO.__init__ = file_io_init


class _Unbound:
    """Like the built-in that it replaces, it does not become a method when a class stores it, as pathlib does."""

    def __init__(self, function: Any) -> None:
        self._function = function

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self._function(*args, **kwargs)
