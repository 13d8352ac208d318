"""`if current is None: current = Logger()`: afterwards it is not None, so the next call makes no further object."""

from __future__ import annotations

import ast

from migrator.analyse.folding import holds_graph
from migrator.analyse.machine import Flow, Machine
from migrator.analyse.trace import Binding, Read
from migrator.analyse.values import Choice, Instance, is_none, join


def tested_for_none(vm: Machine, test: ast.expr) -> Read | None:
    """The read of a test that has just been evaluated, if it asks whether a plain Python object is missing."""
    match test:
        case ast.Compare(subject, [ast.Is()], [ast.Constant(None)]) if vm.trace.reads:
            read = vm.trace.reads[-1]
            if read.node is subject and read.execution is vm.execution and type(read.value) is Choice:
                others = [option for option in read.value.options if not is_none(option)]
                is_plain = all(isinstance(option, Instance) and not holds_graph(option) for option in others)
                return read if is_plain and _is_only_owner(vm, read) else None
    return None


def _is_only_owner(vm: Machine, read: Read) -> bool:
    """Whether the test tells about this very binding, and not about one of several."""
    if isinstance(read.owner, Instance) and read.owner.is_one_of_many:
        return False
    uses = vm.trace.uses[-2:]  # The last is the subject's own. One before it is that of an owner with alternatives.
    return not any(use.execution is vm.execution and use.node is not read.node for use in uses)


def run_without_none(vm: Machine, read: Read, block: list[ast.stmt]) -> Flow:
    assert isinstance(read.value, Choice)
    present = join(option for option in read.value.options if not is_none(option))
    vm.store(read.owner, read.name, Binding(present, read.definitions))
    return vm.run_block(block)
