"""Lists, tuples and dicts: iteration, items and methods."""

from __future__ import annotations

import ast
from collections import deque

from migrator.analyse import dimensions
from migrator.analyse.machine import MAX_ITEMS, Machine
from migrator.analyse.values import (
    MAX_ALTERNATIVES,
    NONE,
    Arguments,
    Choice,
    Const,
    Entry,
    External,
    Holder,
    Host,
    Instance,
    Map,
    Node,
    Seq,
    Special,
    Value,
    is_none,
    join,
    leaves,
    nodes_in,
    options,
    same,
)
from migrator.findings import Code

_MAX_UNKNOWN_KEYS = 4
_MAX_LISTS_SLICED = 2


def elements(vm: Machine, value: Value, site: ast.AST) -> tuple[list[Value], bool]:
    """What iterating `value` gives, and whether that is exactly it."""
    if isinstance(value, Seq):
        vm.spend(len(value.items))
        return list(value.items), value.exact
    if isinstance(value, Map):
        return [entry.key for entry in value.entries], value.exact
    if isinstance(value, Choice):
        return [item for option in value.options for item in elements(vm, option, site)[0]], False
    if isinstance(value, Node):
        return [part_of(vm, value, site)], False
    if isinstance(value, Special) and value.kind == "shape":
        return [dimensions.item_of(value)], False
    if isinstance(value, Instance):
        for name in ("__next__", "__iter__", "__getitem__"):
            if value.cls.defines(name):
                return _iterate_through(vm, value, name, site), False
    if isinstance(value, Const) and value.value is None:
        return [], False
    return [member_of(value)], False


def _iterate_through(vm: Machine, instance: Instance, method: str, site: ast.AST) -> list[Value]:
    arguments = Arguments([vm.host()] if method == "__getitem__" else [])
    result = vm.call(vm.attribute(instance, method, site), arguments, site, direct=False)
    if method == "__iter__" and result is not instance:
        return elements(vm, result, site)[0]
    return [result]


def exact_length(value: Value) -> int | None:
    return len(value.items) if isinstance(value, Seq) and value.exact else None


def may_have(value: Value, attribute: str) -> bool:
    """Whether the program could read it without failing. If not, this value only comes from a forced branch."""
    if isinstance(value, Seq) and attribute not in value.fields:
        return attribute.startswith("_") or any(hasattr(kind, attribute) for kind in (list, set, deque))
    return not is_none(value)


def member_of(value: Value) -> Host:
    return Host(value.origin, value.root) if isinstance(value, Host) else Host()


def part_of(vm: Machine, node: Node, site: ast.AST, *indices: Value) -> Node:
    return vm.node("tensor", site, [node, *indices], "part", node.traits & {"optional", "size"})


def unpack(vm: Machine, value: Value, count: int, site: ast.AST) -> list[Value]:
    if isinstance(value, Choice):
        fitting = [option for option in value.options if exact_length(option) in (None, count)]
        rows = [unpack(vm, option, count, site) for option in fitting if not isinstance(option, Const)]
        return [join(row[at] for row in rows) for at in range(count)]
    if isinstance(value, Node):
        return [part_of(vm, value, site) for _ in range(count)]
    if isinstance(value, Special) and value.kind == "shape":
        return [dimensions.item_of(value, -1 if 0 < at == count - 1 else at) for at in range(count)]
    if isinstance(value, Host):
        return [vm.host(value.origin) for _ in range(count)]
    if sizes := list(
        filter(None, (dimensions.plain_item(value, -1 if 0 < at == count - 1 else at) for at in range(count)))
    ):
        return [*sizes]
    items, exact = elements(vm, value, site)
    if exact and len(items) == count:
        return items
    _ask_to_unroll(vm, [item for item in leaves(*items) if isinstance(item, Instance) or _is_computed(item)])
    return [vm.select(_any_of(items)) for _ in range(count)]


def _is_computed(value: Value) -> bool:
    return isinstance(value, Node) and value.kind in ("tensor", "effect") and "gradient" not in value.traits


def _ask_to_unroll(vm: Machine, items: list[Value]) -> None:
    """Code picks these out of a list by position, so the next pass counts the loops that made them."""
    for item in items:
        maker = item.creator if isinstance(item, Instance) else getattr(item, "execution", None)
        finished = (outer for outer in maker.chain() if outer.end) if maker else ()
        vm.trace.counted.update(outer.node for outer in finished if outer.node in vm.ranges)


def _any_of(items: list[Value]) -> Value:
    """An item of a list that is not fully known. Two such items may be one node here, and two in the program."""
    item = join(items)
    if isinstance(item, Node):
        item.traits |= {"many"}
    for option in options(item):
        if isinstance(option, Instance):
            option.is_one_of_many = True
    return item


