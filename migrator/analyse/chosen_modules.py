"""Modules that a program imports by a name which it computes, as in `importlib.import_module(args.model)`."""

from __future__ import annotations

import ast
import math
import posixpath
import re
from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from migrator.analyse.sources import File

IMPORTERS = ("import_module", "__import__")


def computed_imports(file: File) -> Iterator[ast.Call]:
    for node in file.parents if any(word in file.text for word in IMPORTERS) else ():
        if isinstance(node, ast.Call) and node.args:
            yield from [node] * (getattr(node.func, "attr", getattr(node.func, "id", "")) in IMPORTERS)


def candidates(call: ast.Call, file: File, files: Mapping[str, File]) -> list[str]:
    """The files whose dotted name fits what is known of it, and which define all that the result is asked for."""
    pattern, members = name_pattern(call.args[0]), _members_used(call, file)
    if not members and not re.search(r"\w", pattern.replace(r"[\w.]*", "")):
        return []
    fitting = [
        path
        for path, other in files.items()
        if path != file.path
        and re.search(rf"(^|\.){pattern}$", _dotted(path))
        and all(_may_define(other, name) for name in members)
    ]
    # A default or a list of choices shows in which folder the program looks.
    named = {posixpath.dirname(path) for path in fitting if re.search(rf"['\".]{_stem(path)}['\"]", file.text)}
    return sorted(path for path in fitting if not named or posixpath.dirname(path) in named)


@lru_cache(maxsize=4096)  # Each program that holds the call asks again.
def _may_define(file: File, name: str) -> bool:
    return bool(re.search(rf"^(def |class )?{name}\b|\bimport\b.*(\b{name}\b|\*)", file.text, re.M))


def _dotted(path: str) -> str:
    return path.removesuffix(".py").removesuffix("/__init__").replace("/", ".")


def _stem(path: str) -> str:
    return re.escape(_dotted(path).rpartition(".")[2])


def name_pattern(name: ast.AST) -> str:
    """A regular expression for the text, with any name in place of each part that is not written out."""
    match name:
        case ast.Constant(str(text)):
            return r"[\w.]*".join(map(re.escape, re.split(r"%[^a-z]*[a-z]|\{[^}]*\}", text.lstrip("."))))
        case ast.BinOp(left, ast.Add(), right):
            return name_pattern(left) + name_pattern(right)
        case ast.BinOp(template, ast.Mod()) | ast.Call(ast.Attribute(template, "format")):
            return name_pattern(template)
        case ast.JoinedStr(parts):
            return "".join(map(name_pattern, parts))
        case ast.Call(ast.Attribute(ast.Constant("."), "join"), [ast.List(parts) | ast.Tuple(parts)]):
            return r"\.".join(map(name_pattern, parts))
    return r"[\w.]*"


def _members_used(call: ast.Call, file: File) -> set[str]:
    """Of the call's result, or of its name until that is bound again."""
    holders: list[ast.AST] = [call]
    if isinstance(statement := file.parents[call], ast.Assign):
        target = statement.targets[0]
        alike = (one for one in file.parents if type(one) is type(target) and _last_name(one) == _last_name(target))
        twins = [one for one in alike if ast.unparse(one) == ast.unparse(target)]
        lines = {one: getattr(one, "lineno", 0) for one in twins}
        stores = (line for one, line in lines.items() if isinstance(getattr(one, "ctx", None), ast.Store))
        end = min((line for line in stores if line > statement.lineno), default=math.inf)
        holders = [
            one
            for one in twins
            if lines[one] < end and (call.lineno < lines[one] or file.scope_of(one) is not file.scope_of(call))
        ]
    return {name for one in holders if (name := _member(file.parents[one])) and not name.startswith("__")}


def _last_name(node: ast.AST) -> str | None:
    return getattr(node, "id", None) or getattr(node, "attr", None)


def _member(user: ast.AST) -> str | None:
    match user:
        case ast.Attribute(attr=name) | ast.Call(ast.Name("getattr"), [_, ast.Constant(str(name))]):
            return name
    return None
