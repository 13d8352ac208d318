"""The result must compile, define the names that it reads, keep its comments, and hold no TensorFlow 1."""

from __future__ import annotations

import ast
import builtins
import symtable
import warnings
from collections import Counter
from collections.abc import Iterator

from migrator.analyse.sources import File, dotted_parts
from migrator.analyse.trace import Problem
from migrator.api.signatures import new_symbol
from migrator.findings import Code
from migrator.rewrite.text import comments_of


def _unbound(text: str, path: str) -> set[str]:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        top = symtable.symtable(text, path, "exec")
    read, bound = set(), set(dir(builtins))
    tables = [top]
    for table in tables:
        tables += table.get_children()
        for symbol in table.get_symbols():
            if table is top or symbol.is_global() and not symbol.is_local():
                if symbol.is_assigned() or symbol.is_imported():
                    bound.add(symbol.get_name())
                elif symbol.is_referenced():
                    read.add(symbol.get_name())
    return read - bound


def _leftovers(tree: ast.Module) -> Iterator[str]:
    roots, chains = set(), set()
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            roots.update(alias.asname or alias.name for alias in node.names if alias.name == "tensorflow")
            yield from (alias.name for alias in node.names if alias.name.startswith("tensorflow."))
        elif (
            isinstance(node, ast.ImportFrom)
            and not node.level
            and (node.module or "").partition(".")[0] == "tensorflow"
        ):
            yield node.module or ""
        elif isinstance(node, ast.Attribute):
            chains.add(tuple(dotted_parts(node)[:3]))
        elif isinstance(node, ast.Call) and getattr(node.func, "attr", "") in ("run", "eval"):
            yield from ("feed_dict" for given in node.keywords if given.arg == "feed_dict")
    for root, *rest in filter(None, chains):
        if root in roots and not rest[0].startswith("__"):
            first = new_symbol(f"tf.{rest[0]}")
            is_module = first is not None and first.kind == "module" and rest[0] not in ("keras", "raw_ops")
            if (
                first is None
                and rest[0] not in ("keras", "raw_ops")
                or is_module
                and rest[1:]
                and not new_symbol(f"tf.{'.'.join(rest)}")
            ):
                yield ".".join([root, *rest])


def check(file: File, text: str, star_names: set[str], all_new_text: str) -> Problem | None:
    def problem(cause: str) -> Problem:
        return Problem(
            file, file.tree, Code.CHECK, f"the migrated text {cause}, so the file is unchanged; please report this"
        )

    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            tree = ast.parse(text)
        unbound = _unbound(text, file.path)
    except SyntaxError as error:
        return problem(f"would not compile ({error.msg}: `{(error.text or '').strip()}`)")
    unbound -= {*star_names, "__file__"}
    if unbound and (missing := unbound - _unbound(file.text, file.path)):
        return problem(f"would read `{min(missing)}`, which nothing defines")
    if leftover := next(_leftovers(tree), None):
        return problem(f"would still use `{leftover}`")
    kept = comments_of(text)
    lost = [comment for comment in Counter(comments_of(file.text)) - Counter(kept) if comment not in all_new_text]
    return problem(f"would lose the comment `{lost[0]}`") if lost else None