def note_key(vm: Machine, key: Value, site: ast.AST) -> None:
    if type(key) is Const or vm.last_key == (key, site, vm.execution):  # One lookup may go to many dicts.
        return
    vm.last_key = key, site, vm.execution
    for leaf in leaves(key):
        if isinstance(leaf, Node):
            vm.inspect(site, leaf, "key")


def _may_equal(one: Value, other: Value) -> bool:
    if type(one) is Choice or type(other) is Choice:
        return any(_may_equal(a, b) for a in options(one) for b in options(other))
    if type(one) is Node or type(other) is Node:
        return one is other
    return type(one) is not Const or type(other) is not Const or same(one, other)


def found_under(mapping: Map, key: Value) -> list[Value]:
    return [entry.value for entry in mapping.entries if _may_equal(entry.key, key)]


def _position(sequence: Seq, index: Value) -> int | None:
    """The index as a number, if it surely names one of the items."""
    if not (sequence.exact and isinstance(index, Const) and isinstance(index.value, int)):
        return None
    return index.value if -len(sequence.items) <= index.value < len(sequence.items) else None


def _constant_slice(index: Seq) -> slice | None:
    bounds = [bound.value for bound in index.items if isinstance(bound, Const)]
    if len(bounds) < len(index.items) or not all(bound is None or type(bound) is int for bound in bounds):
        return None
    return slice(*bounds) if bounds[2] != 0 else None


def _sequence_item(vm: Machine, sequence: Seq, index: Value) -> Value:
    if size := dimensions.plain_item(sequence, index):
        return vm.sequence([size], False) if isinstance(index, Seq) else size
    if isinstance(index, Seq) and index.kind == "slice":
        if sequence.exact and (bounds := _constant_slice(index)):
            return vm.sequence(sequence.items[bounds], kind=sequence.kind)
        for item in sequence.items:
            if isinstance(item, Node) and item.op == "collection":
                item.traits |= {"many"}
        return vm.select(vm.sequence(sequence.items, False, sequence.kind))
    at = _position(sequence, index)
    if at is None and isinstance(index, Const):
        _ask_to_unroll(vm, [item for item in leaves(*sequence.items) if _has_inputs(vm, item)])
    return vm.select(_any_of(sequence.items)) if at is None else sequence.items[at]


def _has_inputs(vm: Machine, value: Value) -> bool:
    held = [item for _, item in value.history] if isinstance(value, Instance) else [value]
    vm.spend(len(held))
    return any(isinstance(item, Node) and item.kind == "input" for item in held)


def _map_item(vm: Machine, mapping: Map, key: Value, site: ast.AST) -> Value:
    note_key(vm, key, site)
    found = found_under(mapping, key)
    _note_attributes_as_items(vm, mapping, found, site)
    if mapping.factory and not any(isinstance(item, Holder) for item in found):
        default = vm.call(mapping.factory, Arguments(), site, direct=False)
        found.append(default)
        if isinstance(default, Holder):
            set_item(vm, mapping, key, default, site)
    return join(found) if isinstance(key, Const) and mapping.exact else vm.select(_any_of(found))


def _note_attributes_as_items(vm: Machine, mapping: Map, found: list[Value], site: ast.AST) -> None:
    if mapping.mirror and any(node.kind in ("tensor", "effect") for node in nodes_in(*found)):
        vm.need_general_form(site, "a tensor cannot be read from an object's `__dict__`; name the attribute")


def _with_lists_pooled(vm: Machine, alternatives: list[Value], index: Value) -> list[Value]:
    """A slice is a new list. One for each of many alternatives would double them in every `rest = rest[n:]`."""
    if not (isinstance(index, Seq) and index.kind == "slice"):
        return alternatives
    lists = [one for one in alternatives if type(one) is Seq and one.kind == "list" and not one.exact]
    lists = [one for one in lists if not dimensions.plain_item(one, index)]
    if len(lists) <= _MAX_LISTS_SLICED:
        return alternatives
    items = [item for one in lists for item in one.items]
    pooled = vm.sequence(options(join(items)) if items else [], False)
    return [pooled, *(one for one in alternatives if one not in lists)]


def get_item(vm: Machine, value: Value, index: Value, site: ast.AST) -> Value:
    if type(value) is Choice:
        alternatives = _with_lists_pooled(vm, value.options, index)
        return join([get_item(vm, option, index, site) for option in alternatives if type(option) is not Const])
    if type(value) is Seq:
        return _sequence_item(vm, value, index)
    if type(value) is Map:
        return _map_item(vm, value, index, site)
    if type(value) is Node:
        return part_of(vm, value, site, index)
    if type(value) is Special and value.kind == "shape":
        return dimensions.item_of(value, index)
    if type(value) is Instance:
        return vm.call(vm.attribute(value, "__getitem__", site), Arguments([index]), site, direct=False)
    return member_of(value)


