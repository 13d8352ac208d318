"""Ways to write a TF1 program differently. Most keep its meaning, but none has to: TF1 itself gives the numbers."""

from __future__ import annotations

import ast
import copy
import random
from ast import unparse
from contextlib import suppress

from tests.variants.script import (
    SCOPES,
    NoPlace,
    Script,
    bound_by,
    expression,
    is_movable,
    names,
    nodes,
    require,
    statements,
    with_body,
)

_TRUE = "len(sys.argv) < 9"  # The analysis cannot know that.
_BLOCKS = (
    f"if {_TRUE}: pass",
    "try: pass\nfinally: sys.stdout.flush()",
    "try: pass\nexcept ZeroDivisionError: raise",
    "for once in range(1): pass",
    "for once in sys.argv[:1]: pass",
    "with tf.device('/cpu:0'): pass",
    "with open(__file__): pass",
)
_DETOURS = ("same(%s)", "[%s][0]", "(lambda: %s)()", "{'key': %s}['key']", f"(%s if {_TRUE} else None)")
_HOLDERS = {
    "{0}['{1}']": "{0} = {{}}",
    "{0}.{1}": "class Box_{0}: pass\n{0} = Box_{0}()",
    "{0}.{1}_": "import types\n{0} = types.SimpleNamespace()",
}
_RUNS = (
    "execute({session}, {fetch}, {feed})",
    "{session}.run([{fetch}], {feed})[0]",
    "{session}.run({{'out': {fetch}}}, feed_dict={feed})['out']",
    "{session}.run(fetches={fetch}, feed_dict=dict({feed}))",
    "[{session}.run(one, {feed}) for one in [{fetch}]][0]",
    "({fetch}).eval({feed}, session={session})",
)
_BINDINGS = (
    "{name} = None\nif {name} is None: {whole}",
    f"if {_TRUE}: {{whole}}\nelse: {{name}} = None",
    f"if {_TRUE}: {{whole}}\nelse: {{whole}}",
    "{name}_all = []\nfor once in range(1): {name}_all.append({value})\n{name} = {name}_all[-1]",
)
_ALIASES = (
    "{0} = {1}",
    "def {0}(*args, **kwargs): return {1}(*args, **kwargs)",
    "import functools\n{0} = functools.partial({1})",
)
_WANTED_NAMES = ("model", "Model", "tape", "self", "build", "optimizer", "forward", "variables", "step", "variable")
_JUMPS = (ast.Break, ast.Continue, ast.Return, ast.Yield)
_TRIES = 40


def name_a_value(script: Script) -> None:
    value, name = script.value(), script.fresh()
    script.put_before(value, f"{name} = {unparse(value)}")
    script.replace(value, name)


def inline_a_name(script: Script) -> None:
    statement = script.assignment()
    (target,) = statement.targets
    readers = [node for node in script.mentions(target.id) if node is not target]
    block, at = script.place_of(statement)
    require(len(readers) == 1 and script.place_of(readers[0])[0] is block)
    script.replace(readers[0], f"({unparse(statement.value)})")
    del block[at]


def add_an_alias(script: Script) -> None:
    statement, alias = script.assignment(), script.fresh()
    block, at = script.place_of(statement)
    for node in nodes(block[at + 1 :], ast.Name):
        if node.id == statement.targets[0].id and isinstance(node.ctx, ast.Load) and script.pick([True, False]):
            node.id = alias
    block[at + 1 : at + 1] = statements(f"{alias} = {statement.targets[0].id}")


def take_a_wanted_name(script: Script) -> None:
    """One that the output would like to use."""
    new = script.pick(name for name in _WANTED_NAMES if name not in names([script.tree]))
    for node in script.mentions(script.pick(script.own_names())):
        node.id = new


def keep_in_a_holder(script: Script) -> None:
    holder, access = script.fresh(), script.pick(_HOLDERS)
    for name in dict.fromkeys(script.pick(script.own_names()) for _ in range(3)):
        for node in script.mentions(name):
            script.replace(node, access.format(holder, name))
    script.put_on_top(_HOLDERS[access].format(holder))


def take_a_detour(script: Script) -> None:
    value = script.value()
    script.replace(value, script.pick(_DETOURS) % unparse(value))
    script.put_on_top("def same(value):\n    return value")


def bind_indirectly(script: Script) -> None:
    statement = script.assignment()
    block, at = script.place_of(statement)
    parts = {"name": statement.targets[0].id, "value": unparse(statement.value), "whole": unparse(statement)}
    block[at : at + 1] = statements(script.pick(_BINDINGS).format(**parts))


def join_two_assignments(script: Script) -> None:
    block, at = script.place_of(first := script.assignment())
    require(isinstance(second := block[(at + 1) % len(block)], ast.Assign) and second is not first)
    require(first.targets[0].id not in names([second]))
    targets, values = f"{first.targets[0].id}, ({unparse(second.targets[0])})", (first.value, second.value)
    block[at : at + 2] = statements(f"{targets} = {', '.join(f'({unparse(one)})' for one in values)}")


def wrap_in_a_block(script: Script) -> None:
    block, part = script.stretch(4)
    require(not nodes(block[part], *_JUMPS))
    block[part] = [with_body(script.pick(_BLOCKS), block[part])]


