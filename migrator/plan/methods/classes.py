"""Puts the finished methods into classes, the user's or new ones, with the lines that build their variables."""

from __future__ import annotations

import ast
import re
from collections import defaultdict

from migrator.analyse.trace import Execution, Read
from migrator.analyse.values import Class, External
from migrator.plan.edits import Edits, Method, use
from migrator.plan.flow.units import Unit
from migrator.plan.methods.assembly import Written
from migrator.plan.methods.build_lines import build_lines
from migrator.plan.methods.layout import Layout
from migrator.plan.models.builds import Builds
from migrator.plan.models.homes import Home
from migrator.plan.models.sites import Sites
from migrator.plan.models.steps import PASSED


def write_classes(layout: Layout, sites: Sites, builds: Builds, held: list[Unit], written: Written) -> None:
    edits, homes = layout.edits, layout.homes
    for build in builds.all:
        assert isinstance(build.last.node, ast.stmt)
        layout.after[build.last.node] += build_lines(build, builds, sites, written)
    units: dict[Home, list[Unit]] = defaultdict(list)
    for unit in held:
        units[homes.of_unit(unit.executions[0])].append(unit)
    scripts = [home for home in homes.all if not home.cls]
    setups = {home: layout.place(home, units[home], _uses(home, set(units[home]), sites)) for home in scripts}
    for step, method in written.of_step.items():
        entries = [_entry(given.entry, given.read, step.home, layout) for given in step.inputs.values()]
        method.decorators.insert(0, f"{use('takes')}({', '.join(entries)})")
    for home in homes.all:
        if home.cls:
            assert isinstance(home.node, ast.ClassDef)
            edits.members[home.node] += [*(f"{flag} = False" for flag in home.flags), *home.methods]
            _make_module(home.cls, edits)
        else:
            layout.emit(home, setups[home], sites.sessions.uses_store)
    layout.emit_remaining_lines()
    layout.rename_owned()


def _uses(home: Home, units: set[Unit], sites: Sites) -> list[Execution]:
    """Where the host runs the model, or looks at one of its tensors."""
    demands = [demand for step in sites.steps if step.home is home for demand in step.demands]
    uses = [demand.run.execution for demand in demands if demand.run]
    for reads in sites.builder.needs.escapes.values():
        uses += [read.execution for read in reads if sites.facts.units.of(read.definitions[-1].execution) in units]
    return uses


def _entry(text: str, read: Read, home: Home, layout: Layout) -> str:
    """An input's entry in `takes`: a path on `self`, a name that exists by then, or else a function."""
    if text == PASSED:
        return text
    if re.fullmatch(r"self(\.\w+)+", text):
        return f'"{text.removeprefix("self.")}"'
    is_name = isinstance(read.node, ast.Name) and layout.facts.slots.of(read).kind == "host" and "self" not in text
    is_hidden = any(isinstance(member, Method) and member.name == read.name for member in home.methods)
    if is_name and not is_hidden and _is_bound_before_class(read, home, layout):
        return text
    return f"lambda self: {text}"


def _is_bound_before_class(read: Read, home: Home, layout: Layout) -> bool:
    latest = max(definition.time for definition in read.definitions)
    if home.cls:
        return home.cls.creator is not None and latest < home.cls.creator.start
    anchor = layout.anchors[home]
    for definition in read.definitions:
        if definition.file is not home.file:
            continue
        if definition.execution.frame.node is home.node:
            position = getattr(definition.node, "lineno", 0), getattr(definition.node, "col_offset", 0)
            is_earlier = position < (anchor.lineno, anchor.col_offset)
        else:
            is_earlier = latest < layout.facts.executions[anchor][-1].start
        if not is_earlier:
            return False
    return True


def _make_module(cls: Class, edits: Edits) -> None:
    """Makes the root of the user's hierarchy inherit from `Module`, unless it does so already."""
    root = cls.lineage[-1]
    assert root.node
    if any(getattr(base, "name", "").endswith("Module") for base in cls.foreign_bases):
        return
    bases = edits.lists[root.node]
    for base, value in zip(root.node.bases, root.bases, strict=True):
        if isinstance(value, External) and value.name == "object":
            bases.dropped.add(base)
    bases.added[:] = [use("Module")]