def put(vm: Machine, mapping: Map, key: Value, value: Value, sure: bool, site: ast.AST) -> None:
    if mapping.mirror:
        vm.call(External("setattr"), Arguments([mapping.mirror, key, value]), site)
    entry = next((entry for entry in mapping.entries if same(entry.key, key)), None)
    vm.spend(len(mapping.entries))
    if not (sure and entry and mapping.exact):
        _may_replace(vm, mapping.entries, key)
    if entry is None and type(key) is Host:  # Past a few, unknown keys are not told apart.
        unknown = [one for one in mapping.entries if type(one.key) is Host and one.key.origin == key.origin]
        entry = unknown[-1] if len(unknown) >= _MAX_UNKNOWN_KEYS else None
    if entry is None:
        is_optional_feed = type(key) is Node and vm.frame.may_have_left
        mapping.entries.append(Entry(key, value, sure and not is_optional_feed))
    elif sure and isinstance(key, Const | Node):
        entry.value, entry.sure = value, True
    else:
        entry.value = join([entry.value, value])


def _may_replace(vm: Machine, entries: list[Entry], key: Value) -> None:
    vm.may_drop(*(old.value for old in entries if type(old.value) is not Host and _may_equal(old.key, key)))


def merge_entries(vm: Machine, entries: list[Entry]) -> Map:
    """A new dict, in which a later entry takes the place of an earlier one with its key."""
    holding: list[Entry] = []
    for entry in entries:
        _may_replace(vm, holding, entry.key)
        holding += [entry] * bool(nodes_in(entry.value))
    return vm.mapping(entries)


def set_item(vm: Machine, target: Value, index: Value, value: Value, site: ast.AST) -> None:
    for holder in options(target):
        if isinstance(holder, Map):
            note_key(vm, index, site)
            put(vm, holder, index, value, vm.mutate(holder, [value], site) and holder is target, site)
        elif isinstance(holder, Seq):
            sure = vm.mutate(holder, [value], site) and holder is target
            if (at := _position(holder, index)) is not None:
                if not sure:
                    vm.may_drop(holder.items[at])
                holder.items[at] = value if sure else join([holder.items[at], value])
            else:
                vm.may_drop(holder)
                holder.items += elements(vm, value, site)[0] if isinstance(index, Seq) else [value]
                holder.exact = False
                if len(holder.items) > MAX_ALTERNATIVES:
                    holder.items = list(options(join(holder.items)))
        elif isinstance(holder, Instance):
            vm.call(vm.attribute(holder, "__setitem__", site), Arguments([index, value]), site, direct=False)
        elif isinstance(holder, External):
            vm.set_outside(holder.name, site)
        elif isinstance(holder, Host):
            change_host(vm, holder, [index, value], site)


def change_host(vm: Machine, host: Host, added: list[Value], site: ast.AST) -> None:
    vm.change(host, vm.execution)
    vm.inspect(site, host.root, "change")
    note_escape(vm, added, site, "an object")


def change_unnamed(vm: Machine, owner: Instance, site: ast.AST) -> None:
    """Any plain attribute may get another value here, also one that the analysis has not seen set."""
    vm.forbid_summary()
    owner.changes.append(vm.tick())
    bindings = {key: binding for holder in [*owner.cls.lineage, owner] for key, binding in holder.names.items()}
    for key, binding in bindings.items():
        if isinstance(binding.value, Const | Host) and not key.startswith("__"):
            vm.bind(owner, key, join([binding.value, vm.host()]), site)


def note_escape(vm: Machine, values: list[Value], site: ast.AST, receiver: str) -> None:
    """Graph values that reach code which the analysis cannot see make the program impossible to follow."""
    for leaf in leaves(*values):
        lost_node = type(leaf) is Node and leaf.kind != "variable"
        if lost_node or (type(leaf) is Special and leaf.kind == "session"):
            what = "a tensor" if lost_node else "the session"
            advice = "keep it in a plain list, dict or attribute, or port that call by hand"
            vm.report(site, Code.ESCAPE, f"{what} is handed to {receiver} that the analysis cannot follow; {advice}")
            return


def extend(vm: Machine, sequence: Seq, items: list[Value], exact: bool, site: ast.AST) -> None:
    sure = vm.mutate(sequence, items, site)
    if sequence.kind == "deque":  # It may have a `maxlen`.
        vm.may_drop(sequence)
    sequence.items += items
    sequence.exact &= exact and sure and sequence.kind != "set" and len(sequence.items) <= MAX_ITEMS
    if not sequence.exact:
        sequence.items = list(options(join(sequence.items))) if sequence.items else []


