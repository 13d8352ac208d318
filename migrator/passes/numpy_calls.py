"""Calls whose keyword, method or type NumPy has removed. Each replacement works on NumPy 1.23 as well."""

from __future__ import annotations

import ast
import re

from migrator.analyse.sources import File
from migrator.passes.imports import Imports
from migrator.passes.names import Names
from migrator.passes.text import Splices

# (function, old keyword) -> the new keyword.
KEYWORDS = {
    ("histogram", "normed"): "density",
    ("histogram2d", "normed"): "density",
    **{(f"{nan}{name}", "interpolation"): "method" for nan in ("", "nan") for name in ("percentile", "quantile")},
}
# NumPy 2.3 no longer takes a family of types for its usual member.
_TYPE_FAMILIES = {
    **dict.fromkeys(("integer", "signedinteger"), "int_"),
    **dict.fromkeys(("floating", "inexact", "number"), "float64"),
    "unsignedinteger": "uint",
    "complexfloating": "complex128",
}
_FAMILY_AS_TYPE = re.compile(rf"(?:dtype\s*=|astype\()\s*\w+\.(?:{'|'.join(_TYPE_FAMILIES)})\b")


def may_have_old_calls(text: str) -> bool:
    """Whether the file is worth parsing."""
    pairs = [*KEYWORDS, ("reshape", "newshape")]
    has_method = any(name in text for name in ("tostring", "fromstring", ".ptp("))
    has_family = any(name in text for name in _TYPE_FAMILIES) and _FAMILY_AS_TYPE.search(text) is not None
    return has_method or has_family or any(name in text and word in text for name, word in pairs)


def with_new_calls(names: Names, file: File) -> str:
    splices, imports = Splices(file.text), Imports(names, file)
    has_own_method = "tostring" in file.text and names.sources.mention("def tostring")
    for call in file.parents:
        if not isinstance(call, ast.Call):
            continue
        module, _, function = (names.qualified(file, call.func) or "").rpartition(".")
        for given in _types_given(call, module == "numpy"):
            home, _, family = (names.qualified(file, given) or "").rpartition(".")
            if home == "numpy" and family in _TYPE_FAMILIES:
                _rename_attribute(given, family, _TYPE_FAMILIES[family], splices)
        if module == "numpy":
            _update(call, function, splices)
        elif isinstance(call.func, ast.Attribute) and call.func.attr == "ptp" and not names.sources.mention("def ptp"):
            _call_function(call, call.func, f"{imports.require('numpy')}.ptp", splices)
        elif not call.args and not call.keywords and not has_own_method:
            _rename_attribute(call.func, "tostring", "tobytes", splices)
    return imports.settle(splices.result(), is_gone=lambda name: False)


def _types_given(call: ast.Call, is_of_numpy: bool) -> list[ast.expr]:
    if getattr(call.func, "attr", "") == "astype" and call.args:
        return call.args[:1]
    return [given.value for given in call.keywords if is_of_numpy and given.arg == "dtype"]


def _update(call: ast.Call, function: str, splices: Splices) -> None:
    keywords = [given.arg for given in call.keywords]
    if function == "reshape" and ["a", "newshape"][len(call.args) :] == keywords[: 2 - len(call.args)]:
        for given in call.keywords[: max(2 - len(call.args), 0)]:  # No keyword suits both old and new releases.
            _replace_keyword(given, "", splices)
    reads_bytes = len(call.args) < 4 and {"sep", None}.isdisjoint(keywords)
    if reads_bytes and _rename_attribute(call.func, "fromstring", "frombuffer", splices):
        end = splices.span(call)[1]
        splices.replace(end - 1, end, ").copy()")  # A view of bytes is read-only.
    for given in call.keywords:
        if new := KEYWORDS.get((function, given.arg or "")):
            _replace_keyword(given, f"{new}=", splices)


def _call_function(call: ast.Call, method: ast.Attribute, function: str, splices: Splices) -> None:
    """The method's owner becomes the first argument."""
    start, end = splices.span(method)
    if splices.data[start : end + 1].endswith(opening := f".{method.attr}(".encode()):
        splices.replace(start, start, f"{function}(")
        splices.replace(end + 1 - len(opening), end + 1, ", " if call.args or call.keywords else "")


def _replace_keyword(given: ast.keyword, text: str, splices: Splices) -> None:
    start = splices.span(given)[0]
    if found := re.match(rf"{given.arg}\s*=[ \t]*".encode(), splices.data[start:]):
        splices.replace(start, start + found.end(), text)


def _rename_attribute(node: ast.expr, old: str, new: str, splices: Splices) -> bool:
    # Before Python 3.12, positions inside some f-strings are wrong.
    if not isinstance(node, ast.Attribute) or node.attr != old or not splices.source(node).endswith(old):
        return False
    end = splices.span(node)[1]
    splices.replace(end - len(old), end, new)
    return True
