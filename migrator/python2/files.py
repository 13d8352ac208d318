"""Python 2 had one type for text and bytes, so a file's mode did not have to fit what went into it."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from migrator.analyse.sources import argument
from migrator.python2.scopes import Scopes, last_word
from migrator.python2.text import Edits

_PICKLES = ("pickle", "cPickle", "six.moves.cPickle")
_BYTES = "text and bytes were one type in Python 2; check that `{}` is still given bytes, and remove it if not"


def port_files(scopes: Scopes, edits: Edits) -> Iterator[tuple[ast.expr, str]]:
    """Yields the warnings."""
    for call in [*scopes.calls["open"], *scopes.calls["file"]]:
        mode = argument(call, 1, "mode")
        if not scopes.is_builtin(call.func, "open", "file") or not call.args:
            continue
        needs = {need for use in _uses(call, scopes) if (need := _need(use, scopes))}
        if needs == {"bytes"} and mode is None:
            edits.wrap(call.args[0], "", ", 'rb'")
        elif len(needs) == 1 and isinstance(mode, ast.Constant) and isinstance(mode.value, str):
            plain = mode.value.replace("b", "").replace("U", "")
            if ("b" in mode.value) != (needs == {"bytes"}):
                edits.put(mode, edits.source(mode).replace(mode.value, plain + "b" * (needs == {"bytes"})))
    for call in scopes.calls["load"]:
        is_plain = len(call.args) == 1 and not call.keywords and call.lineno not in scopes.guarded
        if is_plain and _module_of(call, scopes) in _PICKLES:  # Only so does Python 3 read arrays that Python 2 wrote.
            edits.wrap(call.args[0], "", ", encoding='latin1'")
    for call in scopes.calls["decode"]:
        codec = str(getattr(argument(call, 0), "value", "")).lower()
        if codec.startswith(("utf", "gb", "ascii", "latin", "iso")) and call.lineno not in scopes.guarded:
            yield call, _BYTES.format("decode")
    yield from ((call, _BYTES.format("str")) for call in scopes.calls["unicode"] if len(call.args) > 1)


def _module_of(call: ast.Call, scopes: Scopes) -> str:
    return scopes.imported(call.func).rpartition(".")[0]


def _uses(opened: ast.Call, scopes: Scopes) -> list[ast.expr]:
    around = scopes.parents[opened]
    target = around.targets[0] if isinstance(around, ast.Assign) else getattr(around, "optional_vars", None)
    if isinstance(target, ast.Attribute):
        return list(scopes.attributes[target.attr])
    if not isinstance(target, ast.Name):
        return [opened]
    # A name such as `f` serves one file after another.
    later = [getattr(one, "lineno", 0) for one in scopes.bindings(target, target.id)]
    end = min((line for line in later if line > target.lineno), default=len(scopes.file.lines) + 1)
    return [read for read in scopes.reads(target, target.id) if target.lineno <= read.lineno < end]


def _need(use: ast.expr, scopes: Scopes) -> str:
    around = scopes.parents[use]
    if isinstance(around, ast.Attribute) and around.attr == "write" and (call := scopes.call_of(around)):
        return "text" if call.args and _is_text(call.args[0]) else ""
    if isinstance(around, ast.keyword) and around.arg == "file":
        return "text" if last_word(getattr(scopes.parents[around], "func", around)) == "print" else ""
    module = _module_of(around, scopes) if isinstance(around, ast.Call) else ""
    if module == "csv" or module == "json" and last_word(getattr(around, "func", around)) == "dump":
        return "text"
    return "bytes" if module in _PICKLES else ""


def _is_text(node: ast.expr) -> bool:
    if isinstance(node, ast.BinOp):
        return _is_text(node.left) or _is_text(node.right)
    if isinstance(node, ast.Call):
        return last_word(node.func) in ("str", "repr", "format", "join")
    return isinstance(node, ast.Constant) and isinstance(node.value, str) and "\\x" not in ascii(node.value)
