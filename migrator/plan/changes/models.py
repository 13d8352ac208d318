"""The finished models, and the lines that stay where their statements stood."""

from __future__ import annotations

import ast
from collections.abc import Iterable, Iterator, Set

from migrator.analyse.sources import dotted_parts, walk
from migrator.analyse.trace import Execution
from migrator.analyse.values import External, Module, Node, Special
from migrator.dataflow.facts import Facts
from migrator.dataflow.obstacles import line_of
from migrator.dataflow.symbols import Symbol
from migrator.plan.data.changes import (
    Change,
    DefineModel,
    InitializeBase,
    Insert,
    MakeModule,
    MakePlainModule,
    Remove,
    Substitute,
)
from migrator.plan.data.models import Assign, Model, Move, Reset, State
from migrator.plan.data.values import Ref
from migrator.plan.methods.assembly import Methods
from migrator.plan.models.attributes import Attributes
from migrator.plan.models.classes import ModelClass, ModelClasses
from migrator.plan.models.layout import Layout
from migrator.plan.models.setups import STATEFUL


def finish_models(
    methods: Methods, layout: Layout, plain: Set[object], classes: ModelClasses, attributes: Attributes, facts: Facts
) -> Iterator[Model]:
    for cls in classes.all:
        node, entries = layout.anchors.get(cls, cls.node), methods.of_class[cls]
        assert isinstance(node, ast.stmt)
        made = (one for one in facts.trace.definitions if one.execution.frame.node is cls.node)
        sets_globals = (isinstance(one.owner, Module) and facts.units.in_step(one.execution) for one in made)
        yield Model(
            cls.name,
            node,
            cls.instance_name,
            tuple({state.site: state for state in _state_of(cls, classes, facts)}.values()),
            tuple(flag for owner, flag in attributes.flags.values() if owner is cls),
            tuple(layout.setups.get(cls, ())),
            tuple(entry.method for entry in entries),
            needs_support_base=cls.family not in plain,
            is_global=isinstance(cls.node, ast.FunctionDef) and any(sets_globals),
        )


def _state_of(cls: ModelClass, classes: ModelClasses, facts: Facts) -> Iterator[State]:
    """What its methods and its set-up make. For the author's class, that is whatever its own methods make."""
    things: list[Node | Special] = [node for node in facts.trace.nodes if node.kind == "variable"]
    things += [special for special in facts.trace.specials if special.kind in STATEFUL and special.kind != "iterator"]
    for thing in sorted(things, key=lambda thing: thing.time):
        unit = facts.units.of(thing.execution)
        if unit and thing.site and (unit in classes.setups.get(cls, ()) or _is_in(cls, unit.executions[0], classes)):
            is_layer = not isinstance(thing, Node) or any(one.kind == "tensor" for one in facts.nodes_at[thing.site])
            names = [made.name for made in facts.names_of[thing] if not is_layer or isinstance(thing, Special)]
            name = (names or dotted_parts(getattr(thing.site, "func", thing.site))[-1:] or [thing.kind])[0]
            yield State(
                "optimizer" if thing.kind == "optimizer" else "layer" if is_layer else "variable", name, thing.site
            )


def _is_in(cls: ModelClass, execution: Execution, classes: ModelClasses) -> bool:
    function = execution.frame.function
    return classes.of_unit.get(execution) is cls or bool(
        function and function.owner and function.owner.node is cls.node
    )


def new_store_for_each_test(facts: Facts) -> Iterator[Change]:
    """TensorFlow 1's test case gave each test a new graph."""
    return (Insert(first, (Reset("graph"),)) for first in dict.fromkeys(_starts_of_tests(facts)))


def change_places(
    layout: Layout, uses_store: bool, classes: ModelClasses, attributes: Attributes, facts: Facts
) -> Iterator[Change]:
    yield from new_store_for_each_test(facts) if uses_store else ()
    yield from (DefineModel(anchor, cls.name) for cls, anchor in layout.anchors.items())
    yield from (Insert(node, lines) for node, lines in attributes.setters.items() if isinstance(node, ast.stmt))
    yield from (Insert(node, tuple(lines), after=True) for node, lines in layout.builds.items())


def _starts_of_tests(facts: Facts) -> Iterator[ast.stmt]:
    for frame in facts.trace.frames:
        method, cls = frame.node, frame.instance and frame.instance.cls
        if (
            cls
            and isinstance(method, ast.FunctionDef)
            and method.name.startswith(("setUp", "test"))
            and cls.is_test_case
        ):
            is_first = method.name == "setUp" or (method.name.startswith("test") and not cls.defines("setUp"))
            yield from [method.body[ast.get_docstring(method) is not None and len(method.body) > 1]] * is_first


def change_bases(classes: Iterable[ModelClass], is_plain: bool) -> Iterator[Change]:
    """The root of each of the author's hierarchies inherits from a module, unless it does so already."""
    for cls in (cls.authors for cls in classes if cls.authors):
        root = cls.lineage[-1]
        if root.node and not any(getattr(base, "name", "").endswith("Module") for base in cls.foreign_bases):
            bases = zip(root.node.bases, root.bases, strict=True)
            yield from (Remove(base) for base, value in bases if isinstance(value, External) and value.name == "object")
            yield MakePlainModule(root.node) if is_plain else MakeModule(root.node)
            methods = (one for one in root.node.body if isinstance(one, ast.FunctionDef) and one.name == "__init__")
            yield from (InitializeBase(method) for method in methods if is_plain and not _calls_base(method))


def _calls_base(method: ast.FunctionDef) -> bool:
    return any(isinstance(part, ast.Attribute) and part.attr == "__init__" for part in walk(method))


def rename_owned(layout: Layout, attributes: Attributes, facts: Facts) -> tuple[list[Change], list[Change]]:
    """Mentions of a model's names become attributes. Where some cannot be changed, lines keep the plain name too."""
    seen = {read.node for read in facts.trace.reads} | {definition.node for definition in facts.trace.definitions}
    files = {cls.file for cls, _ in attributes.owned.values()}
    unseen = {file: {node.id for node in file.parents if type(node) is ast.Name and node not in seen} for file in files}
    moved = {line.statement for lines in layout.setups.values() for line in lines if isinstance(line, Move)}
    renames, aliases = list[Change](), list[Change]()
    for symbol, (cls, name) in attributes.owned.items():
        plain = [node for node, file in symbol.mentions.items() if file is cls.file and isinstance(node, ast.Name)]
        renames += [Substitute(node, cls.this.then(name)) for node in plain]
        if len(plain) < len(symbol.mentions) or (not cls.authors and symbol.name in unseen[cls.file]):
            where = _where_set(symbol, layout.anchors.get(cls), layout, moved, facts)
            aliases.append(Insert(where, (Assign(Ref(symbol.name), cls.this.then(name)),), after=True))
    return renames, aliases


def _where_set(symbol: Symbol, anchor: ast.stmt | None, layout: Layout, moved: Set[ast.AST], facts: Facts) -> ast.AST:
    """The statement after which the model has this attribute."""
    unit = facts.units.of(symbol.definitions[-1].execution)
    assert unit
    if unit.role == "compute":
        later = next((node for node in layout.builds if line_of(node) >= line_of(unit.node)), unit.node)
        return (anchor or later) if later is unit.node else later
    return anchor if anchor and unit.node in moved else unit.node
