"""Read `signatures.tsv`, which `derive/compare.py` writes. Its lines have tab-separated fields:

    old      spellings   kind   parameters   spellings of the same object in TF2
    new      spellings   kind   parameters
    raw      op          tensor, nest, stateful or removed
    private  module under tensorflow.python    its members, as `member` or `member=public name`

Names lack their `tf.`. Parameters are `name` or `name:default`, joined by semicolons.
"""

from __future__ import annotations

from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import NamedTuple


class Symbol(NamedTuple):
    names: tuple[str, ...]  # the shortest first
    kind: str  # function, class, module or value
    parameters: dict[str, str | None]  # name -> source of its default; variadic names keep their stars
    same_object: tuple[str, ...]


@cache
def _lines() -> dict[str, dict[str, str]]:
    """Index the lines by section and name. A line is parsed only when it is asked for."""
    sections: dict[str, dict[str, str]] = {"old": {}, "new": {}, "raw": {}, "private": {}}
    for line in Path(__file__).with_name("signatures.tsv").read_text(encoding="utf-8").splitlines()[1:]:
        section, names = line.split("\t", 2)[:2]
        for name in names.split():
            sections[section][name] = line
    return sections


def _fields(section: str, name: str) -> list[str]:
    return [*_lines()[section].get(name, "").split("\t")[1:], "", "", "", ""]


def _dotted(names: Iterable[str]) -> tuple[str, ...]:
    return tuple(f"tf.{name}" for name in names)


def _symbol(section: str, name: str) -> Symbol | None:
    names, kind, signature, same_object = _fields(section, name.removeprefix("tf."))[:4]
    if not names or not name.startswith("tf."):
        return None
    pairs = (each.lstrip("=").partition(":") for each in signature.split(";") if each)
    parameters = {parameter: default or None for parameter, _, default in pairs}
    return Symbol(_dotted(names.split()), kind, parameters, _dotted(same_object.split()))


def old_symbol(name: str) -> Symbol | None:
    return _symbol("old", name)


def new_symbol(name: str) -> Symbol | None:
    return _symbol("new", name)


def old_names(prefix: str = "tf.") -> tuple[str, ...]:
    prefix = prefix.removeprefix("tf.")
    return _dotted([name for name in _lines()["old"] if name.startswith(prefix)])


def raw_op_kind(op: str) -> str:
    return _fields("raw", op)[1]


def raw_ops() -> tuple[str, ...]:
    return tuple(_lines()["raw"])


def private_modules() -> tuple[str, ...]:
    return _dotted(f"python.{module}" for module in _lines()["private"])


def public_name(private: str) -> str | None:
    """Give the public name of a member of a module under `tf.python`."""
    module, _, member = private.removeprefix("tf.python.").rpartition(".")
    for pair in _fields("private", module)[1].split():
        key, _, public = pair.partition("=")
        if key == member:
            return f"tf.{public or key}"
    return None
