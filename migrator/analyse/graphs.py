"""Sessions, graphs and the blocks that make them current; and the calls that run a graph."""

from __future__ import annotations

import ast
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import TypeVar

from migrator.analyse import arg_scopes, containers, overrides
from migrator.analyse.alternatives import note_alternatives
from migrator.analyse.machine import Machine
from migrator.analyse.sources import argument
from migrator.analyse.trace import Execution, Run
from migrator.analyse.values import (
    NONE,
    Arguments,
    Const,
    Entry,
    Host,
    Map,
    Node,
    Seq,
    Special,
    Value,
    is_none,
    leaves,
    nodes_in,
    options,
    text_of,
)
from migrator.findings import Code

Item = TypeVar("Item")


def special_of(value: Value | None, kind: str) -> Special | None:
    for option in options(value or NONE):
        if isinstance(option, Special) and option.kind == kind:
            return option
    return None


@contextmanager
def _pushed(stack: list[Item], *items: Item) -> Iterator[None]:
    size = len(stack)
    stack += items
    try:
        yield
    finally:
        del stack[size:]


@contextmanager
def entered(vm: Machine, special: Special) -> Iterator[Value]:
    """What `with special:` does."""
    subject = special.held[0] if special.kind == "default" else special
    assert isinstance(subject, Special)
    if subject.kind == "session" and subject.graph:
        with _pushed(vm.sessions, subject), _pushed(vm.graphs, *([subject.graph] if subject is special else [])):
            yield subject
    elif subject.kind == "graph":
        with _pushed(vm.graphs, subject):
            yield subject
    elif special.kind == "controls":
        note_alternatives(vm, *special.held)
        outer = vm.controls
        vm.controls = [] if all(map(is_none, special.held)) else outer + nodes_in(*special.held)
        yield Host()
        vm.controls = outer
    elif special.kind in ("scope", "name_scope"):
        name = text_of(special.held[0]) if special.held else None
        with _pushed(vm.name_scopes, name), _pushed(vm.variable_scopes, name if special.kind == "scope" else None):
            yield special if special.kind == "scope" else Host()
    elif special.kind == "overrides":
        with overrides.overriding(vm, special) as value:
            yield value
    elif special.kind == "arg_scope":
        with _pushed(vm.argument_scopes, *arg_scopes.opened_by(vm, special)):
            yield special
    else:
        yield special


def full_name(vm: Machine, name: Value | None) -> str | None:
    parts = [*vm.name_scopes, text_of(name)]
    return None if None in parts else "/".join(part for part in parts if part)


def by_name(vm: Machine, name: Value | None, site: ast.AST, is_operation: bool = False) -> Value:
    """The node with this TF1 name, read through the plain name that the program gave it."""
    text = text_of(name)
    found = [node for node in vm.graphs[-1].nodes if text and node.name == text.removesuffix(":0")]
    is_opened = is_operation and ".outputs" in vm.frame.file.text  # A tensor cannot stand for that operation.
    if len(found) == 1 and not is_opened and stand_in(vm, found[0], site):
        return found[0]
    advice = "keep the tensor in a variable when it is made, and use that"
    vm.report(site, Code.UNKNOWN_FETCH, f"cannot tell which tensor this name stands for; {advice}")
    return vm.node("tensor", site, (), "by name", ["operation"] * is_operation)


def stand_in(vm: Machine, value: Value, site: ast.AST) -> bool:
    """Reads `value` through a visible name, for code that reaches it in a way that will no longer exist."""
    scope = vm.scope
    while not (names := [name for name, binding in scope.names.items() if binding.value is value]):
        if scope.outer is None:
            return False
        scope = scope.outer
    node = vm.trace.stand_ins.setdefault(site, ast.copy_location(ast.Name(names[0], ast.Load()), site))
    vm.frame.file.parents[node] = site
    return vm.evaluate(node) is value


def fetching(vm: Machine, node: ast.expr) -> tuple[Value, Execution]:
    execution = vm.begin(node)
    try:
        return vm.evaluate(node), execution
    finally:
        vm.finish(execution)


