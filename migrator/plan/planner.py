"""The order in which the plan is made."""

from __future__ import annotations

import ast
import re
from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass

from migrator.analyse.sources import File, inner_blocks
from migrator.analyse.trace import Definition, Event, Execution, Problem, Read, Refusal, Trace
from migrator.analyse.values import Class, External, Node
from migrator.findings import Code
from migrator.plan.calls.dead import DeadCode
from migrator.plan.calls.graph_calls import GraphCalls
from migrator.plan.calls.renames import Renames, name_problems
from migrator.plan.edits import Edits, Method, use
from migrator.plan.flow.demands import Demand, align, check_feeds, demands_of
from migrator.plan.flow.facts import Facts, refuse
from migrator.plan.flow.handover import mark_handed_over
from migrator.plan.flow.needs import Needs
from migrator.plan.flow.restating import join_looped_runs, name_part, separate_branches
from migrator.plan.flow.units import Unit
from migrator.plan.methods.layout import Layout
from migrator.plan.methods.lifting import Lifting
from migrator.plan.methods.naming import group_wishes, step_wishes
from migrator.plan.methods.tidying import absorb, only_callee
from migrator.plan.methods.writer import MethodWriter
from migrator.plan.models import optimizers
from migrator.plan.models.builds import Builds
from migrator.plan.models.captures import Captures
from migrator.plan.models.escapes import Escapes
from migrator.plan.models.fetches import Results
from migrator.plan.models.groups import group_units
from migrator.plan.models.homes import Home, Homes
from migrator.plan.models.sites import Sites
from migrator.plan.models.step_builder import StepBuilder
from migrator.plan.models.steps import Step
from migrator.plan.replay.effects import Effects
from migrator.plan.replay.guards import Guards
from migrator.plan.replay.host_work import Replay
from migrator.plan.replay.sessions import Sessions
from migrator.plan.retries import Split


@dataclass
class Plan:
    edits: Edits
    warnings: list[Problem]
    steps: list[Step]


def plan(trace: Trace, files: list[File], stubs: Mapping[ast.stmt, str]) -> Plan:
    skipped = _left_out(trace, stubs)
    _stop_for([*name_problems(trace, skipped), *trace.problems])
    join_looped_runs(trace)
    split: set[ast.AST] = set()
    while True:
        try:
            return Planner(trace, files, split, skipped, stubs).run()
        except Split as request:
            if split.issuperset(request.nodes):
                raise AssertionError("the same split was asked for twice") from None
            split.update(request.nodes)


def _stop_for(problems: list[Problem]) -> None:
    if problems:
        raise Refusal(*problems)


def _left_out(trace: Trace, stubs: Mapping[ast.stmt, str]) -> set[ast.AST]:
    dropped: list[ast.AST] = list(stubs)
    for statement, (_, kept) in trace.shims.items():
        dropped += [one for block in inner_blocks(statement) if block is not kept for one in block]
        dropped += [statement.test] if isinstance(statement, ast.If) else []
    return {node for one in dropped for node in ast.walk(one)}


