"""Each call of a function whose parameters have changed must still fit it."""

from __future__ import annotations

import ast
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping

from migrator.analyse.sources import File, dotted_parts, statements_in
from migrator.analyse.trace import Trace

_Callee = tuple[str, ...]  # the last two parts of how a call spells it; the migration may put a model before them
_Target = tuple[ast.FunctionDef, int]  # with the number of arguments that a call does not spell out


def unfit_calls(new: Mapping[File, File], files: list[File], trace: Trace) -> Iterator[tuple[File, str]]:
    """`new` holds the migrated form of the files that change. Gives each fault with the file that has the call."""
    changed = {old: now for file in new for old, now in _changed_functions(file, new[file])}
    for file, callees in _callees(changed, files, trace).items() if changed else ():
        before = Counter(map(_callee, _unfit(file, callees, {})))  # The source fails there too.
        for call in _unfit(new.get(file, file), callees, changed):
            before[_callee(call)] -= 1
            if before[_callee(call)] < 0:
                yield file, f"would call `{ast.unparse(call.func)}` with arguments that no longer fit it"


def _callee(call: ast.Call) -> _Callee:
    return tuple(dotted_parts(call.func)[-2:])


def _unfit(
    file: File, callees: Mapping[_Callee, set[_Target]], changed: Mapping[ast.FunctionDef, ast.FunctionDef]
) -> Iterator[ast.Call]:
    for call in (node for node in file.parents if isinstance(node, ast.Call)):
        targets = callees.get(_callee(call))
        if targets and not any(_fits(call, changed.get(old, old), implicit) for old, implicit in targets):
            yield call


def _functions(block: list[ast.stmt], path: str = "") -> Iterator[tuple[str, ast.FunctionDef]]:
    for one in statements_in(block, enter_scopes=False):
        if isinstance(one, ast.FunctionDef | ast.ClassDef):
            yield from [(f"{path}.{one.name}", one)] if isinstance(one, ast.FunctionDef) else []
            yield from _functions(one.body, f"{path}.{one.name}")


def _changed_functions(old: File, new: File) -> Iterator[tuple[ast.FunctionDef, ast.FunctionDef]]:
    before, after = (defaultdict[str, list[ast.FunctionDef]](list) for _ in range(2))
    for file, by_path in ((old, before), (new, after)):
        for path, function in _functions(file.tree.body):
            by_path[path].append(function)
    pairs = (
        pair
        for path, same in before.items()
        if len(same) == len(after[path])
        for pair in zip(same, after[path], strict=True)
    )
    return ((one, other) for one, other in pairs if _parameters(one) != _parameters(other))


def _parameters(function: ast.FunctionDef) -> list[str]:
    return [one.arg for one in [*function.args.args, *function.args.kwonlyargs]]


def _callees(
    changed: Mapping[ast.FunctionDef, ast.FunctionDef], files: list[File], trace: Trace
) -> dict[File, dict[_Callee, set[_Target]]]:
    """What the source's calls reach. A call that the analysis never followed is taken to reach its namesakes."""
    reached: dict[ast.AST | None, set[_Target]] = defaultdict(set)
    for frame in trace.frames:
        if frame.direct and isinstance(frame.node, ast.FunctionDef):
            reached[frame.call].add((frame.node, frame.implicit))
    names = {function.name for function in changed}
    found: dict[File, dict[_Callee, set[_Target]]] = {}
    for file in (file for file in files if any(name in file.text for name in names) or "__init__" in names):
        callees: dict[_Callee, set[_Target]] = defaultdict(set)
        foreign = set()
        for call in (node for node in file.parents if isinstance(node, ast.Call)):
            callee = _callee(call)
            if call in trace.foreign_calls or not callee:
                foreign.add(callee)
            elif targets := reached.get(call) or (callee[-1] in names and _namesakes(call, callee, changed)):
                callees[callee] |= {target for target in targets if _fits(call, *target)}
        kept = {one: its for one, its in callees.items() if one not in foreign and any(f in changed for f, _ in its)}
        found |= {file: kept} if kept else {}
    return found


def _namesakes(call: ast.Call, callee: _Callee, changed: Mapping[ast.FunctionDef, object]) -> set[_Target]:
    if callee[-1] in ("run", "eval", "minimize", "__init__"):  # The analysis follows runs in its own way.
        return set()
    functions = (function for function in changed if function.name == callee[-1])
    return {(one, int(_parameters(one)[:1] == ["self"] and len(callee) > 1)) for one in functions}


def _fits(call: ast.Call, function: ast.FunctionDef, implicit: int) -> bool:
    spec, keywords = function.args, {one.arg for one in call.keywords}
    if None in keywords or any(isinstance(one, ast.Starred) for one in call.args):
        return True
    positional = [one.arg for one in [*spec.posonlyargs, *spec.args]]
    count = implicit + len(call.args)
    required = positional[count : len(positional) - len(spec.defaults)]
    required += [one.arg for one, default in zip(spec.kwonlyargs, spec.kw_defaults, strict=True) if default is None]
    free = {*positional[count:], *(one.arg for one in spec.kwonlyargs)}
    are_known = keywords <= free or (spec.kwarg is not None and keywords.isdisjoint(positional[:count]))
    return (count <= len(positional) or spec.vararg is not None) and are_known and keywords >= set(required)
