"""Names and makes all the methods, and puts each class's in the order of the source."""

from __future__ import annotations

import ast
import math
from collections.abc import Iterator, Mapping, Set
from dataclasses import dataclass, replace

from migrator.analyse.trace import Problem
from migrator.analyse.values import Node
from migrator.dataflow.lists import grouped, paired
from migrator.dataflow.obstacles import refuse
from migrator.findings import Code
from migrator.plan.data.changes import Change, Remove
from migrator.plan.data.models import Build, CallMethod, Method, all_lines
from migrator.plan.methods import naming, words
from migrator.plan.methods.chains import MAX_CALLS, Chains
from migrator.plan.methods.region_methods import find_signatures, is_empty, is_no_longer_than_a_call, region_method
from migrator.plan.methods.regions import Region
from migrator.plan.methods.shortcuts import Entry, absorb_regions, equal_step, exported_as, passed_inputs
from migrator.plan.methods.statements import Statements
from migrator.plan.methods.step_methods import Callees, step_method
from migrator.plan.methods.tails import join_tails, only_renames
from migrator.plan.models.attributes import Attributes
from migrator.plan.models.classes import ModelClass
from migrator.plan.steps.builds import BuildPoint
from migrator.plan.steps.fetches import Fetches
from migrator.plan.steps.graph import StepGraph
from migrator.plan.steps.inputs import VARYING_INPUTS
from migrator.plan.steps.runs import Steps


@dataclass(frozen=True, eq=False, repr=False)
class Methods:
    of_class: Mapping[ModelClass, list[Entry]]
    of_step: Mapping[StepGraph, Method]
    builds: Mapping[ast.AST, list[Build]]  # by the statement that they follow
    built_by: Mapping[ast.AST, ModelClass]  # the class that `self` means in those
    tape_changes: list[Change]
    warnings: list[Problem]


def plan_methods(
    steps: Steps,
    builds: list[BuildPoint],
    regions: list[Region],
    fetches: Mapping[ast.AST, Fetches],
    own_streams: Set[Node],
    statements: Statements,
) -> tuple[Methods, Attributes]:
    """`own_streams` holds the draws whose steps each need a random stream of their own."""
    attributes = statements.attributes.copy()
    for step in steps.all:  # A method would hide an input of its name from the decorators below it.
        inputs = (given.description for given in step.inputs.values() if given.description)
        attributes.taken[step.cls.family] |= {description.first_name for description in inputs}
    names = _name_steps(steps, fetches, attributes, statements)  # First, since the author's code calls these.
    repeated = frozenset(one.units[0] for one in regions if is_no_longer_than_a_call(one, statements))
    idle = [region for region in regions if only_renames(region, statements.flow)]
    called = [one for one in regions if not one.is_inlined and one.units[0] not in repeated and one not in idle]
    called = join_tails([region for region in called if not is_empty(region, statements)], statements)
    signatures = find_signatures(called, {symbol for build in builds for symbol in build.exports}, statements)
    forward = [region for region in called if naming.is_forward(region, signatures[region], statements)]
    wishes = {region: naming.for_region(region, signatures[region], forward, statements) for region in called}
    region_names = {region: attributes.fresh(region.cls.family, *wishes[region]) for region in called}
    callees = Callees({unit: one for one in called for unit in one.units}, signatures, region_names, repeated)

    entries: list[Entry] = []
    for region, name in region_names.items():
        method = region_method(region, name, signatures[region], statements)
        entries.append(Entry(region.units[0].executions[0].start, region.cls, method, None))
    exports = {step: build.exports for build in builds for step in build.own}
    changes: dict[Change, None] = {Remove(unit.node): None for region in idle for unit in region.units}
    for step in [*exports, *steps.all]:
        fetched = None if step in exports else fetches[step.run.node]
        made, asked = step_method(step, names.get(step, ""), fetched, exports.get(step, []), callees, statements)
        draws = any(not subgraph.nodes.isdisjoint(own_streams) for subgraph in step.subgraphs)
        # A step that only fetches comes after all others.
        time = max((one.start for item, one in step.executions.items() if item.unit.role != "fetch"), default=math.inf)
        entries.append(Entry(time, step.cls, replace(made, has_own_stream=draws), step))
        changes |= dict.fromkeys(asked)
    entries = absorb_regions(sorted(entries, key=lambda entry: entry.time))

    entries, lines = _lines_of_builds(builds, names, entries, callees, attributes, statements)
    of_step = {entry.step: entry.method for entry in entries if entry.step}
    warnings = list(_never_run(region_names, builds, of_step))
    of_class, built_by = paired((one.cls, one) for one in entries), {one.last.node: one.cls for one in builds}
    return Methods(of_class, of_step, paired(lines), built_by, list(changes), warnings), attributes