def _written_parts(node: ast.expr) -> list[ast.expr]:
    return node.elts if isinstance(node, ast.List | ast.Tuple) else [node]


def _names_in(fetch: Value) -> set[str]:
    return {text for leaf in leaves(fetch) if (text := text_of(leaf))}


def _fetch_by_name(vm: Machine, node: ast.expr) -> None:
    for part in _written_parts(node):
        if isinstance(part, ast.Constant) and isinstance(part.value, str):
            by_name(vm, Const(part.value), part)


def session_run(vm: Machine, session: Value, call: ast.Call) -> Value:
    node = argument(call, 0, "fetches")
    if node is None:
        return vm.report(call, Code.UNKNOWN_FETCH, "the fetches are passed with `*` or `**`; write them out")
    execution = vm.begin(node)
    try:
        fetch = vm.evaluate(node)
        first = len(vm.trace.reads)
        _fetch_by_name(vm, node)
        named = [read.value for read in vm.trace.reads[first:]]
        if _names_in(fetch) - {part.value for part in _written_parts(node) if isinstance(part, ast.Constant)}:
            advice = "pass the tensor itself, or write its name in this call"
            vm.report(node, Code.UNKNOWN_FETCH, f"this fetches a tensor by a name that is kept elsewhere; {advice}")
        if named:
            fetch = vm.sequence([leaf for leaf in leaves(fetch) if text_of(leaf) is None] + named, False)
    finally:
        vm.finish(execution)
    for option in ("options", "run_metadata"):
        if given := argument(call, -1, option):
            vm.evaluate(given)
    return run(vm, "run", session, fetch, [execution], argument(call, 1, "feed_dict"), call)


def node_run(vm: Machine, fetch: Value, execution: Execution, call: ast.Call) -> Value:
    """`tensor.eval()` and `op.run()`."""
    nodes = [option for option in options(fetch) if isinstance(option, Node)]
    is_variable = bool(nodes) and all(node.kind == "variable" for node in nodes)  # Its `eval` takes no feed.
    session = argument(call, 0 if is_variable else 1, "session")
    owner = vm.evaluate(session) if session else NONE
    return run(vm, "eval", owner, fetch, [execution], argument(call, -1 if is_variable else 0, "feed_dict"), call)


def step_count(vm: Machine, call: ast.Call) -> Value:
    session, step = argument(call, 0, "sess"), argument(call, 1, "global_step_tensor")
    if not session or not step:
        return vm.report(call, Code.UNKNOWN_FETCH, "the arguments are passed with `*` or `**`; write them out")
    owner = vm.evaluate(session)
    fetch, execution = fetching(vm, step)
    return run(vm, "global_step", owner, fetch, [execution], None, call)


def scipy_run(vm: Machine, problem: Value, execution: Execution, call: ast.Call) -> Value:
    fetches, executions = [problem], [execution]
    if node := argument(call, 2, "fetches"):
        more, execution = fetching(vm, node)
        fetches.append(more)
        executions.append(execution)
    session = argument(call, 0, "session")
    owner = vm.evaluate(session) if session else NONE
    run(vm, "scipy", owner, vm.sequence(fetches), executions, argument(call, 1, "feed_dict"), call)
    for position, name in ((3, "step_callback"), (4, "loss_callback")):
        if callback := argument(call, position, name):
            vm.call(vm.evaluate(callback), Arguments(more=[Host()]), call, direct=False)
    return NONE


def _feed_key(vm: Machine, key: Value) -> Value:
    """A string stands for the placeholder of that name."""
    text = text_of(key)
    if text is None:
        return key
    named = [node for node in vm.graphs[-1].nodes if node.kind == "input" and node.name == text.removesuffix(":0")]
    return named[0] if len(named) == 1 and "/" not in text else Host()


def _surely_has(feed: Value, key: Value) -> bool:
    return isinstance(feed, Map) and any(entry.key is key and entry.sure for entry in feed.entries)


