"""Read names of TensorFlow 1.15 from standard input, and print the public members of each class among them, as JSON.

`members.py` runs this under TensorFlow 1.15, so it keeps to the syntax of Python 3.7.
"""

from __future__ import annotations

import ast
import functools
import importlib
import inspect
import json
import sys
import textwrap
from typing import Any

import tensorflow as tf


def resolve(name: str) -> Any:
    """The private modules are no attributes of `tf`, so the longest prefix that can be imported comes first."""
    parts = name.split(".")[1:]
    for cut in reversed(range(len(parts))):
        try:
            module = importlib.import_module(".".join(["tensorflow", *parts[:cut]]))
            return functools.reduce(getattr, parts[cut:], module)
        except (ImportError, AttributeError):
            continue
    return None


@functools.lru_cache(maxsize=None)  # noqa: UP033
def set_by_methods(cls: type) -> list[str]:
    try:
        tree = ast.parse(textwrap.dedent(inspect.getsource(cls)))
    except (OSError, TypeError, SyntaxError):  # A built-in class, or a generated one.
        return []
    methods = (one for one in tree.body[0].body if isinstance(one, ast.FunctionDef))  # type: ignore[attr-defined]
    nodes = (one for method in methods for one in ast.walk(method))
    stores = (one for one in nodes if isinstance(one, ast.Attribute) and isinstance(one.ctx, ast.Store))
    return [one.attr for one in stores if getattr(one.value, "id", "") == "self"]


def members(cls: type) -> list[str]:
    """Those of a message are its fields, and those of a tuple or an exception leave out what Python gives it."""
    if hasattr(cls, "DESCRIPTOR"):
        return sorted(cls.DESCRIPTOR.fields_by_name)
    own = [base for base in cls.__mro__ if base.__module__ not in ("builtins", "abc", "enum")]
    found = {name for base in own for name in (*vars(base), *set_by_methods(base))}
    found.update(getattr(cls, "__members__", ()))
    return sorted(name for name in found if not name.startswith("_") and name != "this")  # SWIG's pointer


def main() -> None:
    found = {name: resolve(name) for name in sys.stdin.read().split()}
    classes = {name: members(value) for name, value in found.items() if inspect.isclass(value)}
    json.dump({"version": tf.__version__, "classes": classes}, sys.stdout)


if __name__ == "__main__":
    main()
