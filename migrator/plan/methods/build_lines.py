"""Writes the `build(...)` lines. They name the methods that exist anyway, where those do all that is needed."""

from __future__ import annotations

import re

from migrator.plan.edits import Method, use
from migrator.plan.flow.units import Unit
from migrator.plan.methods.assembly import Written
from migrator.plan.methods.naming import name_build
from migrator.plan.methods.tidying import callee_of
from migrator.plan.models.builds import Build, Builds
from migrator.plan.models.groups import Group
from migrator.plan.models.sites import Sites
from migrator.plan.models.steps import Step

_MAX_CALLS = 3


def build_lines(build: Build, builds: Builds, sites: Sites, written: Written) -> list[str]:
    step = build.steps[0]
    variants = next((variants for variants in builds.variants if variants[0] is step), [])
    calls = []
    if len(variants) == 1:
        calls = _direct_calls(build, builds, sites, written) or _equal_step(step, builds, sites, written)
    if not calls:
        if variants:  # Named only now, so that a dropped method takes no name.
            name = name_build(step, written.group_writer)
            for variant in variants:
                variant.name = written.of_step[variant].name = name
        return builds.lines(build, {})
    step.home.methods.remove(written.of_step.pop(step))
    return [line for call in calls for line in builds.lines(build, {step: call})]


def _direct_calls(build: Build, builds: Builds, sites: Sites, written: Written) -> list[str]:
    """For each call in the build's method, the arguments of a `build` that does the same."""
    step = build.steps[0]
    method = written.of_step[step]
    body = method.body
    if len(body) > (1 if builds.exports[step] else _MAX_CALLS) or method.decorators or _has_conditional_input(build):
        return []
    if len(body) > 1 and not _are_independent(step, written.group_writer.groups):
        return []
    given = (re.sub(r"^self\b", step.home.this, given.entry) for given in step.inputs.values())
    entries = dict(zip(method.parameters, given, strict=False))
    step_names = {other.name for other in sites.steps}
    calls = []
    for line in body:
        found = callee_of(line, step.home)
        if found is None or found.is_returned != bool(builds.exports[step]) or not entries.keys() >= {*found.arguments}:
            return []
        name = found.method.name
        if name not in step_names:
            calls.append(", ".join([name, *(entries[argument] for argument in found.arguments)]))
        elif found.arguments == found.method.parameters:  # A step already says what it takes.
            calls.append(name)
        else:
            return []
    return calls


def _equal_step(step: Step, builds: Builds, sites: Sites, written: Written) -> list[str]:
    """The name of a step that makes the same calls on the same inputs, if there is one."""
    method, entries = written.of_step[step], [given.entry for given in step.inputs.values()]
    if builds.exports[step] or method.decorators:
        return []
    for other in sites.steps:
        if other.home is step.home and entries == [given.entry for given in other.inputs.values()]:
            twin = written.of_step[other]
            is_equal = twin.parameters == method.parameters and _does_the_same(method, twin)
            # A subclass may have its own version of a step.
            if is_equal and twin in step.home.methods and sum(one.name == other.name for one in sites.steps) == 1:
                return [other.name]
    return []


def _does_the_same(method: Method, twin: Method) -> bool:
    if twin.body != method.body or use("creates_variables") in twin.decorators:
        return False
    return all(twin.names.get(node) == name for node, name in method.names.items())


def _are_independent(step: Step, groups: dict[Unit, Group]) -> bool:
    """Each `build` is a trace of its own, so no tensor may pass between them, through a collection either."""
    return all(groups.get(first.unit) is groups.get(then.unit) for first, then in step.after)


def _has_conditional_input(build: Build) -> bool:
    """Whether an input may not exist where the build stands. A condition around both does not count."""
    shared = {outer for execution in build.last.executions for outer in execution.chain()}
    definitions = (definition for given in build.steps[0].inputs.values() for definition in given.read.definitions)
    return any(outer.undecided and outer not in shared for made in definitions for outer in made.execution.chain())