def _feed_entries(vm: Machine, feed: ast.expr) -> list[Entry]:
    alternatives = options(vm.evaluate(feed))
    if not all(isinstance(option, Map) or is_none(option) for option in alternatives):
        vm.report(feed, Code.UNKNOWN_FEED, "cannot tell which inputs this feeds; build the feed as a plain dict")
    entries = []
    for entry in [entry for option in alternatives if isinstance(option, Map) for entry in option.entries]:
        key = _feed_key(vm, entry.key)
        if not nodes_in(key) and not _are_placeless(leaves(key)):
            vm.report(feed, Code.UNKNOWN_FEED, "a key of this feed is not a placeholder that the analysis can follow")
        entries.append(Entry(key, entry.value, all(_surely_has(option, entry.key) for option in alternatives)))
    return entries


def _session_of(vm: Machine, owner: Value) -> Special | None:
    if is_none(owner):
        return vm.sessions[-1] if vm.sessions else None
    candidates = [option for option in options(owner) if isinstance(option, Special) and option.kind == "session"]
    return candidates[0] if len(candidates) == 1 else None


def run(
    vm: Machine,
    form: str,
    owner: Value,
    fetch: Value,
    executions: list[Execution],
    feed: ast.expr | None,
    call: ast.Call,
) -> Value:
    entries = _feed_entries(vm, feed) if feed else []
    note_alternatives(vm, fetch)
    found = list(leaves(fetch))
    nodes = [leaf for leaf in found if isinstance(leaf, Node)]
    actions = [leaf for leaf in found if isinstance(leaf, Special) and leaf.kind == "action"]
    strays = [leaf for leaf in found if not isinstance(leaf, Node) and leaf not in actions and not is_none(leaf)]
    is_unknown = any(not isinstance(stray, Const) for stray in strays) and not (nodes and _are_placeless(strays))
    is_spare_read = is_unknown and not (nodes or feed) and _reads_for_no_caller(vm, call)
    if is_unknown and not is_spare_read and not any(_is_from(stray, "refused") for stray in strays):
        advice = "pass tensors that the program builds itself, through plain variables, attributes or containers"
        vm.report(executions[0].node, Code.UNKNOWN_FETCH, f"cannot tell what this fetches; {advice}")
    session = _session_of(vm, owner)
    keys = [entry.key for entry in entries]
    sure = nodes_in(*(entry.key for entry in entries if entry.sure and not _is_picked(entry.key)))
    record = Run(*vm.here(call), form, session, fetch, executions, nodes, actions, feed, keys, nodes_in(*keys), sure)
    record.is_deferred = any(not frame.direct or frame.yields is not None for frame in vm.stack)
    vm.trace.runs.append(record)
    vm.host_effect(call)
    return _fetched(vm, fetch, call)


def _reads_for_no_caller(vm: Machine, call: ast.Call) -> bool:
    """Whether a function that no code uses takes the run's value. A later caller will pass variables or values."""
    function, is_taken = vm.frame.function, not isinstance(vm.frame.file.parents[call], ast.Expr)
    is_free = function is not None and function.owner is None and not getattr(function.node, "decorator_list", True)
    return is_taken and is_free and vm.frame.speculative and vm.sources.never_use(getattr(vm.frame.node, "name", ""))


def _is_picked(key: Value) -> bool:
    """Whether host code chose this key among several placeholders that all exist."""
    inputs = [one for one in options(key) if isinstance(one, Node) and one.kind == "input"]
    return len(inputs) > 1 and all("selected" in one.traits for one in inputs)


def _is_from(value: Value, *origins: str) -> bool:
    return isinstance(value, Host) and value.origin in origins


def _are_placeless(strays: Iterable[Value]) -> bool:
    """Whether these stand for nothing: an attribute that another configuration sets, or a sum's first 0."""
    return all(isinstance(stray, Const) or _is_from(stray, "attribute", "constant") for stray in strays)


def _fetched(vm: Machine, fetch: Value, site: ast.AST) -> Value:
    if isinstance(fetch, Seq) and fetch.exact:
        return vm.sequence([_fetched(vm, item, site) for item in fetch.items], kind=fetch.kind)
    result = containers.member_of(vm.host())
    vm.trace.fetched[result] = fetch
    return result
