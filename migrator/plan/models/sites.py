"""Chooses the step for each run in the source. Runs that ask for the same share one, and some need none."""

from __future__ import annotations

import ast
from collections import defaultdict
from collections.abc import Hashable

from migrator.analyse.trace import Read, Run
from migrator.findings import Code
from migrator.plan.flow.demands import Demand
from migrator.plan.flow.facts import refuse
from migrator.plan.flow.needs import Need
from migrator.plan.flow.units import encloses
from migrator.plan.models.feeds import FeedArguments, has_call, match_feed
from migrator.plan.models.fetches import Results
from migrator.plan.models.run_edits import RunEditor
from migrator.plan.models.step_builder import StepBuilder
from migrator.plan.models.steps import Key, Step, mention, merge, run_of, share_inputs
from migrator.plan.replay.sessions import Sessions


class Sites:
    def __init__(self, builder: StepBuilder, results: Results, sessions: Sessions, demands: list[Demand]) -> None:
        self.builder, self.results, self.sessions = builder, results, sessions
        self.facts, self.edits = builder.facts, builder.edits
        self.steps: list[Step] = []
        self.variants: dict[ast.AST, list[Step]] = {}  # as each run would have its step, if it were alone
        self.shared: dict[Step, Step] = {}  # the step that it uses
        self.handed_over: dict[ast.AST, list[Step]] = defaultdict(list)  # mentions of ops that become their steps
        self.consumed: set[ast.AST] = set()  # the keys of feeds that became arguments
        self._in_place: list[list[Run]] = []
        self._feeds: dict[ast.AST, FeedArguments | None] = {}
        self._by_identity: dict[Hashable, Step] = {}
        by_site: dict[ast.AST, list[Demand]] = defaultdict(list)
        for demand in demands:
            by_site[run_of(demand).node].append(demand)
        for site, listed in by_site.items():
            self._choose(site, listed)

    def edit(self, parameter_names: dict[Step, dict[Key, str]]) -> None:
        editor = RunEditor(self.results, self.sessions, self.edits)
        for runs in self._in_place:
            editor.read_in_place(runs)
        for site, variants in self.variants.items():
            shared = self.shared[variants[0]]
            editor.call_step(variants[0], shared.name, self._feeds[site], parameter_names[shared])

    def _choose(self, site: ast.AST, demands: list[Demand]) -> None:
        computing, reading = [], []
        for demand in demands:
            if self._computes(demand):
                computing.append(demand)
            else:
                reading.append(run_of(demand))
        if not computing:
            self._in_place.append(reading)
            if not reading[0].actions:
                self._consume(reading[0].feed)
            return
        if any(run.nodes or run.actions for run in reading):
            computing = demands
        computing = sorted(computing, key=lambda demand: run_of(demand).feed is None)  # A variable's `eval` has none.
        variants = self.variants[site] = self._variants(computing)
        for step in variants:
            self._share(step, self._identity(step) if len(variants) == 1 else step)
        self._feeds[site] = match_feed(variants, self.facts.trace.stand_ins)
        feed = run_of(variants[0].demands[0]).feed
        if isinstance(feed, ast.Dict) and self._feeds[site] is not None:
            for key in feed.keys:
                self._consume(key)

    def _computes(self, demand: Demand) -> bool:
        run = run_of(demand)
        if demand.executions or any("gradient" in node.traits for node in demand.nodes):
            return True
        if any(need.kind != "host" for need in self._fetched(run)):
            return True
        return bool(run.nodes) and (has_call(run.feed) or bool(run.fed_variables))

    def _fetched(self, run: Run) -> list[Need]:
        return [need for execution in run.fetching for need in self.builder.needs.of[execution]]

    def _consume(self, node: ast.AST | None) -> None:
        if node:
            self.consumed.update(ast.walk(node))

    def _share(self, step: Step, identity: Hashable) -> None:
        shared = self.shared[step] = self._by_identity.setdefault(identity, step)
        if shared is step:
            self.steps.append(step)
        else:
            shared.demands += step.demands

    def _variants(self, demands: list[Demand]) -> list[Step]:
        """One step for each class that the run serves, and for each op that its callers hand over."""
        found: dict[Hashable, Step] = {}
        for demand, root in zip(demands, self.builder.owners.roots(demands), strict=True):
            step = self.builder.build(demand, root)
            selector = step.selector = self._selector(demand)
            variant = found.setdefault((step.home, selector.slot if selector else None), step)
            if variant is not step:
                merge(variant, step)
            if selector and selector.carried:
                self._hand_over(selector.carried, variant)
        steps = list(found.values())
        if len(steps) > 1 and not _fit_one_call(steps):
            advice = "write one run for each, or pass a function that does the run"
            message = f"this run serves different models at different times; {advice}"
            refuse(demands[0].fetching[0], message, Code.UNKNOWN_FETCH)
        for step in steps:
            _align_cuts(step.demands)
            self.builder.conditions.check_merged(step)
            share_inputs(step)
        return steps

    def _selector(self, demand: Demand) -> Need | None:
        for execution in filter(self.builder.owners.goes_with_run, demand.all_executions):
            for need in self.builder.needs.of[execution]:
                if need.handover == "step":
                    return need
        return None

    def _hand_over(self, escape: Read, step: Step) -> None:
        self.builder.routes.carriers.pop(escape, None)
        self.handed_over[escape.node].append(step)

    def _identity(self, step: Step) -> Hashable:
        """Equal for two steps if one method can serve both."""
        run = run_of(step.demands[0])
        items = tuple(item for item in step.items if item.unit.role != "fetch")
        skipped = frozenset(site for demand in step.demands for site in self.builder.effects.skipped[demand])
        parameters = tuple((parameter.name, parameter.varies) for parameter in step.host_parameters.values())
        result = self._result_identity(step, run)
        inputs = tuple((key, given.entry) for key, given in step.inputs.items())
        return step.home, items, result, inputs, parameters, skipped, step.is_eager, run.form == "scipy"

    def _result_identity(self, step: Step, run: Run) -> tuple[object, ...]:
        fetches, needs = self.results.of(run), self._fetched(run)
        values = sum(part.how == "value" for part in fetches.parts)
        is_positional = fetches.shape == "as written" and values > 0
        parts = [part for part in fetches.parts if part.how != "done" or is_positional]
        whole = run.fetching[0].node
        is_display = fetches.shape == "as written" and fetches.parts and whole is not fetches.parts[0].node
        shape = type(whole) if is_display else values > 1
        return shape, *((part.how, _meaning(part.node, step, needs)) for part in parts)


def _meaning(node: ast.AST, step: Step, needs: list[Need]) -> Hashable:
    """What a fetch stands for, however the run spells it."""
    inner = [need for need in needs if encloses(node, need.node) or not need.lexical]
    whole = next((need for need in inner if need.node is node and not need.part), None)
    if whole and (key := step.keys.get(mention("self", whole))):
        return key
    return ast.dump(node), tuple(step.keys.get(mention("self", need), need.slot) for need in inner)


def _fit_one_call(steps: list[Step]) -> bool:
    """Whether one call reaches the right step: by the class of its receiver, or because the step is handed over."""
    first = steps[0]
    if any(step.host_parameters.keys() != first.host_parameters.keys() for step in steps):
        return False
    if first.selector:
        return True
    return all(step.home.cls and (step.receiver == "self") == (first.receiver == "self") for step in steps)


def _align_cuts(demands: list[Demand]) -> None:
    """What only some executions feed, the step computes for the others."""
    cuts = [{definition.node for definition in demand.cut - demand.maybe_cut} for demand in demands]
    always_fed = set.intersection(*cuts)
    for demand in demands:
        demand.maybe_cut |= {definition for definition in demand.cut if definition.node not in always_fed}
