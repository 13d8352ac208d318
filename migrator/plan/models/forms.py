"""Chooses between plain variables and the support module's store. A program has one or the other throughout."""

from __future__ import annotations

import ast
from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass, field

from migrator.dataflow.stages import Dataflow
from migrator.dataflow.units import Unit
from migrator.plan.data.changes import Change, Construct, Rename
from migrator.plan.models.attributes import Lifted, find_attributes
from migrator.plan.models.classes import ModelClasses
from migrator.plan.models.holdings import Holdings
from migrator.plan.models.savers import plain_savers
from migrator.plan.models.storeless import Storeless, find_storeless
from migrator.plan.models.trained import Trained, find_known_optimizers
from migrator.plan.replay.stability import Stability
from migrator.plan.sessions import Sessions


@dataclass(frozen=True, eq=False, repr=False)
class Form:
    sessions: Sessions
    stability: Stability
    hoisted: Set[ast.AST | None]  # the calls that no trace has to record
    lifted: Sequence[Lifted] = ()
    changes: Sequence[Change] = ()  # to the calls that would need the store
    optimizers: Mapping[ast.AST, Trained] = field(default_factory=dict)  # those that know their variables
    is_saved: bool = False  # a saver lists their state

    @property
    def callees(self) -> set[ast.AST]:
        """The names that the changes replace, so that no row does."""
        calls = (change.node for change in self.changes if isinstance(change, Construct))
        renamed = {change.node for change in self.changes if isinstance(change, Rename)}
        return renamed | {call.func for call in calls if isinstance(call, ast.Call)}


def choose_form(
    flow: Dataflow, sessions: Sessions, classes: ModelClasses, hoisted: Mapping[ast.AST | None, Unit]
) -> Form:
    stability = Stability(flow.facts, flow.subgraphs)
    usual = Form(sessions, stability, hoisted.keys())
    plain = find_storeless(flow) if sessions.uses_store else Storeless(set(), [], [])
    if plain is None or sessions.reinitializes or any("overridden" in node.traits for node in flow.facts.trace.nodes):
        return usual
    holdings = Holdings(flow, find_attributes(flow, classes, stability, hoisted, plain.lifted))
    known = find_known_optimizers(classes, holdings)
    if (savers := plain_savers(classes, known, holdings)) is None:
        return usual
    sessions = sessions.without_store(flow.facts.trace) if sessions.uses_store else sessions
    changes = [*plain.changes, *savers]
    return Form(sessions, stability, {*hoisted, *plain.calls}, plain.lifted, changes, known.by_site, bool(savers))
