"""The result must compile, bind the names that it reads, keep its comments, and hold no TensorFlow 1."""

from __future__ import annotations

import ast
import builtins
import re
from collections import Counter
from collections.abc import Iterator
from functools import cache, lru_cache

from migrator.analyse.sources import File, dotted_parts, walk
from migrator.analyse.trace import Problem
from migrator.api import never_existed
from migrator.api.signatures import new_symbol
from migrator.check.unbound import attributes_never_set, read_too_early
from migrator.dataflow.syntax import is_literal
from migrator.findings import Code
from migrator.read.lines import earlier_line
from migrator.read.symbols import is_global, symbol_table
from migrator.rewrite.notes import is_about_plumbing

STRING_OR_COMMENT = re.compile(
    r"""\#[^\n]*|\"\"\"(?:\\.|[^\\])*?\"\"\"|'''(?:\\.|[^\\])*?'''|"(?:\\.|[^\\"\n])*"|'(?:\\.|[^\\'\n])*'""", re.DOTALL
)
_UNLISTED = ("keras", "raw_ops")  # The table of signatures does not cover these modules.
_BUILTINS = frozenset(dir(builtins))
_FED = re.compile(r"[(,]\s*feed_dict\s*=")
_TAKES_FEED = re.compile(r"\bdef\s+(run|eval)\s*\([^)]*(?:\bfeed_dict\b|\*\*)")
_INNER_IMPORT = re.compile(r"tensorflow(?:\s*\.|\s+import\b)")
_USED_NONE = re.compile(r"\bNone\)?[.\[(]")
_ALIAS = re.compile(r"tensorflow\s+as\s+(\w+)")


def comments_of(text: str) -> list[str]:
    return [found.rstrip() for found in STRING_OR_COMMENT.findall(text) if found.startswith("#")] if "#" in text else []


def may_hold_code(string_or_comment: str) -> bool:
    return "{" in string_or_comment and not string_or_comment.startswith("#")


@lru_cache(maxsize=64)  # A file that others star-import is asked twice.
def _globals(file: File) -> tuple[set[str], set[str]]:
    """The global names that the file only reads, and those that it binds."""
    top = symbol_table(file.text, file.path)
    read: set[str] = set()
    bound: set[str] = set()
    tables = [top]
    for table in tables:
        tables += table.get_children()
        for symbol in table.get_symbols():
            if table is not top and not is_global(symbol):
                continue
            if symbol.is_assigned() or symbol.is_imported():
                bound.add(symbol.get_name())
            elif symbol.is_referenced():
                read.add(symbol.get_name())
    return read - bound, bound


def _unbound(file: File) -> set[str]:
    return _globals(file)[0] - _BUILTINS


def bound_globals(file: File) -> set[str]:
    """What a star import may take from the file. One that does not compile is reported by its own check."""
    try:
        return _globals(file)[1]
    except SyntaxError:
        return set()


def _may_have_leftovers(text: str) -> bool:
    """A look at the text alone, which spares most files another parse."""
    code = STRING_OR_COMMENT.sub(lambda found: found[0] if may_hold_code(found[0]) else " ", text).replace("\\\n", " ")
    if _FED.search(code) or _INNER_IMPORT.search(code):
        return True
    for root in set(_ALIAS.findall(code)):
        chains = set(re.findall(rf"{root}[\s)]*\.\s*(\w+)(?:[\s)]*\.\s*(\w+))?", code))
        if not all(_is_in_tf2(*chain) for chain in chains):
            return True
    return False