class Planner:
    def __init__(
        self, trace: Trace, files: list[File], split: set[ast.AST], skipped: set[ast.AST], stubs: Mapping[ast.stmt, str]
    ):
        self.trace, self.files, self.skipped = trace, files, skipped
        self.edits = Edits(stubbed=dict(stubs), unwrapped={shim: kept for shim, (_, kept) in trace.shims.items()})
        self.facts = Facts(trace, split)
        _stop_for(trace.problems)

    def run(self) -> Plan:
        facts, edits = self.facts, self.edits
        # What the runs need.
        self._check_loose_nodes()
        sessions, needs = Sessions(facts), Needs(facts)
        sessions.check()
        mark_handed_over(facts, needs)
        demands = [demand for run in self.trace.runs for demand in demands_of(run, facts, needs)]
        align(demands, facts, needs)
        check_feeds(demands)
        effects = Effects(facts, needs, demands)
        guards = Guards(effects, demands)
        # Where the code goes.
        computing = [unit for unit in facts.units.by_node.values() if unit.role == "compute"]
        homes, replay = Homes(facts, needs, self.files), Replay(facts, needs, demands, sessions.reinitializes)
        captures = Captures(facts, needs, replay, homes, edits)
        hoisted = optimizers.find_hoistable(computing, facts)
        with_run = self._units_that_go_with_their_run(computing, demands, needs)
        self._keep_host_work_in_place(computing, with_run)
        held = [unit for unit in computing if unit not in with_run]
        replay.plan(held, guards, effects, sessions.sees_slots, hoisted)
        layout = Layout(captures)
        self._find_homes(held, captures, layout)
        optimizers.hoist(hoisted, captures)
        for unit in held:
            captures.plan(unit)
        # The steps.
        builder, results = StepBuilder(captures, effects, with_run), Results(effects)
        sites = Sites(builder, results, sessions, demands)
        for listed in sites.variants.values():
            results.of(listed[0].demands[0].run)  # type: ignore[arg-type]
        results.dissolve(edits)
        escapes = Escapes(sites)
        results.drop_unused_names(edits, {read.node for read in escapes.reads})
        builds = Builds(sites, held)
        steps = [*sites.steps, *builds.own_steps]
        guards.edit(
            edits, replay.executions_that_record([one for listed in guards.executions.values() for one in listed])
        )
        effects.edit(edits)
        lifting = Lifting(facts, needs, edits, results.vanishes)
        writer = MethodWriter(
            builder, results, lifting, group_units(held, steps, homes, effects, replay), builds.exports
        )
        calls = GraphCalls(facts, sessions, replay, edits)
        methods = self._write_methods(sites, builds, writer, calls)
        # The edits in place.
        renames = Renames(self.trace, edits, self.skipped)
        calls.edit(renames.engine_calls)
        sites.edit(writer.parameter_names)
        escapes.edit()
        sessions.edit(edits)
        replay.edit(edits)
        dead = DeadCode(facts, sessions, edits, escapes.unused)
        _stop_for([*renames.problems, *self.trace.problems])
        self._lay_out(homes, layout, builds, held, sites, methods, sessions)
        self._reset_between_tests(sessions)
        dead.keep_model_state()
        dead.remove_emptied_methods()
        return Plan(
            edits,
            [
                *sessions.warnings(),
                *effects.warnings,
                *calls.warnings,
                *lifting.warnings,
                *self._library_warnings(writer),
            ],
            sites.steps,
        )

    def _check_loose_nodes(self) -> None:
        for node in self.trace.nodes:
            if node in self.facts.live and node.kind != "input" and self.facts.units.of(node.execution) is None:
                name_part(node, self.trace, self.facts.units.open)
                refuse(
                    node,
                    "this builds a tensor inside a statement that also makes a placeholder or a model, or returns; give it a statement of its own",
                )

    def _keep_host_work_in_place(self, computing: list[Unit], with_run: set[Unit]) -> None:
        """What goes with a run is traced, or executed, at the run; it must not change the host's own state."""
        facts, held = self.facts, set(computing) - with_run
        for unit in [*computing, *(one for one in facts.units.by_node.values() if one.role == "fetch")]:
            changes: list[Event | Definition] = []
            for execution in unit.executions:
                changes += [
                    one
                    for one in facts.mutations[execution]
                    if not facts.units.in_step(one.holder.creator)
                    or facts.units.of(one.holder.creator) in held
                    and (unit not in held)
                ]
                changes += [
                    one
                    for one in facts.inspections[execution]
                    if one.how == "change" and one.value.born < execution.start
                ]  # type: ignore[attr-defined]
                changes += [
                    one
                    for one in facts.definitions[execution]
                    if facts.slots.of(one).kind in ("kept", "owned") and not facts.holds_traced(one.value)
                ]
            has_runs = (
                any(run.frame.node is unit.frame.node for run in self.trace.runs) and unit.frame.function is not None
            )
            if changes and has_runs or unit in with_run and any(facts.host_effects[one] for one in unit.executions):
                separate_branches(unit.executions, facts)
            if changes and (unit in with_run or unit.role == "fetch"):
                refuse(
                    changes[0],
                    "this changes Python state in the middle of building a run's fetches; do it in a statement of its own",
                )

    def _units_that_go_with_their_run(self, computing: list[Unit], demands: list[Demand], needs: Needs) -> set[Unit]:
        """Ops that a function or a loop builds anew for the run that follows belong to that run's step."""
        facts = self.facts
        building = {
            one.frame.node
            for node in self.trace.nodes
            if node.kind in ("input", "variable")
            for one in node.execution.chain()
        }
        runs: dict[Unit, list[bool]] = defaultdict(list)
        for demand in demands:
            for execution in demand.executions:
                runs[facts.units.by_node[execution.node]].append(
                    demand.run is not None
                    and demand.run.frame is execution.frame
                    and _same_round(execution, demand.run.execution)
                )
        found = set()
        for unit in computing:
            first = unit.executions[0]
            is_looped = any(
                one.repeats
                and not any(node.kind in ("input", "variable") for node in facts.between(self.trace.nodes, one))
                for one in first.chain()
                if one is not first and one.frame is first.frame
            )
            is_passing = first.frame.function is not None and first.frame.node not in building
            has_state = any(
                facts.specials[one]
                and any(s.kind not in ("controls", "name_scope") for s in facts.specials[one])
                or any(n.kind == "variable" for n in facts.nodes[one])
                for one in unit.executions
            )
            if runs[unit] and all(runs[unit]) and (is_looped or is_passing) and not has_state:
                found.add(unit)
        size = -1
        while size != len(found):
            size = len(found)
            for unit in list(found):
                slots = {
                    facts.slots.of(one)
                    for execution in unit.executions
                    for one in facts.definitions[execution]
                    if facts.is_lexical(one)
                }
                readers = {facts.units.of(one.execution) for slot in slots for one in [*slot.reads, *slot.definitions]}
                if any(slot.is_attribute for slot in slots) or not all(
                    one and (one in found or one.role == "fetch") for one in readers
                ):
                    found.discard(unit)
        return found

    def _find_homes(self, held: list[Unit], captures: Captures, layout: Layout) -> None:
        facts, homes = self.facts, captures.homes
        for unit in held:
            for execution in unit.executions:
                home = homes.of_unit(execution)
                for definition in facts.definitions[execution]:
                    if facts.slots.of(definition).kind == "owned":
                        if not captures.can_own(facts.slots.of(definition)):
                            refuse(
                                definition,
                                f"`{definition.name}` is set by graph code and also bound elsewhere; give one of them another name",
                            )
                        captures.own(facts.slots.of(definition), home)
        for run in self.trace.runs:
            if not homes.all and run.frame.instance in facts.units.models:
                homes.of_place(run.frame.instance)  # type: ignore[arg-type]
        layout.find_setup(wants_home=not homes.all and bool(self.trace.runs))

    def _write_methods(
        self, sites: Sites, builds: Builds, writer: MethodWriter, calls: GraphCalls
    ) -> dict[Step, Method]:
        for listed in sites.variants.values():
            for step in listed:
                if sites.shared[step] is step and not step.name:
                    twins = [
                        one
                        for one in listed
                        if one.selector is None or step.selector and one.selector.slot is step.selector.slot
                    ]
                    wishes = step_wishes(step, writer.results)
                    step.name = step.home.names.fresh(*wishes)
                    while any(
                        step.name in one.home.names.taken and one.home.names is not step.home.names for one in twins
                    ):
                        step.name = step.home.names.fresh(*wishes)
                    for twin in twins:
                        twin.name = step.name
                        twin.home.names.taken.add(step.name)
        for variants in builds.variants:
            step = variants[0]
            exported = [slot.name.strip("_") for slot in builds.exports[step]]
            last = [slot.name.strip("_") for slot in writer.written(step.items[-1].unit)]
            step.name = step.home.names.fresh(
                *(
                    [f"describe_{exported[-1]}"]
                    if exported
                    else ["create_variables", *(f"create_{name}" for name in last[-1:])]
                )
            )
            for twin in variants:
                twin.name = step.name
        groups = [group for group in dict.fromkeys(writer.groups.values()) if not group.inlined_in]
        for group in groups:
            group.name = group.home.names.fresh(*group_wishes(group, writer))
        written = [(group.units[0].executions[0].start, group.home, writer.group_method(group)) for group in groups]
        methods = {}
        for step in [*builds.own_steps, *sites.steps]:
            method = methods[step] = writer.step_method(step)
            if (
                calls.separates_streams
                and step.demands[0].run
                and any(node in demand.nodes for demand in step.demands for node in calls.unseeded)
            ):
                method.body.insert(0, f"{use('separate_stream')}()")
            written.append(
                (
                    max(
                        (one.start for item, one in step.executions.items() if item.unit.role != "fetch"),
                        default=1 << 62,
                    ),
                    step.home,
                    method,
                )
            )
        for _, home, method in sorted(written, key=lambda one: one[0]):
            home.methods.append(method)
        names = Counter(method.name for _, _, method in written)
        free = {id(method) for _, _, method in written[: len(groups)] if names[method.name] == 1}
        for step in sites.steps:
            group = only_callee(methods[step], step.home)
            is_plain = (
                not step.host_parameters
                and len(step.inputs) == len(methods[step].parameters)
                and all(
                    isinstance(one, Node) and one.kind == "input"
                    for given in step.inputs.values()
                    for one in given.values
                )
            )
            if group and id(group) in free and is_plain and group.parameters == methods[step].parameters:
                free.remove(id(group))
                absorb(methods[step], group, step.home, writer.builder.homes.all)
        return methods

    def _lay_out(
        self,
        homes: Homes,
        layout: Layout,
        builds: Builds,
        held: list[Unit],
        sites: Sites,
        methods: dict[Step, Method],
        sessions: Sessions,
    ) -> None:
        edits = self.edits
        shortcuts = {}
        for step in [variants[0] for variants in builds.variants if len(variants) == 1]:
            callee = only_callee(methods[step], step.home)
            entries = [given.entry for given in step.inputs.values()]
            if callee and bool(builds.exports[step]) == str(methods[step].body[0]).startswith("return"):
                is_step = any(callee.name == other.name for other in sites.steps)
                arguments = [] if is_step else [re.sub(r"^self\b", step.home.this, entry) for entry in entries]
                if not any(
                    one.undecided
                    for given in step.inputs.values()
                    for made in given.read.definitions
                    for one in made.execution.chain()
                ):
                    shortcuts[step] = ", ".join([callee.name, *arguments])
                    step.home.methods.remove(methods.pop(step))
        for build in builds.all:
            layout.after[build.last.node] += builds.lines(build, shortcuts)
        setups = {}
        for home in homes.all:
            if not home.cls:
                own = [unit for unit in held if homes.of_unit(unit.executions[0]) is home]
                uses = [
                    demand.run.execution
                    for step in sites.steps
                    if step.home is home
                    for demand in step.demands
                    if demand.run
                ]
                uses += [
                    read.execution
                    for reads in sites.builder.needs.escapes.values()
                    for read in reads
                    if self.facts.units.of(read.definitions[-1].execution) in own
                ]
                setups[home] = layout.place(home, own, uses)
        for step, method in methods.items():
            entries = [_entry(given.entry, given.read, step.home, layout, edits) for given in step.inputs.values()]
            method.decorators.insert(0, f"{use('takes')}({', '.join(entries)})")
        for home in homes.all:
            if home.cls:
                assert isinstance(home.node, ast.ClassDef)
                edits.members[home.node] += [*(f"{flag} = False" for flag in home.flags), *home.methods]
                self._make_module(home.cls)
            else:
                layout.emit(home, setups[home], sessions.uses_store)
        for statement, lines in layout.captures.before.items():
            edits.instead[statement] += lines  # type: ignore[index]
        for statement, lines in layout.after.items():
            edits.after[statement] += lines  # type: ignore[index]
        layout.rename_owned()

    def _make_module(self, cls: Class) -> None:
        root = cls.lineage[-1]
        node = root.node
        assert node
        if any(getattr(base, "name", "").endswith("Module") for base in cls.foreign_bases):
            return
        edit = self.edits.lists[node]
        edit.dropped.update(
            base
            for base, value in zip(node.bases, root.bases, strict=True)
            if isinstance(value, External) and value.name == "object"
        )
        edit.added[:] = [use("Module")]

    def _reset_between_tests(self, sessions: Sessions) -> None:
        """TensorFlow 1's test case gave each test a new graph."""
        for frame in self.trace.frames if sessions.uses_store else ():
            if frame.instance and frame.instance.cls.is_test_case and isinstance(frame.node, ast.FunctionDef):
                has_set_up = any("setUp" in cls.names for cls in frame.instance.cls.lineage)
                if frame.node.name == "setUp" or frame.node.name.startswith("test") and not has_set_up:
                    first = frame.node.body[min(len(frame.node.body) - 1, ast.get_docstring(frame.node) is not None)]
                    line = f"{use('reset_variables')}()"
                    self.edits.instead[first][:0] = [line] * (line not in self.edits.instead[first])

    def _library_warnings(self, writer: MethodWriter) -> list[Problem]:
        found: dict[ast.AST, Problem] = {}
        for unit, group in writer.groups.items():
            if not group.users and unit.frame.speculative and unit.frame.node not in found:
                message = f"nothing here runs this model; its tensors are now methods such as `{group.name}`, which callers must use instead of a session"
                found[group.home.node] = found.get(group.home.node) or Problem(
                    unit.file, unit.node, Code.CALLERS, message
                )
        for node in self.trace.nodes:
            unit = self.facts.units.of(node.execution)
            if unit and unit.role == "loose" and (node.kind == "effect" or node.kind == "variable"):
                function = next(one.frame for one in reversed(list(node.execution.chain())) if one.frame.function)
                what = (
                    "acts when it is called, under `gradient_tape()` if it trains"
                    if node.kind == "effect"
                    else "creates variables, so call it under `@creates_variables`"
                )
                found.setdefault(
                    function.node,
                    Problem(
                        function.file, function.node, Code.CALLERS, f"nothing here calls this function; it now {what}"
                    ),
                )
        return list(found.values())