def extract_a_function(script: Script) -> None:
    """It takes parameters, or is a closure, or sets globals."""
    block, part = script.stretch(5)
    body, function, style = block[part], f"do_{script.fresh()}", script.pick(["parameters", "closure", "global"])
    require(not nodes(body, *_JUMPS, ast.FunctionDef, ast.ClassDef))
    inside = set(nodes(body, ast.AST))
    others = [node for node in nodes([script.tree], ast.Name, ast.arg) if node not in inside]
    known = {getattr(node, "arg", None) for node in others}.union(names(others, ast.Store))
    parameters = ", ".join(name for name in names(body, ast.Load) if name in known and style == "parameters")
    results, call = ", ".join(name for name in bound_by(body) if name in names(others)), f"{function}({parameters})"
    if results and style == "global":
        require(not any(isinstance(outer, SCOPES) for outer in script.ancestors(body[0])))
        body = [*statements(f"global {results}"), *body]
    elif results:
        body, call = [*body, *statements(f"return {results}")], f"{results} = {call}"
    definition = with_body(f"def {function}({parameters}): pass", body)
    block[part] = statements(call) if style == "parameters" else [definition, *statements(call)]
    if style == "parameters":
        script.put_on_top(unparse(definition))


def _after_imports(script: Script) -> int:
    return max(at + 1 for at, one in enumerate(script.tree.body) if not is_movable(one))


def move_into_main(script: Script) -> None:
    body, start = script.tree.body, _after_imports(script)
    require(body[start:] and "def main" not in script.text)
    body[start:] = [with_body("def main(): pass", body[start:]), *statements("if __name__ == '__main__': main()")]


def move_into_a_class(script: Script) -> None:
    """The script becomes three methods, and the names that they share become attributes."""
    body, start = script.tree.body, _after_imports(script)
    definitions = [one for one in body[start:] if isinstance(one, SCOPES)]
    rest = [one for one in body[start:] if one not in definitions]
    require(len(rest) > 3 and not nodes(rest, ast.FunctionDef, ast.ClassDef))
    first, second = sorted(script.source.sample(range(1, len(rest)), 2))
    methods = {"__init__": rest[:first], "prepare": rest[first:second], "go": rest[second:]}
    shared = {name for name in bound_by(rest) if sum(name in names(part) for part in methods.values()) > 1}
    for node in (node for node in nodes(rest, ast.Name) if node.id in shared):
        script.replace(node, f"self.{node.id}")
    members = [with_body(f"def {name}(self): pass", part) for name, part in methods.items()]
    calls = statements("job = Job()\njob.prepare()\njob.go()")
    body[start:] = [*definitions, with_body("class Job(object): pass", members), *calls]


def alias_an_api(script: Script) -> None:
    calls = (one for one in nodes([script.tree], ast.Call) if "(" not in unparse(one.func))
    call, alias = script.pick(one for one in calls if unparse(one.func).startswith("tf.")), script.fresh()
    script.put_on_top(script.pick(_ALIASES).format(alias, unparse(call.func)))
    call.func = expression(alias)


def _a_run(script: Script) -> tuple[ast.Call, ast.expr | None]:
    """With its feed."""
    calls = nodes([script.tree], ast.Call)
    run = script.pick(one for one in calls if unparse(one.func).endswith("sess.run") and one.args)
    return run, next(iter([*run.args[1:], *(given.value for given in run.keywords)]), None)


def respell_a_run(script: Script) -> None:
    run, feed = _a_run(script)
    parts = {"session": unparse(run.func.value), "fetch": unparse(run.args[0]), "feed": unparse(feed) if feed else "{}"}
    script.replace(run, script.pick(_RUNS).format(**parts))
    script.put_on_top("def execute(session, what, values):\n    return session.run(what, feed_dict=values)")


def fill_a_feed_earlier(script: Script) -> None:
    (_, feed), name = _a_run(script), script.fresh()
    require(isinstance(feed, ast.Dict) and all(feed.keys))
    keys, values = list(map(unparse, feed.keys)), list(map(unparse, feed.values))
    items = "".join(f"\n{name}[{key}] = {value}" for key, value in zip(keys, values, strict=True))
    zipped = f"{name} = dict(zip([{', '.join(keys)}], [{', '.join(values)}]))"
    script.put_before(feed, script.pick([f"{name} = {{}}{items}", zipped]))
    script.replace(feed, name)


def repeat_statements(script: Script) -> None:
    block, part = script.stretch(2)
    block[part] = [*block[part], *copy.deepcopy(block[part])]


def move_a_statement(script: Script) -> None:
    block, part = script.stretch(1)
    place = script.pick(at for at in range(len(block)) if 0 < abs(at - part.start) <= 3)
    block.insert(place, block.pop(part.start))


EDITS = (
    name_a_value,
    inline_a_name,
    add_an_alias,
    take_a_wanted_name,
    keep_in_a_holder,
    take_a_detour,
    bind_indirectly,
    join_two_assignments,
    wrap_in_a_block,
    extract_a_function,
    move_into_main,
    move_into_a_class,
    alias_an_api,
    respell_a_run,
    fill_a_feed_earlier,
    repeat_statements,
    move_a_statement,
)


def edited(text: str, source: random.Random, count: int, edits=EDITS) -> str:
    """After `count` edits, or as many as found a place."""
    for _ in range(_TRIES):
        with suppress(NoPlace, SyntaxError):
            source.choice(edits)(script := Script(text, source))
            script.put_on_top("import sys")
            compile(new := unparse(script.tree) + "\n", "main.py", "exec")
            text, count = new, count - 1
        if not count:
            break
    return text
