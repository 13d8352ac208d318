"""Takes entries out of lists with commas: arguments, parameters, bases, and the items of `with`, `del` or `import`."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import libcst as cst

from migrator.rewrite.nodes import without


def thinned(node: Any, is_removed: Callable[[cst.CSTNode], bool]) -> Any:
    """None for a statement that has no entry left."""

    def kept(entries: Sequence[Any]) -> list[Any]:
        staying = [one for one in entries if not is_removed(one) and not is_removed(getattr(one, "value", one))]
        return without(entries, staying) if len(staying) < len(entries) else staying

    match node:
        case cst.Call():
            given = kept(node.args)
            return node.with_changes(args=given) if given else cst.Call(node.func, lpar=node.lpar, rpar=node.rpar)
        case cst.ClassDef():
            return node.with_changes(bases=kept(node.bases))
        case cst.FunctionDef(params=old) | cst.Lambda(params=old):
            named = kept(old.kwonly_params)
            star = cst.MaybeSentinel.DEFAULT if isinstance(old.star_arg, cst.ParamStar) and not named else old.star_arg
            new = old.with_changes(params=kept(old.params), kwonly_params=named, star_arg=star)
            tight = {"whitespace_after_lambda": cst.MaybeSentinel.DEFAULT} if isinstance(node, cst.Lambda) else {}
            return node.with_changes(params=new, **tight)
        case cst.With():
            return node.with_changes(items=items) if (items := kept(node.items)) else None
        case cst.SimpleStatementLine(body=[cst.Import(names=[*names]) | cst.ImportFrom(names=[*names]) as small]):
            return node.with_changes(body=[small.with_changes(names=left)]) if (left := kept(names)) else None
        case cst.SimpleStatementLine(body=[cst.Del(target=cst.Tuple(elements) as targets) as small]):
            if left := kept(elements):
                target = targets.with_changes(elements=left) if left[1:] else left[0].value
                return node.with_changes(body=[small.with_changes(target=target)])
    return None