def _lines_of_builds(
    builds: list[BuildPoint],
    names: Mapping[StepGraph, str],
    entries: list[Entry],
    callees: Callees,
    attributes: Attributes,
    statements: Statements,
) -> tuple[list[Entry], list[tuple[ast.AST, Build]]]:
    """A build keeps its own method only where no others can do its work."""
    chains, lines = Chains(entries, callees.of_unit, statements.flow), list[tuple[ast.AST, Build]]()
    for build in sorted(builds, key=lambda build: build.last.executions[0].start):
        steps = [names[step] for step in build.existing]
        if build.offered_as:
            name = attributes.fresh(build.cls.family, f"compute_{words.plain(build.offered_as)}")
            entries = [entry.named(name) if entry.step in build.own else entry for entry in entries]
        elif steps or chains.add(build) or (steps := equal_step(build, entries)):
            entries = [entry for entry in entries if entry.step not in build.own]
            lines += [(build.last.node, Build(build.cls.this, name)) for name in steps]
        else:  # Named only now, so that a dropped method takes no name.
            name = attributes.fresh(build.cls.family, *naming.for_build(build.own[0], build.exports, statements))
            inputs, results = passed_inputs(build, statements.flow), exported_as(build)
            own = (line for entry in entries if entry.step in build.own for line in all_lines(entry.method.body))
            if sum(isinstance(line, CallMethod) for line in own) > MAX_CALLS * len(build.own):
                cause = "this graph would be cut into many small methods, since its runs need different parts of it"
                refuse(build.last.executions[0], f"{cause}; build each part in a function that returns its tensors")
            if inputs is None:
                refuse(build.last.executions[0], f"the inputs that this needs {VARYING_INPUTS}")
            entries = [entry.named(name) if entry.step in build.own else entry for entry in entries]
            lines.append((build.last.node, Build(build.cls.this, name, inputs, results, bool(results))))
    return entries, [*lines, *((build.last.node, line) for build, line in chains.lines(attributes))]


def _name_steps(
    steps: Steps, fetches: Mapping[ast.AST, Fetches], attributes: Attributes, statements: Statements
) -> dict[StepGraph, str]:
    """One run calls its step by one name, which must be free in each model that it may reach."""
    names: dict[StepGraph, str] = {}
    for call in steps.calls.values():
        for step in (step for step in call.steps if step not in names):
            elsewhere = {twin.cls.family for twin in call.steps} - {step.cls.family}
            wishes = naming.for_step(step, steps.all, fetches, statements)
            name = attributes.fresh(step.cls.family, *wishes)
            while any(name in attributes.taken[family] for family in elsewhere):
                name = attributes.fresh(step.cls.family, *wishes)
            names |= dict.fromkeys(call.steps, name)
            for family in elsewhere:
                attributes.fresh(family, name)
    return names


def _never_run(
    names: Mapping[Region, str], builds: list[BuildPoint], methods: Mapping[StepGraph, Method]
) -> Iterator[Problem]:
    """One warning for each model that nothing in the project runs, since its callers elsewhere must change."""
    unused = [(unit, one.cls, names[one]) for one in names if not one.users for unit in one.units]
    unused += [(one.last, one.cls, methods[one.own[0]].name) for one in builds if one.offered_as]
    by_time = sorted((one for one in unused if one[0].frame.speculative), key=lambda one: one[0].executions[0].start)
    for (unit, _, name), *_ in grouped(by_time, lambda one: one[1].node).values():
        cause = f"nothing here runs this model; its tensors are now methods such as `{name}`"
        yield Problem(unit.file, unit.node, Code.CALLERS, f"{cause}, which callers must use instead of a session")