def _leftovers(file: File, all_new_text: str) -> Iterator[str]:
    """What the file still has of TensorFlow 1. The project's own `run` or `eval` may go on taking a `feed_dict`."""
    running = {"run", "eval"}.difference(_TAKES_FEED.findall(all_new_text))
    roots: set[str] = set()
    attributes = []
    for node in file.parents:
        if isinstance(node, ast.Attribute):
            attributes.append(node)
        elif isinstance(node, ast.Call):
            if node.keywords and getattr(node.func, "attr", "") in running:
                yield from ("feed_dict" for given in node.keywords if given.arg == "feed_dict")
        elif isinstance(node, ast.Import):
            roots.update(alias.asname or alias.name for alias in node.names if alias.name == "tensorflow")
            yield from (alias.name for alias in node.names if alias.name.startswith("tensorflow."))
        elif isinstance(node, ast.ImportFrom) and not node.level:
            module = node.module or ""
            if module.partition(".")[0] == "tensorflow":
                yield module
    whole = (dotted_parts(node) for node in attributes if not isinstance(file.parents[node], ast.Attribute))
    for root, *chain in {tuple(parts) for parts in whole if parts}:
        if root in roots and not _is_in_tf2(*chain[:2]) and not never_existed(".".join(["tf", *chain])):
            yield ".".join([root, *chain[:2]])


@cache
def _is_in_tf2(name: str, member: str = "") -> bool:
    if name.startswith("__") or name in _UNLISTED or never_existed(f"tf.{name}.{member}".rstrip(".")):
        return True
    symbol = new_symbol(f"tf.{name}")
    if symbol is None:
        return False
    return symbol.kind != "module" or not member or new_symbol(f"tf.{name}.{member}") is not None


def _uses_of_none(file: File) -> set[str]:
    """None stands in for what only served a session, and has no members or items."""
    uses = (node for node in file.parents if isinstance(node, ast.Attribute | ast.Subscript | ast.Call))
    heads = {node: node.func if isinstance(node, ast.Call) else node.value for node in uses}
    found = (node for node, head in heads.items() if is_literal(head, None))
    return {ast.unparse(node) for node in found if not any(map(_asks_about_none, file.ancestors(node)))}


def _asks_about_none(node: ast.AST) -> bool:
    """As `if hasattr(None, "predict")` does, whose branch is never taken."""
    tests = walk(node.test) if isinstance(node, ast.If | ast.IfExp) else ()
    return any(isinstance(part, ast.Call) and any(is_literal(one, None) for one in part.args[:1]) for part in tests)


def _fault(old: File, new: File, bound_elsewhere: set[str], all_new_text: str) -> str | None:
    try:
        leftover = next(_leftovers(new, all_new_text), None) if _may_have_leftovers(new.text) else None
        unbound = _unbound(new) - {*bound_elsewhere, "__file__"}
    except SyntaxError as error:
        return f"would not compile ({error.msg}: `{(error.text or '').strip()}`)"
    if unbound and (missing := unbound - _unbound(old)):
        return f"would read `{min(missing)}`, which nothing defines"
    if (early := read_too_early(new, old.text)) and (early := early - read_too_early(old)):
        return f"would read `{min(early)}` before it has a value"
    if "def __init__" in new.text and (unset := attributes_never_set(new, old)):
        return f"would read `self.{min(unset)}` before it has a value"
    if _USED_NONE.search(new.text) and (used := _uses_of_none(new) - _uses_of_none(old)):
        return f"would evaluate `{min(used)}`"
    if leftover:
        return f"would still use `{leftover}`"
    for comment in Counter(comments_of(old.text)) - Counter(comments_of(new.text)):
        if comment not in all_new_text and not is_about_plumbing(comment):  # It may have moved to another file.
            return f"would lose the comment `{comment}`"
    return None


def check(file: File, new: File, bound_elsewhere: set[str], all_new_text: str) -> Problem | None:
    fault = _fault(file, new, bound_elsewhere, all_new_text)
    return None if fault is None else failed(file, new, fault)


def failed(file: File, new: File, fault: str) -> Problem:
    message = f"the migrated text {fault}, so the file is unchanged; please report this"
    return Problem(file, ast.Pass(lineno=_line_of(fault, file.text, new.text), col_offset=0), Code.CHECK, message)


def _line_of(fault: str, old: str, new: str) -> int:
    """The user's line that is nearest to what the fault quotes."""
    quoted = fault.partition("`")[2].rpartition("`")[0]
    mentions = re.compile(rf"(?<![\w.]){re.escape(quoted)}(?!\w)").finditer
    before, after = ([text.count("\n", 0, one.start()) + 1 for one in mentions(text) if quoted] for text in (old, new))
    near = earlier_line(old, new, after[0]) if after else 1
    return min(before, key=lambda line: abs(line - near), default=near)