def _same_round(unit: Execution, run: Execution) -> bool:
    """Whether both lie in the same branch and the same pass of each loop."""
    return all(
        one in set(run.chain())
        for one in unit.chain()
        if one is not unit and not isinstance(one.node, ast.With | ast.Try) and one.frame is unit.frame
    )


def _entry(text: str, read: Read, home: Home, layout: Layout, edits: Edits) -> str:
    """An input's entry in `takes`: a path on `self`, a name that exists by then, or else a function."""
    if re.fullmatch(r"self(\.\w+)+", text):
        return f'"{text.removeprefix("self.")}"'
    made = max(one.time for one in read.definitions)
    if home.cls:
        born = home.cls.creator.start if home.cls.creator else 0
        is_ready = made < born
    else:
        anchor = layout.anchors[home]
        is_ready = all(
            one.file is not home.file
            or one.execution.frame.node is not home.node
            and made < layout.facts.executions[anchor][-1].start
            or one.execution.frame.node is home.node
            and one.node.lineno < anchor.lineno
            for one in read.definitions
        )  # type: ignore[attr-defined]
    is_hidden = any(isinstance(one, Method) and one.name == read.name for one in home.methods)
    return (
        text
        if is_ready
        and not is_hidden
        and layout.facts.slots.of(read).kind == "host"
        and "self" not in text
        and isinstance(read.node, ast.Name)
        else f"lambda self: {text}"
    )
