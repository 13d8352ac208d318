"""Chooses the models that `tf.Module` serves. The others need the support module's `Module`.

`tf.Module` wraps the lists and dicts that it is given, reserves some names, and finds only what attributes hold.
"""

from __future__ import annotations

import ast
from collections.abc import Iterable, Iterator

from migrator.analyse.values import Choice, Class, Const, External, Host, Instance, Map, Node, Seq, Value, leaves
from migrator.api.library.queues import BATCHES
from migrator.dataflow.facts import Facts
from migrator.plan.models.classes import ModelClass, ModelClasses
from migrator.plan.models.holdings import Holdings, has_text_keys, is_tracked

_RESERVED = frozenset(
    """name name_scope with_name_scope variables trainable_variables non_trainable_variables submodules _name
    _name_scope _flatten __slots__ __new__ __setattr__ __getattr__ __getattribute__ __delattr__ __eq__ __hash__
    __getstate__ __setstate__ __reduce__ __copy__ __deepcopy__""".split()  # noqa: SIM905
)
_RESOURCES = ("table", "iterator", "queue", "producer", "reader", "prefetched")
_BATCHES = frozenset(row.name for row in BATCHES)
_ARRAYS = ("zeros", "ones", "empty", "full", "array", "asarray", "arange", "linspace", "eye")
_GIVE_NO_CONTAINER = ("int", "float", "str", "bool", "len", *(f"numpy.{name}" for name in _ARRAYS))


def families_with_plain_base(classes: ModelClasses, holdings: Holdings) -> set[object]:
    """For a program without a store."""
    return {cls.family for cls in classes.all} - {cls.family for cls in _needing_support(classes, holdings)}


def _needing_support(classes: ModelClasses, holdings: Holdings) -> Iterator[ModelClass]:
    facts, attributes = holdings.facts, holdings.attributes
    for subgraph, (model, cls) in classes.of_run.items():
        if not holdings.covers(model, subgraph.all_executions, subgraph.nodes) or _uses_resource(subgraph.nodes):
            yield cls
    for symbol, (cls, _) in attributes.owned.items():
        if not all(_is_safe(made.value, bool(cls.authors)) for made in symbol.definitions):
            yield cls
    yield from (cls for cls, value in attributes.captured_values if not _is_safe(value, is_authors=True))
    for cls in (cls for cls in classes.all if cls.authors):
        models = [model for model in facts.units.models if model.cls.lineage[-1].node is cls.family]
        kept = [made for model in models for made in holdings.definitions[model]]
        are_safe = all(made.name not in _RESERVED and _is_safe(made.value, is_authors=True) for made in kept)
        if not models or not are_safe or not all(_is_ordinary(model, facts) for model in models):
            yield cls


def _uses_resource(nodes: Iterable[Node]) -> bool:
    """An export needs the tables, iterators and queues of its steps, and only the support module finds them."""
    return any(node.op.partition(".")[0] in _RESOURCES or node.op in _BATCHES for node in nodes)


def _is_ordinary(model: Instance, facts: Facts) -> bool:
    """Whether the project alone makes and fills it, and its classes leave attributes to Python."""
    if model.creator is None or model.creator.frame.speculative:
        return False
    if not all(isinstance(base, External) and base.name == "object" for base in model.cls.foreign_bases):
        return False
    return all(_is_ordinary_class(cls) for cls in model.cls.lineage)


def _is_ordinary_class(cls: Class) -> bool:
    node = cls.node
    if not node or len(node.bases) > 1 or node.keywords or node.decorator_list or not node.name.isascii():
        return False
    parts = list(ast.walk(node))
    # Also in methods that the program does not call.
    stored = {part.attr for part in parts if isinstance(part, ast.Attribute) and isinstance(part.ctx, ast.Store)}
    words = {getattr(part, "id", None) or getattr(part, "attr", None) for part in parts}
    return _RESERVED.isdisjoint([*cls.names, *stored]) and words.isdisjoint(("setattr", "vars", "__dict__"))


def _is_safe(value: Value, is_authors: bool) -> bool:
    """Whether the program cannot tell that a module tracks it. A new class gets unknown values only from its set-up."""
    if isinstance(value, Choice):
        return all(_is_safe(option, is_authors) for option in value.options)
    if isinstance(value, Seq | Map):
        return _is_safe_container(value, is_authors)
    if isinstance(value, Const):
        return not isinstance(value.value, list | tuple | dict)
    if isinstance(value, Instance):
        return all(getattr(base, "name", "") == "object" for base in value.cls.foreign_bases)
    return not isinstance(value, Host) or not is_authors or (not value.whole and value.origin in _GIVE_NO_CONTAINER)


def _is_safe_container(container: Seq | Map, is_authors: bool) -> bool:
    """A wrapped container prints otherwise, and a checkpoint takes it only if it has just grown, under text keys."""
    if not is_tracked(container) or (
        isinstance(container, Map) and (container.factory or not has_text_keys(container))
    ):
        return False
    for change in container.mutations:
        method = getattr(getattr(change.node, "func", None), "attr", "")
        if method not in ("append", "extend") and not (isinstance(container, Map) and not method and change.added):
            return False
    inner = (held for _, held in container.history if isinstance(held, Seq | Map))
    if not all(held is not container and _is_safe_container(held, is_authors) for held in inner):
        return False
    held = list(leaves(container))
    return not is_authors or (bool(held) and all(isinstance(one, Node) and one.kind == "variable" for one in held))