def entries_of(vm: Machine, value: Value, site: ast.AST) -> list[Entry]:
    """The entries that `dict(value)` has."""
    if isinstance(value, Map):
        return [Entry(entry.key, entry.value, entry.sure) for entry in value.entries]
    if isinstance(value, Choice):
        return [Entry(e.key, e.value, False) for option in value.options for e in entries_of(vm, option, site)]
    pairs, exact = elements(vm, value, site)
    entries = [Entry(key, item, exact) for key, item in (unpack(vm, pair, 2, site) for pair in pairs)]
    for entry in entries:
        note_key(vm, entry.key, site)
    return entries


def call_sequence_method(vm: Machine, sequence: Seq, name: str, arguments: Arguments, site: ast.AST) -> Value:
    first = arguments.get(0) or NONE
    if name in ("append", "add"):
        extend(vm, sequence, [first], True, site)
    elif name in ("extend", "update"):
        extend(vm, sequence, *elements(vm, first, site), site)
    elif name in ("insert", "appendleft"):
        extend(vm, sequence, arguments.positional[-1:], False, site)
    elif name in ("extendleft", "symmetric_difference_update"):
        extend(vm, sequence, elements(vm, first, site)[0], False, site)
    elif name in ("pop", "popleft", "remove", "sort", "reverse", "rotate", "clear", "discard") or "_update" in name:
        extend(vm, sequence, [], False, site)
        vm.select(sequence)
        return _any_of(sequence.items) if name.startswith("pop") else NONE
    elif name == "__setitem__":
        set_item(vm, sequence, first, arguments.get(1) or NONE, site)
    elif name in ("index", "count"):
        vm.inspect(site, first, "identity")
        return vm.host()
    elif name == "_asdict":
        return vm.mapping(Entry(Const(key), item) for key, item in zip(sequence.fields, sequence.items, strict=False))
    elif name == "_replace":
        items = [arguments.keywords.get(key, old) for key, old in zip(sequence.fields, sequence.items, strict=False)]
        replaced = vm.sequence(items, kind="tuple")
        replaced.fields = sequence.fields
        return replaced
    else:
        others = [item for other in arguments.positional for item in elements(vm, other, site)[0]]
        return vm.sequence(sequence.items + others, sequence.exact and name == "copy", sequence.kind)
    return NONE


def call_map_method(vm: Machine, mapping: Map, name: str, arguments: Arguments, site: ast.AST) -> Value:
    name = name.removeprefix("iter")
    key = arguments.get(0) or NONE
    if name in ("values", "items", "get", "copy"):
        _note_attributes_as_items(vm, mapping, found_under(mapping, key if name == "get" else Host()), site)
    if name == "keys":
        return vm.sequence([entry.key for entry in mapping.entries], mapping.exact)
    if name == "values":
        return vm.sequence([entry.value for entry in mapping.entries], mapping.exact)
    if name == "items":
        return vm.sequence([vm.sequence([e.key, e.value], kind="tuple") for e in mapping.entries], mapping.exact)
    if name == "copy":
        return vm.mapping(entries_of(vm, mapping, site))
    if name == "update":
        added = entries_of(vm, key, site) if arguments.positional else []
        added += [Entry(Const(word), value) for word, value in arguments.keywords.items()]
        sure = vm.mutate(mapping, [entry.value for entry in added], site)
        for entry in added:
            put(vm, mapping, entry.key, entry.value, sure and entry.sure, site)
        return NONE
    if name in ("get", "pop", "setdefault"):
        present = any(entry.sure and same(entry.key, key) for entry in mapping.entries)
        result = join(found_under(mapping, key) + ([] if present else [arguments.get(1) or NONE]))
        if name == "setdefault":
            set_item(vm, mapping, key, result, site)
        elif name == "pop":
            forget(vm, mapping, key, site)
        return result if present else vm.select(result)
    forget(vm, mapping, Host(), site)
    return vm.host()


def forget(vm: Machine, target: Value, key: Value, site: ast.AST) -> None:
    for holder in options(target):
        if isinstance(holder, Seq):
            extend(vm, holder, [], False, site)
            vm.may_drop(holder)
        elif isinstance(holder, Map):
            if vm.mutate(holder, [], site) and holder is target:
                holder.entries = [entry for entry in holder.entries if not same(entry.key, key)]
            for entry in holder.entries:
                if isinstance(key, Host) or _may_equal(entry.key, key):
                    entry.sure = False
                    vm.may_drop(entry.value)
        elif isinstance(holder, Host):
            change_host(vm, holder, [], site)
