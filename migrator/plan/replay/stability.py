"""Whether a host value that graph code read is still the same when a step reads it again."""

from __future__ import annotations

import ast

from migrator.analyse.sources import dotted_parts, walk
from migrator.analyse.trace import Execution, Read
from migrator.analyse.values import FOREVER, Api, External, Holder, Host, Instance, Module, Seq, Value, same
from migrator.dataflow.facts import Facts
from migrator.dataflow.subgraphs import Subgraph


class Stability:
    def __init__(self, facts: Facts, subgraphs: list[Subgraph]) -> None:
        self.facts = facts
        self._last_use: dict[Execution, int] = {}
        # The functions that TensorFlow calls while it makes a variable, such as a regularizer.
        makers = {node.site for node in facts.trace.nodes if node.kind == "variable"}
        self._called_back = {frame for frame in facts.trace.frames if not frame.direct and frame.call in makers}
        for subgraph in subgraphs:
            time = FOREVER if subgraph.its_run.is_deferred else subgraph.its_run.time
            for execution in subgraph.all_executions:
                self._last_use[execution] = max(self._last_use.get(execution, 0), time)

    def is_stable(self, read: Read) -> bool:
        return not self.is_rebound(read) and not self.is_changed(read)

    def is_rebound(self, read: Read) -> bool:
        """Whether the name has another value by the time that a step reads it."""
        until = self._needed_until(read)
        if any(read.time < time < until for time in self.facts.trace.deletions.get((read.owner, read.name), ())):
            return True
        later = (binding.value for binding in self.facts.bindings_of(read) if read.time < binding.time < until)
        return any(value is not read.value or isinstance(value, Host) for value in later)

    def is_reused(self, read: Read) -> bool:
        """Whether a script gives the name to something else later on. An export at its end traces each step anew."""
        own = {made.node for made in read.definitions}
        later = (made for made in self.facts.bindings_of(read) if made.time > read.time and made.node not in own)
        is_in_script = isinstance(read.owner, Module) and isinstance(read.node, ast.Name)
        return is_in_script and any(not same(made.value, read.value) for made in later)

    def is_changed(self, read: Read) -> bool:
        """Whether the object, or something in it, is changed in place by the time that a step reads it."""
        until = self._needed_until(read)
        if isinstance(read.value, Instance) and self._reaches_later_member(read.value, read, until):
            return True
        for held in self.facts.contents(read.value, read.time):
            if isinstance(held, Host) and self._is_changed_between(held, read.time, until):
                return True
            if isinstance(held, Host) and is_iterator(held) and (outer := self.facts.outermost(read.execution)):
                return held.born < outer.start and not _is_stepped_through(read)
            if isinstance(held, Api | External) and is_set_between(held, read, until, self.facts):
                return True
            if isinstance(held, Holder):
                if is_iterator(held) and not self.facts.units.in_step(held.creator):
                    return not _is_stepped_through(read)
                if any(read.time < change.time < until for change in held.mutations):
                    return True
        return False

    def steps_change(self, value: Value) -> bool:
        """Whether it is a host container that graph code changes, such as a list of sizes that it pops."""
        if not isinstance(value, Holder) or self.facts.units.in_step(value.creator):
            return False
        return any(self.facts.units.in_step(change.execution) for change in value.mutations)

    def _needed_until(self, read: Read) -> int:
        frames = (read.frame, *(one.frame for one in read.execution.chain())) if self._called_back else ()
        if not self._called_back.isdisjoint(frames):  # Any step may ask for the penalties.
            return FOREVER
        outer = self.facts.outermost(read.execution)
        return self._last_use.get(outer, 0) if outer else 0

    def _is_changed_between(self, host: Host, start: int, end: int) -> bool:
        return any(start < change.end < end and not self._is_counting(change) for change in host.root.changes)

    def _reaches_later_member(self, owner: Instance, read: Read, until: int) -> bool:
        """Whether the read goes on to a member that the analysis has not seen set, and that is set later."""
        member = read.file.parents.get(read.node)
        if not isinstance(member, ast.Attribute | ast.Subscript) or member.value is not read.node:
            return False
        name = getattr(member, "attr", "get")
        if member in self.facts.reads_at or not isinstance(member.ctx, ast.Load) or owner.cls.defines(name):
            return False
        if name == "get":
            times = [time for time, _ in owner.history]
        else:
            times = [made.time for made in self.facts.rebindings.get((owner, name), ())]
        is_open = bool(owner.changes) or owner.cls.is_dict
        return is_open and any(read.time < time < until for time in (*times, *owner.changes))

    def _is_counting(self, change: Execution) -> bool:
        is_count = isinstance(change.node, ast.AugAssign) and isinstance(change.node.target, ast.Name)
        return is_count and self.facts.units.in_step(change)


def is_set_between(outside: Api | External, read: Read, until: int, facts: Facts) -> bool:
    """Whether the program sets the part of an outside object, such as `FLAGS`, that the read reaches."""
    name = _one_spelling(".".join([outside.name, *dotted_parts(chain_around(read))[1:], ""]))
    settings = (times for owner, times in facts.trace.settings.items() if name.startswith(_one_spelling(f"{owner}.")))
    return any(read.time < time < until for times in settings for time in times)


def _one_spelling(name: str) -> str:
    """TensorFlow's flags are absl's, under several names."""
    return name[max(name.find(".FLAGS."), 0) :]


def reaches_flags(read: Read) -> bool:
    return "FLAGS" in (*getattr(read.value, "name", "").split("."), *dotted_parts(chain_around(read)))


def chain_around(read: Read) -> ast.AST:
    """The longest run of attributes that starts at the read, short of a method that is called."""
    node, parents = read.node, read.file.parents
    while isinstance(parent := parents.get(node), ast.Attribute):
        if getattr(parents.get(parent), "func", None) is parent:
            break
        node = parent
    return node


def is_iterator(value: Value) -> bool:
    """One that a first trace would use up."""
    if isinstance(value, Host):
        return value.origin.startswith("itertools.") and not value.whole
    return isinstance(value, Seq) and value.kind == "iterator"


def may_be_endless(iterator: Value, facts: Facts) -> bool:
    maker = getattr(iterator, "creator", None)
    frames = (frame for node in walk(maker.node) for frame in facts.callees.get(node, ())) if maker else ()
    return isinstance(iterator, Host) or any(frame.yields is not None for frame in frames)


def _is_stepped_through(read: Read) -> bool:
    parent = read.file.parents[read.node]
    return isinstance(parent, ast.Call) and isinstance(parent.func, ast.Name) and parent.func.id == "next"
