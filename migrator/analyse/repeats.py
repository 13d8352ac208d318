"""Lets an analysis start from what the last one of the same programs learned, which spares it the first passes."""

from __future__ import annotations

import ast
from collections.abc import Collection, Iterator, Sequence
from weakref import WeakKeyDictionary

from migrator.analyse.machine import Lessons
from migrator.analyse.sources import File, Sources

# For each tuple of entry points, the lessons of its last analysis, and the stubs of that. None if it had another text.
_last: WeakKeyDictionary[Sources, dict[tuple[str, ...], tuple[Lessons, set[ast.AST] | None]]] = WeakKeyDictionary()


def lessons_for(sources: Sources, entries: Sequence[File], stubs: Collection[ast.AST]) -> Lessons:
    """More stubs only take paths away, so what had to be forced without them still has to be."""
    earlier, paths = _last.setdefault(sources, {}), tuple(entry.path for entry in entries)
    lessons, its_stubs = earlier.get(paths, (None, None))
    if lessons is None or not (its_stubs is None or its_stubs < set(stubs)):
        lessons = Lessons(may_scout=True)
    earlier[paths] = lessons, set(stubs)
    return lessons


def hand_on_lessons(old: Sources, reworded: Sources, entries: tuple[str, ...]) -> None:
    """A rewording keeps what the program does, so the same branches must be forced, if all can be found again."""
    lessons, _ = _last[old][entries]
    forced = set(lessons.forced)
    for path, file in old.files.items():
        if reworded.files[path] is not file:
            own = forced & file.parents.keys()
            twins = dict(_twins(file, reworded.files[path], set(map(type, own))))
            if not own <= twins.keys():
                return
            forced = forced - own | {twins[node] for node in own}
    handed = Lessons(forced, is_large=lessons.is_large, may_scout=lessons.may_scout)
    _last[reworded] = {entries: (handed, None)}


def _twins(old: File, new: File, kinds: set[type[ast.AST]]) -> Iterator[tuple[ast.AST, ast.AST]]:
    """Pairs the nodes of each kind in the order of the text, unless their number has changed."""
    for kind in kinds:
        before, after = (sorted((one for one in file.parents if type(one) is kind), key=_place) for file in (old, new))
        yield from zip(before, after, strict=True) if len(before) == len(after) else ()


def _place(node: ast.AST) -> tuple[int, int]:
    return getattr(node, "lineno", 0), getattr(node, "col_offset", 0)
